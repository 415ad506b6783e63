"""The log-likelihood of a point, with the persons integrated out cohort by cohort on JAX."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import jax
import jax.numpy as jnp
import numpy as np

from bugsgen.analysis.cohorts import on_every_core
from bugsgen.engines.marginal.point import Points
from bugsgen.engines.nuts.compiling import for_one_fit, on_processor
from bugsgen.engines.progress import Stages
from bugsgen.likelihood.design import Cohort, Design
from bugsgen.likelihood.integration import Integrand
from bugsgen.likelihood.lattice import OnLattice, lattice, lattice_size
from bugsgen.likelihood.panel import Evidence
from bugsgen.likelihood.persons import Partition, Persons
from bugsgen.likelihood.rules import Rule, first_level, node_count, turn
from bugsgen.likelihood.stand_ins import fitted_stand_in, rough_moments
from bugsgen.model.arrays import Array

type Pass = Callable[
    [np.ndarray], tuple[np.ndarray, np.ndarray]
]  # a point to a gradient, and persons' values
type LogLikelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]  # a point to a value and a gradient

_NUMBERS_IN_CACHE = 2**19


@dataclass
class Chunk:
    """A chunk is a cohort of the one size that is compiled. Persons of weight 0 fill it up."""

    cohort: Cohort
    weights: np.ndarray
    turned: np.ndarray  # what gives it nodes of its own
    stand_in: Evidence | None = None
    moments: tuple[np.ndarray, np.ndarray] = (np.zeros(1), np.ones(1))  # by which a lattice is laid

    @cached_property
    def arrays(self) -> list[np.ndarray]:
        """Its persons' data, in the order in which `Cohort.changed` meets them."""
        arrays = []

        def noted(array: np.ndarray) -> np.ndarray:
            arrays.append(array)
            return array

        self.cohort.changed(noted, 0)
        return arrays


