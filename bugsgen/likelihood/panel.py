"""The likelihood of cells, in arrays."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from types import ModuleType

import numpy as np

from bugsgen.likelihood.grid import Grid
from bugsgen.likelihood.rows import Rows
from bugsgen.model.arrays import Array, Values
from bugsgen.model.expressions import Column, Effect, Item, Leaf, Loading, Trait, evaluate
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

    def __init__(self, rows: Rows, rank: np.ndarray) -> None:
        """`rank` is each person's place in the cohort, or -1."""
        self.rows, self.block, self.head, self.role = rows, rows.block, rows.block.head, rows.side.role
        self.persons = int(rank.max()) + 1
        is_own = rank[rows.cells.person] >= 0
        cells = rows.cells.select(is_own)
        self.positions = rows.positions[is_own]  # among the side's cells
        self.cells = replace(cells, person=rank[cells.person], value=self.block.outcome(cells.value))
        self.censored = cells.value >= self.block.log_limit
        self.grid = Grid(self.cells, self.persons, len(rows))

    def arguments(
        self, xp: ModuleType, values: Values, traits: Traits, grid: Grid | None = None
    ) -> list[Array]:
        """The head's arguments on the grid, as precise as the traits."""
        rows, grid, dtype = self.rows, grid or self.grid, traits[self.role].dtype

        def value(leaf: Leaf) -> Array:
            if isinstance(leaf, Item | Loading):
                return grid.spread(rows.of_items(leaf, values).astype(dtype))
            if isinstance(leaf, Column):
                return grid.columns[leaf.number - 1].astype(dtype)
            if isinstance(leaf, Effect):
                return values[f"beta_{self.role.name}"][leaf.number - 1].astype(dtype)
            weights, own = rows.weights(leaf, values).astype(dtype), traits[leaf.side or self.role]
            # One dimension's traits are every so many, one on each occasion.
            step = rows.layout.loadings[leaf.side or self.role].shape[1]
            terms = slice(leaf.dimension - 1, None, step) if leaf.dimension else slice(None)
            return grid.load(weights[:, terms], own[..., terms, :])

        known = {leaf: value(leaf) for leaf in rows.leaves}
        return [evaluate(xp, predictor, known.__getitem__) for predictor in rows.predictors]

    @cached_property
    def _pieces(self) -> list[tuple[bool, Grid, np.ndarray]]:
        """The exact and the censored cells, each with a grid and their outcomes on it."""
        pieces = []
        for censored in np.unique(self.censored).tolist():
            cells = self.cells.select(self.censored == censored)
            grid = self.grid if len(cells) == len(self.cells) else Grid(cells, self.persons, len(self.rows))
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
        cells, size = self.cells, len(self.rows)
        count = np.bincount(cells.item, minlength=size)
        overall = cells.value.mean() if len(cells) else 0.5
        mean = np.where(count > 0, np.bincount(cells.item, cells.value, size) / np.maximum(count, 1), overall)
        squares = np.bincount(cells.item, (cells.value - mean[cells.item]) ** 2, size)
        return Observed(count, mean, squares / np.maximum(count, 1))

    @cached_property
    def departure(self) -> np.ndarray:
        """How far each cell lies from its row's mean, on the grid."""
        item, observed = self.cells.item, self.observed
        values = self.head.linearised(self.cells.value, observed.mean[item])
        return self.grid.fill(values - np.bincount(item, values)[item] / observed.count[item])

    def approximation(self, xp: ModuleType, values: Values, covariance: Array) -> tuple[Array, Array, Array]:
        """Approximate each row as a normal measurement, given the covariance of this side's traits.

        Returns (location, information, gain), each of shape (row,). It does not read the locations.
        """
        loadings = self.rows.loadings(values)
        variance = ((loadings @ covariance) * loadings).sum(axis=1)
        unlocated = {**values, self.role.location.name: np.zeros(len(self.rows.layout.items))}
        return self.head.approximate(xp, self.observed, variance, *self.rows.at_zero_trait(xp, unlocated))

    def row_totals(self, by_cell: np.ndarray) -> np.ndarray:
        return np.bincount(self.cells.item, by_cell, len(self.rows))

    def mean_offset(self, values: Values) -> Array:
        """What the covariates with shared coefficients add to each row's location, on average."""
        effects, count = values.get(f"beta_{self.role.name}", ()), self.observed.count.clip(1)
        pairs = zip(effects, self.cells.columns.values(), strict=False)
        return sum(effect * self.row_totals(column) / count for effect, column in pairs)

    def _regressors(self, values: Values) -> list[tuple[Array, np.ndarray]]:
        """A cell's predictor moves with the traits by the sum over these of weights[row] * column[cell]."""
        side, found = self.rows.side, [(self.rows.loadings(values), self.grid.observed)]
        first = len(self.grid.columns) - len(side.varying)
        for at, column in enumerate(self.grid.columns[first:], len(side.measured) + 1):
            found.append((self.rows.weights(Trait(dimension=at), values), column))
        return [(self.role.direction * weights, column) for weights, column in found]

    def _precisions(self, regressors: list[tuple[Array, np.ndarray]], weight: Array) -> tuple[Array, Array]:
        """Each person's sum over cells of weight * u u', for u the weights of the traits; and its mean."""
        grid, size, by_person, mean = self.grid, regressors[0][0].shape[1], [], []
        for (first, x), (second, y) in itertools.product(regressors, repeat=2):
            products = (first[:, :, None] * second[:, None]).reshape(len(self.rows), -1)
            by_person.append(grid.total(products, weight, x * y))
            mean.append((weight * self.row_totals(grid.take(x * y)) / self.persons) @ products)
        return reduce(add, by_person).reshape(size, size, -1), reduce(add, mean).reshape(size, size)

    def evidence(self, xp: ModuleType, values: Values, covariance: Array) -> Evidence:
        """What the cells say about the traits: exact for a conjugate block, and otherwise a rough guide.

        A cell's log-likelihood is taken as -weight (departure gain / weight - shift - offset - u)^2 / 2. Here
        `shift` is how far its item's location lies from the one that explains its row's mean, `offset` is
        the effect of covariates with shared coefficients, and u that of the traits.
        """
        centre, weight, gain = self.approximation(xp, values, covariance)
        name, grid, observed = self.role.location.name, self.grid, self.observed
        has_location = name in self.block.parameters
        shift = values[name][self.rows.index] - centre if has_location else np.zeros(len(self.rows))
        # A normal density depends on a row's cells through their mean square alone.
        at_zero = xp.log(weight / (2 * np.pi)) - weight * (shift**2 + observed.variance)
        constant = 0.5 * (observed.count * at_zero).sum()
        regressors = self._regressors(values)
        linear = sum(
            grid.total(weights, gain, self.departure * column) - grid.total(weights, weight * shift, column)
            for weights, column in regressors
        )
        if len(effects := values.get(f"beta_{self.role.name}", ())):
            offset = sum(effect * column for effect, column in zip(effects, grid.columns, strict=False))
            remainder = self.departure - grid.spread(shift) - offset / 2
            constant += (grid.spread(weight) * offset * remainder).sum()
            for weights, column in regressors:
                linear = linear - grid.total(weights, weight, offset * column)
        precision, mean_precision = self._precisions(regressors, weight)
        return Evidence(precision, mean_precision, linear, constant)
