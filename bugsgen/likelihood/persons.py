"""Each person's likelihood, with every trait integrated out that can be exactly. It runs on NumPy or JAX."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from types import ModuleType

import numpy as np

from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.normals import Normals, Shared, normals
from bugsgen.likelihood.panel import PROFILE, Evidence, Panel, Traits
from bugsgen.model.arrays import Array, Values
from bugsgen.model.head import special
from bugsgen.model.model import Model
from bugsgen.model.side import Side


class Partition:
    """A partition says which traits integrate exactly, and which remain for a sampler or for nodes.

    A side's do if its cells are normal and linear in them, and no other cell reads them, as dependence and a
    mixture do. With classes none do. They come first in `order`, which is where a Cholesky factor
    can leave them out. Hidden factors always integrate exactly.
    """

    def __init__(self, model: Model) -> None:
        self.exact_sides = [
            side
            for side in model.sides
            if all(block.is_conjugate for block in side.blocks)
            and not (model.is_read_by_others(side) or model.classes)
        ][:1]
        self.remaining_sides = [side for side in model.sides if side not in self.exact_sides]
        positions = [model.population.positions(side) for side in self.exact_sides + self.remaining_sides]
        self.order = np.concatenate(positions)
        self._sizes = [len(each) for each in positions[len(self.exact_sides) :]]
        self.remaining = sum(self._sizes)
        self.exact = len(self.order) - self.remaining
        self.hidden = np.arange(len(self.order), len(model.population.labels))  # which no cell reads
        self.redrawn = self.exact + len(self.hidden)
        self.noise = self.redrawn + bool(model.profiles)  # standard normals that a draw takes for a person

    def by_side(self, traits: Array) -> Traits:
        """The remaining traits, as (..., trait, person), side by side."""
        ends = np.cumsum(self._sizes, dtype=int).tolist()
        spans = zip(self.remaining_sides, self._sizes, ends, strict=True)
        return {side.role: traits[..., end - size : end, :] for side, size, end in spans}


@dataclass(frozen=True)
class Quadratic:
    """This is the function constant + linear't - t'curvature t / 2 of each person's remaining traits t."""

    constant: Array  # (person,)
    linear: Array  # (trait, person)
    curvature: Array  # (trait, trait, person); one person stands for all where they are alike


