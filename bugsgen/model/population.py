"""The distribution of the persons' traits. Its mathematics stands here alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array, Values
from bugsgen.model.priors import Normal, Prior, covariance_prior
from bugsgen.model.scales import Scale
from bugsgen.model.side import Side
from bugsgen.model.structure import Term

_MEAN_PRIOR = Normal(0, variance=10)


@dataclass(frozen=True)
class Population:
    """The population is the normal distribution of the person vector, which holds every side's traits."""

    sides: tuple[Side, ...]
    groups: Term | None
    regressed: tuple[str, ...]  # the traits that have covariates, such as theta
    has_means: bool  # whether some entry of mu_person is free

    matrix = "Sigma_person"  # the covariance matrix that samplers draw

    @cached_property
    def labels(self) -> list[str]:
        """Those of the person vector."""
        return [f"{side.role.trait}[{dimension}]" for side in self.sides for dimension in side.dimensions]

    def positions(self, side: Side) -> np.ndarray:
        """Where a side's traits stand in the person vector."""
        owners = np.array([each.role.name for each in self.sides for _ in each.dimensions])
        return np.flatnonzero(owners == side.role.name)

    @property
    def person_dims(self) -> dict[str, tuple[str, ...]]:
        """The variables that hold the person vector, with their dims."""
        return {side.role.trait: ("person", side.role.dim) for side in self.sides}

    @property
    def group_dims(self) -> tuple[str, ...]:
        return ("group",) if self.groups else ()

    @property
    def is_shifted(self) -> bool:
        """Whether some person's mean is not zero."""
        return self.has_means or bool(self.regressed)

    def joined(self, values: Values) -> np.ndarray:
        """The person vectors as (..., person, entry), from the variables that hold them."""
        return np.concatenate([values[name] for name in self.person_dims], axis=-1)

    def split(self, persons: Array) -> dict[str, Array]:
        """The variables that hold person vectors of shape (person, entry)."""
        return {side.role.trait: persons[:, self.positions(side)] for side in self.sides}

    def of_group(self, values: Values, group: int) -> Values:
        """The variables as they are for one group."""
        if not self.groups:
            return values
        return {**values, **{name: values[name][group] for name in (self.matrix, "mu_person")}}

    def means(self, own: Values, covariates: Mapping[str, np.ndarray]) -> Array:
        """One group's means as (entry, person), given its design matrices. One column may stand for all."""
        means = own["mu_person"][:, None] if self.has_means else np.zeros((len(self.labels), 1))
        for side in self.sides:
            if (name := side.role.trait) in self.regressed:
                placed = np.eye(len(self.labels))[:, self.positions(side)] @ own[f"beta_{name}"].T
                means = means + placed @ covariates[name].T
        return means

    def covariance(self, xp: ModuleType, values: Values) -> Array:
        """That of the person vector, with any leading axes of the values."""
        return values[self.matrix]

    def priors(self, *, paper: bool) -> dict[str, Prior]:
        scales = tuple(side.role.trait_scale for side in self.sides for _ in side.dimensions)
        means: dict[str, Prior] = {"mu_person": _MEAN_PRIOR} if self.has_means else {}
        return means | {self.matrix: covariance_prior(scales, paper=paper)}

    def free_means(self, anchored: np.ndarray, groups: int) -> np.ndarray:
        """The free entries of mu_person: those of anchored traits, and all outside the reference group."""
        return anchored | (np.arange(groups) > 0)[:, None] if self.groups else anchored

    def scales(self, unpinned: np.ndarray) -> list[Scale]:
        """A scale for each of the flagged traits, whose slopes are all free."""
        found = []
        for side in self.sides:
            for dimension, at in enumerate(self.positions(side).tolist()):
                on_side, on_vector = np.eye(len(side.dimensions))[dimension], np.eye(len(self.labels))[at]
                powers = dict.fromkeys([side.role.trait, f"beta_{side.role.trait}"], on_side)
                powers |= dict.fromkeys(["mu_person", self.matrix], on_vector)
                if unpinned[at]:
                    found.append(Scale(at, powers | dict.fromkeys(side.slopes, -on_side)))
        return found

    @property
    def equation(self) -> str:
        group = "[g]" if self.groups else ""
        terms = [f"mu_person{group}"] * self.has_means + [f"x[n,] beta_{name}" for name in self.regressed]
        persons = ", ".join(f"{name}[n,]" for name in self.person_dims)
        return f"({persons}) ~ MVN({' + '.join(terms) or 0}, {self.matrix}{group})"
