"""The likelihood of cells, in arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np

from bugsgen.data.dataset import Cells
from bugsgen.likelihood.grid import Grid
from bugsgen.model.arrays import Array, Values
from bugsgen.model.block import Block
from bugsgen.model.expressions import Item, Leaf, Loading, Trait, evaluate
from bugsgen.model.family import Role
from bugsgen.model.head import Observed

type Traits = Mapping[Role, Array]  # each side's, as (..., dimension, person)


@dataclass(frozen=True)
class Evidence:
    """Evidence is a side's log-likelihood as constant + linear'trait - trait'precision trait / 2."""

    precision: Array  # (trait, trait, person); one person stands for all where they are alike
    mean_precision: Array  # over persons
    linear: Array  # (trait, person)
    constant: Array  # summed over persons

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class Panel:
    """A panel is the cells of one block and one cohort, on a grid, with their likelihood."""

    def __init__(
        self,
        block: Block,
        items: np.ndarray,
        q: Mapping[Role, np.ndarray],
        cells: Cells,
        positions: np.ndarray,
        persons: int,
    ) -> None:
        """`items` and `positions` are places in the data; `cells` count within the panel."""
        self.block, self.head, self.role = block, block.head, block.family.role
        self.items = items
        self._q = {role: matrix[items] for role, matrix in q.items()}
        self.q = self._q[self.role]
        self.positions = positions
        self.persons = persons
        self._own = slice(None) if len(items) == len(q[self.role]) else items  # no gather
        self.cells = Cells(cells.person, cells.item, block.outcome(cells.value))
        self.censored = cells.value >= block.log_limit
        self.grid = Grid(cells, persons, len(items))

    def _of_items(self, leaf: Item | Loading, values: Values) -> Array:
        if isinstance(leaf, Loading):
            return self.q[:, leaf.dimension - 1]
        value = values[leaf.parameter.name]
        value = value[..., leaf.column - 1] if leaf.column else value
        value = (
            value[..., None] * np.ones(len(self.items)) if leaf.parameter.shared else value[..., self._own]
        )
        return value if leaf.power == 1 else value**leaf.power

    def loadings(self, values: Values, leaf: Trait | None = None) -> Array:
        """A leaf's weight for each trait, as (item, dimension); by default, Q times the first slopes."""
        own = leaf or self.block.traits[0]
        q = self._q[own.side or self.role]
        if own.slopes:
            return q * values[own.slopes.name][self._own]
        return np.ones_like(q) if leaf and leaf.dimension else q

    def arguments(
        self, xp: ModuleType, values: Values, traits: Traits, grid: Grid | None = None
    ) -> list[Array]:
        """The head's arguments on the grid, as precise as the traits."""
        grid, dtype = grid or self.grid, traits[self.role].dtype

        def value(leaf: Leaf) -> Array:
            if isinstance(leaf, Item | Loading):
                return grid.spread(self._of_items(leaf, values).astype(dtype))
            terms = slice(leaf.dimension - 1, leaf.dimension) if leaf.dimension else slice(None)
            loadings = self.loadings(values, leaf)[:, terms].astype(dtype)
            return grid.load(loadings, traits[leaf.side or self.role][..., terms, :])

        known = {leaf: value(leaf) for leaf in self.block.leaves}
        return [evaluate(xp, predictor, known.__getitem__) for predictor in self.head.predictors]

    def at_zero_trait(self, xp: ModuleType, values: Values) -> list[Array]:
        """The head's arguments for each item, where every trait is zero."""

        def value(leaf: Leaf) -> Array:
            return (
                self._of_items(leaf, values)
                if isinstance(leaf, Item | Loading)
                else np.zeros(len(self.items))
            )

        return [evaluate(xp, predictor, value) for predictor in self.head.predictors]

    @cached_property
    def _pieces(self) -> list[tuple[bool, Grid, np.ndarray]]:
        """The exact and the censored cells, each with a grid and their outcomes on it."""
        pieces = []
        for censored in np.unique(self.censored).tolist():
            cells = self.cells.select(self.censored == censored)
            grid = self.grid if len(cells) == len(self.cells) else Grid(cells, self.persons, len(self.items))
            pieces.append((censored, grid, grid.fill(cells.value)))
        return pieces

    def log_likelihood(self, xp: ModuleType, values: Values, traits: Traits) -> Array:
        """For each person, and for any leading axes of the traits."""
        dtype = traits[self.role].dtype
        total = xp.zeros(self.persons, dtype)
        for censored, grid, outcome in self._pieces:
            density = self.head.log_survival if censored else self.head.log_density
            cells = density(xp, outcome.astype(dtype), *self.arguments(xp, values, traits, grid))
            complete = grid.observed.shape[1] == 1 and grid.observed.all()
            total = total + (cells if complete else cells * grid.observed.astype(dtype)).sum(axis=-2)
        return total

    @cached_property
    def observed(self) -> Observed:
        cells, size = self.cells, len(self.items)
        count = np.bincount(cells.item, minlength=size)
        overall = cells.value.mean() if len(cells) else 0.5
        mean = np.where(count > 0, np.bincount(cells.item, cells.value, size) / np.maximum(count, 1), overall)
        squares = np.bincount(cells.item, (cells.value - mean[cells.item]) ** 2, size)
        return Observed(count, mean, squares / np.maximum(count, 1))

    @cached_property
    def departure(self) -> np.ndarray:
        """How far each cell lies from its item's mean, on the grid."""
        item, observed = self.cells.item, self.observed
        values = self.head.linearised(self.cells.value, observed.mean[item])
        return self.grid.fill(values - np.bincount(item, values)[item] / observed.count[item])

    def approximation(self, xp: ModuleType, values: Values, covariance: Array) -> tuple[Array, Array, Array]:
        """Approximate each item as a normal measurement, given the covariance of this side's traits.

        Returns (location, information, gain), each of shape (item,). It does not read the locations.
        """
        loadings = self.loadings(values)
        variance = ((loadings @ covariance) * loadings).sum(axis=1)
        unlocated = {**values, self.role.location.name: np.zeros(self.items[-1] + 1)}
        return self.head.approximate(xp, self.observed, variance, *self.at_zero_trait(xp, unlocated))

    def evidence(self, xp: ModuleType, values: Values, covariance: Array) -> Evidence:
        """What the cells say about the traits: exact for a conjugate block, and otherwise a rough guide.

        A cell's log-likelihood is taken as -weight (departure gain / weight - shift - loadings'traits)^2 / 2,
        where `shift` is how far its item's location lies from the one that explains the item's mean.
        """
        centre, weight, gain = self.approximation(xp, values, covariance)
        name, grid, observed = self.role.location.name, self.grid, self.observed
        shift = (
            values[name][self._own] - centre if name in self.block.parameters else np.zeros(len(self.items))
        )
        loadings, size = self.loadings(values), self.q.shape[1]
        products = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
        signed = self.role.direction * loadings
        # A normal density depends on an item's cells through their mean square alone.
        at_zero = xp.log(weight / (2 * np.pi)) - weight * (shift**2 + observed.variance)
        return Evidence(
            precision=grid.total(products, weight, grid.observed).reshape(size, size, -1),
            mean_precision=((weight * observed.count / self.persons) @ products).reshape(size, size),
            linear=grid.total(signed, gain, self.departure)
            - grid.total(signed, weight * shift, grid.observed),
            constant=0.5 * (observed.count * at_zero).sum(),
        )