class Likelihood:
    """This is a design's marginal log-likelihood, over any chunks of its persons and by any level of rule.

    One function is compiled, for a chunk and the first level's nodes. A finer rule goes through it in parts.
    """

    def __init__(self, design: Design, seed: int, stages: Stages) -> None:
        self.design, self.seed, self.stages = design, seed, stages
        self.points, self.partition = Points(design), Partition(design.model)
        self.first_level = first_level(self.partition.remaining)
        self._lattice_size = lattice_size(design)
        self.nodes = self._lattice_size or node_count(self.partition.remaining, self.first_level)
        self.effort = 2 if self._lattice_size else self.nodes  # about how often a pass works on a cell
        largest = np.bincount(design.group).max()
        chunks = -(-largest // design.cohort_size(self.effort, _NUMBERS_IN_CACHE))
        self.size = int(-(-largest // chunks))
        self.rng = np.random.default_rng([seed, 4])
        self._rule = cache(self._new_rule)
        self._compiled = self._compile()

    def chunks(self, weights: np.ndarray, kept: np.ndarray) -> list[Chunk]:
        """Those of the persons who are flagged as kept."""
        found = []
        for group, members in self.design.members():
            members = members[kept[members]]
            for first in range(0, len(members), self.size):
                own = members[first : first + self.size]
                cohort = self.design.everyone.of(np.resize(own, self.size), group)
                padded = np.pad(weights[own], (0, self.size - len(own)))
                found.append(Chunk(cohort, padded, turn(self.rng, self.partition.remaining)))
        return found

    def _over[Found](self, chunks: list[Chunk], work: Callable[[Chunk], Found]) -> Iterator[Found]:
        return self.stages.counted(on_every_core(work, chunks), len(chunks))

    def adapt(self, chunks: list[Chunk], point: np.ndarray) -> None:
        """Lay each person's nodes for this point and those near it."""
        values = self.points.values(np, point)

        def work(chunk: Chunk) -> None:
            persons = Persons(np, chunk.cohort, self.partition, values)
            chunk.stand_in = fitted_stand_in(persons, chunk.stand_in)
            if self._lattice_size:
                chunk.moments = rough_moments(persons, chunk.stand_in)

        list(self._over(chunks, work))

    def _new_rule(self, level: int) -> Rule:
        return Rule(self.partition.remaining, level, self.size, np.random.default_rng([self.seed, 5, level]))

    def _nodes(self, chunk: Chunk, level: int) -> tuple[np.ndarray, np.ndarray]:
        """With their log weights. A finer lattice is wider too, so that comparing two tests both."""
        if self._lattice_size:
            refinements = level - self.first_level
            return lattice(*chunk.moments, self.nodes * 2**refinements, refinements)
        rule = self._rule(level)
        return rule.nodes(chunk.turned, self.size), rule.log_weights

    def _parts(self, chunk: Chunk, level: int) -> list[tuple[Array, ...]]:
        """What the compiled function takes after the point and the weights, for each part of a rule."""
        assert chunk.stand_in
        nodes, log_weights = self._nodes(chunk, level)
        data = (chunk.stand_in.precision, chunk.stand_in.linear), np.int32(chunk.cohort.group), chunk.arrays
        spans = (slice(first, first + self.nodes) for first in range(0, len(nodes), self.nodes))
        return [(nodes[span], log_weights[span], *data) for span in spans]

    def _compile(self) -> Callable[..., Array]:
        count, size = len(self.design.group), self.partition.remaining
        (form,) = self.chunks(np.ones(count), np.arange(count) == 0)
        form.stand_in = Evidence(np.zeros((size, size, self.size)), np.zeros((size, self.size)))

        def total(point: Array, weights: Array, *part: Array) -> tuple[Array, Array]:
            nodes, log_weights, stand_in, group, arrays = part
            given = iter(arrays)
            cohort = form.cohort.changed(lambda _: next(given), group)
            persons = Persons(jnp, cohort, self.partition, self.points.values(jnp, point))
            integrand = OnLattice(persons) if self._lattice_size else Integrand(persons, Evidence(*stand_in))
            each = integrand.log_marginal(nodes, log_weights)
            return weights @ each, each

        examples = np.zeros(self.points.size), form.weights, *self._parts(form, self.first_level)[0]
        with on_processor():
            return for_one_fit(jax.grad(total, has_aux=True), *examples)

    def _call(self, *arguments: Array) -> tuple[np.ndarray, np.ndarray]:
        with jax.enable_x64(True):
            gradient, each = self._compiled(*arguments)
        return np.asarray(gradient), np.asarray(each)

    def _pass(self, chunk: Chunk, level: int) -> Pass:
        with on_processor():
            weights, parts = chunk.weights, jax.device_put(self._parts(chunk, level))
        if len(parts) == 1:
            return lambda point: self._call(point, weights, *parts[0])

        def by_parts(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The gradient of the log of a sum is that of each term's log, times the term's share."""
            logs = np.array([self._call(point, weights, *part)[1] for part in parts])
            each = np.logaddexp.reduce(logs)
            shares = zip(np.exp(logs - each), parts, strict=True)
            return np.sum(
                [self._call(point, weights * share, *part)[0] for share, part in shares], axis=0
            ), each

        return by_parts

    def at(self, chunks: list[Chunk], level: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood and its gradient at each row of `points`."""

        def work(chunk: Chunk) -> np.ndarray:
            passes = map(self._pass(chunk, level), points)
            return np.array([np.append(chunk.weights @ each, gradient) for gradient, each in passes])

        total = sum(self._over(chunks, work), np.zeros(1))
        return total[:, 0], total[:, 1:]

    def for_chains(self, chunks: list[Chunk], level: int) -> LogLikelihood:
        """The same for one point after another, in the caller's own thread."""
        passes = [self._pass(chunk, level) for chunk in chunks]
        weights = np.concatenate([chunk.weights for chunk in chunks])

        def at(point: np.ndarray) -> tuple[float, np.ndarray]:
            gradients, values = zip(*(each(point) for each in passes), strict=True)
            return float(weights @ np.concatenate(values)), np.sum(gradients, axis=0)

        return at

    def differences(
        self, chunks: list[Chunk], level: int, point: np.ndarray
    ) -> Iterator[tuple[Chunk, np.ndarray, np.ndarray]]:
        """Each chunk, with minus its Hessian and its persons' scores as (entry, person)."""
        point, steps = point.astype(np.float32).astype(float), self.points.steps(point)

        def work(chunk: Chunk) -> tuple[Chunk, np.ndarray, np.ndarray]:
            curvature, scores = np.zeros((len(point), len(point))), np.zeros((len(point), self.size))
            gradient, each = (at := self._pass(chunk, level))(point)
            for entry in np.flatnonzero(gradient):  # the others belong to other groups or items
                moved = at(point + steps * (np.arange(len(point)) == entry))
                curvature[entry] = (gradient - moved[0]) / steps[entry]
                scores[entry] = (moved[1] - each) / steps[entry]
            return chunk, (curvature + curvature.T) / 2, scores

        return self._over(chunks, work)