class Persons:
    """This is the joint density of each person's cells and remaining traits, under one draw of the rest.

    Write the person vector as (e, t), the exact and the remaining traits, with precision P and mean m. Its
    density times the exact side's likelihood is normal in e, with precision P_ee + evidence.precision and
    linear term (P m)_e + evidence.linear - P_et t. The integral over e follows from those two.
    """

    def __init__(
        self, xp: ModuleType, cohort: Cohort, partition: Partition, values: Values, inverse_root: Array = None
    ) -> None:
        """A caller may spare work by `inverse_root`: that of the traits' covariance, in their order here."""
        self.xp, self.cohort, self.partition = xp, cohort, partition
        self.own, order = cohort.own(values), partition.order
        self.covariance, means = self._population()
        if inverse_root is None:
            inverse_root = Shared(xp, self.covariance[np.ix_(order, order)]).inverse_root
        self.precision = inverse_root.T @ inverse_root
        self._log_constant = xp.log(xp.diag(inverse_root)).sum() - 0.5 * partition.remaining * math.log(
            2 * math.pi
        )
        self.pull: Array = np.zeros((len(order), 1))  # P m
        if means is not None:
            self.pull = self.precision @ means[order]
            self._log_constant -= 0.5 * (self.pull * means[order]).sum(axis=0)
        self.exact_evidence = [self.evidence(side) for side in partition.exact_sides]

    def _population(self) -> tuple[Array, Array | None]:
        """The person vector's covariance, and its means as (entry, person) unless they are all zero."""
        population = self.cohort.model.population
        return population.covariance(self.own), self.cohort.means(self.own) if population.is_shifted else None

    def evidence(self, side: Side) -> Evidence:
        return self.summed(Panel.evidence, side)

    def summed(self, method: Callable[..., Array], side: Side) -> Array:
        """The sum over a side's panels of a method that takes the covariance of its traits."""
        at = self.cohort.model.population.positions(side)
        covariance, panels = self.covariance[np.ix_(at, at)], self.cohort.panels[side.role]
        return reduce(add, (method(panel, self.xp, self.own, covariance) for panel in panels))

    @cached_property
    def _exact(self) -> Normals:
        exact, (evidence,) = self.partition.exact, self.exact_evidence
        return normals(self.xp, self.precision[:exact, :exact, None] + evidence.precision)

    def _exact_linear(self, traits: Array) -> Array:
        exact, (evidence,) = self.partition.exact, self.exact_evidence
        return self.pull[:exact] + evidence.linear - self.precision[:exact, exact:] @ traits

    def log_likelihood(self, traits: Array) -> Array:
        """That of the remaining sides' cells, summed over any profiles, and as precise as the traits."""
        if not self.cohort.model.profiles:
            return self._of_cells(self.partition.by_side(traits), traits)
        xp, terms = self.xp, self._by_profile(traits)
        largest = terms.max(axis=-2)
        return largest + xp.log(xp.exp(terms - largest[..., None, :]).sum(axis=-2))

    def _of_cells(self, by_side: Traits, traits: Array) -> Array:
        total = self.xp.zeros((*traits.shape[:-2], traits.shape[-1]), traits.dtype)
        for side in self.partition.remaining_sides:
            total = total + self.cohort.log_likelihood(self.xp, side, self.own, by_side)
        return total

    def _by_profile(self, traits: Array) -> Array:
        """The log of each profile's chance times its likelihood, as (..., profile, person)."""
        profiles, widened = self.cohort.model.profiles, traits[..., None, :, :]
        assert profiles
        by_side = {
            **self.partition.by_side(widened),
            PROFILE: profiles.patterns[..., None].astype(traits.dtype),
        }
        chances = profiles.log_chances(self.xp, self.own, traits, self.cohort.means(self.own))
        return chances.astype(traits.dtype) + self._of_cells(by_side, widened)

    def profile_chances(self, traits: Array) -> Array:
        """Given the remaining traits and the cells, as (..., profile, person)."""
        return special(self.xp).softmax(self._by_profile(traits.astype(np.float32)), axis=-2)

    def drawn(self, traits: Array, noise: Array) -> Array:
        """The person vector with any profile after it, as (entry, person), from `partition.noise` rows."""
        xp, vectors = self.xp, self.completed(traits, noise[: self.partition.redrawn])
        if not (profiles := self.cohort.model.profiles):
            return vectors
        below = xp.cumsum(self.profile_chances(traits), axis=0)[:-1] < special(xp).ndtr(noise[-1])
        return xp.concatenate([vectors, xp.asarray(profiles.patterns)[below.sum(axis=0)].T])

    def log_normal_part(self, traits: Array) -> Array:
        """All the rest, but for the exact side's likelihood where its traits are zero."""
        exact = self.partition.exact
        slope = self.pull[exact:] - 0.5 * self.precision[exact:, exact:] @ traits
        total = self._log_constant + (traits * slope).sum(axis=-2)
        return total + self._exact.log_integral(self._exact_linear(traits)) if exact else total

    def log_density(self, traits: Array) -> Array:
        """The whole, summed over persons, at remaining traits of shape (trait, person)."""
        # Single precision doubles the speed of exp and log; the sum over persons is double again.
        cells = self.log_likelihood(traits.astype(np.float32)).astype(float).sum()
        at_zero = sum(self.summed(Panel.total_at_zero, side) for side in self.partition.exact_sides)
        return cells + self.log_normal_part(traits).sum() + at_zero

    @cached_property
    def quadratic(self) -> Quadratic:
        """All but `log_likelihood`, multiplied out for work at many nodes."""
        exact, persons = self.partition.exact, len(self.cohort.persons)
        zeros = np.zeros((self.partition.remaining, persons))
        constant, linear = self.log_normal_part(zeros), self.pull[exact:] + zeros
        curvature = self.precision[exact:, exact:, None]
        for side in self.partition.exact_sides:
            at_zero: Traits = {side.role: np.zeros((exact, persons))}
            constant = constant + self.cohort.log_likelihood(self.xp, side, self.own, at_zero)
            coupling = self._exact.whitened(self.precision[exact:, :exact, None])  # (t, e, person)
            linear = linear - (coupling * self._exact.whitened(self._exact_linear(zeros))).sum(axis=1)
            curvature = curvature - (coupling[:, None] * coupling).sum(axis=2)
        return Quadratic(constant, linear, curvature)

    def completed(self, traits: Array, noise: Array) -> Array:
        """The person vector as (..., entry, person). Standard normal `noise` redraws the rest."""
        xp, exact, hidden = self.xp, self.partition.exact, self.partition.hidden
        if exact:
            drawn = self._exact.draw(self._exact_linear(traits), noise[..., :exact, :])
            traits = xp.concatenate([drawn, traits], axis=-2)
        traits = traits[..., np.argsort(self.partition.order), :]
        if not len(hidden):
            return traits
        precision = xp.linalg.inv(self.covariance)[hidden]
        linear = precision @ self.cohort.means(self.own) - precision[:, : hidden[0]] @ traits
        return xp.concatenate(
            [traits, Shared(xp, precision[:, hidden]).draw(linear, noise[..., exact:, :])], axis=-2
        )
