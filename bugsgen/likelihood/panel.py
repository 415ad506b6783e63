"""The likelihood of cells, in arrays."""

import itertools
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from types import ModuleType
from typing import Any

import numpy as np

from bugsgen.likelihood.grid import Change, Grid
from bugsgen.likelihood.rows import Rows
from bugsgen.model.arrays import Array, Values
from bugsgen.model.expressions import Column, Datum, Has, Leaf, Trait, evaluate
from bugsgen.model.family import Role
from bugsgen.model.head import Observed
from bugsgen.model.response_heads import Discrete

type Traits = Mapping[Role | str, Array]  # each side's and any PROFILE, as (..., dimension, person)
PROFILE = "profile"
_HIGHEST_IN_TABLE = 8


@dataclass(frozen=True)
class Evidence:
    """Evidence is a side's log-likelihood, less a constant, as linear'trait - trait'precision trait / 2."""

    precision: Array  # (trait, trait, person); one person stands for all where they are alike
    linear: Array  # (trait, person)

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(self.precision + other.precision, self.linear + other.linear)


class Panel:
    """A panel is the cells of one block and one cohort, on a grid, with their likelihood."""

    def __init__(self, rows: Rows, rank: np.ndarray) -> None:
        """`rank` is each person's place in the cohort, or -1."""
        self.rows, self.block, self.head, self.role = rows, rows.block, rows.formula.head, rows.side.role
        cells, persons = rows.cells, int(rank.max()) + 1
        self.positions = rows.positions  # among the side's cells
        if persons < len(rank):
            is_own = rank[cells.person] >= 0
            cells = replace(cells, person=rank[cells.person]).select(is_own)
            self.positions = (
                np.flatnonzero(is_own) if isinstance(rows.positions, slice) else rows.positions[is_own]
            )
        self.cells = cells = replace(cells, value=self.block.outcome(cells.value))
        self.grid = Grid(cells, persons, len(rows))
        self.censored = cells.value >= self.block.log_limit
        self._pieces = {False: self.grid}  # the exact cells, and any censored ones
        if self.censored.any():
            kinds = np.unique(self.censored).tolist()
            self._pieces = {
                each: Grid(cells.select(self.censored == each), persons, len(rows)) for each in kinds
            }

    def changed(self, change: Change) -> Panel:
        """A copy with its grids changed. It has no list of cells, and keeps the rows' `observed` moments."""
        other = copy(self)
        other.observed, other._linear_mean = self.observed, self._linear_mean
        for name in ("cells", "positions", "censored"):
            vars(other).pop(name, None)
        other.grid = self.grid.changed(change)
        other._pieces = {
            kind: other.grid if grid is self.grid else grid.changed(change)
            for kind, grid in self._pieces.items()
        }
        return other

    def arguments(
        self, xp: ModuleType, values: Values, traits: Traits, grid: Grid | None = None
    ) -> list[Array]:
        """The head's arguments on the grid, as precise as the traits."""
        rows, grid, dtype = self.rows, grid or self.grid, traits[self.role].dtype

        def value(leaf: Leaf) -> Array:
            if isinstance(leaf, Has):
                return traits[PROFILE][..., leaf.number - 1, None, :]
            if not isinstance(leaf, Trait):
                return self._on_grid(leaf, values, grid, dtype)
            weights, own = rows.weights(leaf, values).astype(dtype), traits[leaf.side or self.role]
            # One dimension's traits are every so many, one on each occasion.
            step = rows.layout.loadings[leaf.side or self.role].shape[1]
            terms = slice(leaf.dimension - 1, None, step) if leaf.dimension else slice(None)
            return grid.load(weights[:, terms], own[..., terms, :])

        known = {leaf: value(leaf) for leaf in rows.formula.leaves}
        return [evaluate(xp, predictor, known.__getitem__) for predictor in rows.formula.predictors]

    def _on_grid(self, leaf: Leaf, values: Values, grid: Grid, dtype: Any = float) -> Array:
        """A leaf's value where the traits are zero."""
        if isinstance(leaf, Datum):
            return grid.columns[leaf.key].astype(dtype)
        value = self.rows.at_centre(leaf, values).astype(dtype)
        return grid.spread(value) if value.ndim else value

    def log_likelihood(self, xp: ModuleType, values: Values, traits: Traits) -> Array:
        """For each person, and for any leading axes of the traits."""
        total, dtype = 0.0, traits[self.role].dtype
        for censored, grid in self._pieces.items():
            density = self.head.log_survival if censored else self.head.log_density
            arguments = self.arguments(xp, values, traits, grid)
            if self.scores and all(np.shape(each)[-1:] in ((), (1,)) for each in arguments):
                # All persons share a profile or a node, so a product for each score gives every sum.
                lowest, *others = (density(xp, np.float32(k), *arguments)[..., 0] for k in self.scores)
                total += lowest @ grid.observed.astype(dtype)
                for score, table in enumerate(others, 1):
                    total = total + (table - lowest) @ (grid.outcome == score).astype(dtype)
            else:
                total += grid.masked(density(xp, grid.outcome.astype(dtype), *arguments)).sum(axis=-2)
        return total

    @property
    def scores(self) -> range:
        """The outcomes that a cell can have, if they are few enough for a table."""
        if isinstance(self.head, Discrete) and self.head.top <= _HIGHEST_IN_TABLE:
            return range(int(self.head.top) + 1)
        return range(0)

    @cached_property
    def observed(self) -> Observed:
        values = self.cells.value
        count, overall = self.row_totals(None), values.mean() if len(values) else 0.5
        mean = np.where(count > 0, self.row_totals(values) / count.clip(1), overall)
        return Observed(count, mean, self.row_totals((values - mean[self.cells.item]) ** 2) / count.clip(1))

    @cached_property
    def _linear_mean(self) -> np.ndarray:
        values = self.head.linearised(self.cells.value, self.observed.mean[self.cells.item])
        return self.row_totals(values) / self.observed.count.clip(1)

    @property
    def departure(self) -> Array:
        """How far each cell lies from its row's mean, on the grid."""
        grid = self.grid
        values = self.head.linearised(grid.outcome, grid.spread(self.observed.mean))
        return grid.masked(values - grid.spread(self._linear_mean))

    def approximation(self, xp: ModuleType, values: Values, covariance: Array) -> tuple[Array, Array, Array]:
        """Approximate each row as a normal measurement, given the covariance of this side's traits.

        Returns (location, information, gain), each of shape (row,). It does not read the locations.
        """
        loadings = self.rows.loadings(values)
        variance = ((loadings @ covariance) * loadings).sum(axis=1)
        unlocated = {**values, self.role.location.name: np.zeros(len(self.rows.layout.items))}
        return self.head.approximate(xp, self.observed, variance, *self.rows.at_zero_trait(xp, unlocated))

    def row_totals(self, by_cell: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.cells.item, by_cell, len(self.rows))

    def mean_offset(self, xp: ModuleType, values: Values) -> Array:
        """About what the formula's offset adds to each row's location, on average."""

        def mean(leaf: Leaf) -> Array:
            if isinstance(leaf, Datum):
                return self.row_totals(self.cells.columns[leaf.key]) / self.observed.count.clip(1)
            return self.rows.at_centre(leaf, values)

        return evaluate(xp, offset, mean) if (offset := self.rows.formula.offset) else 0

    def _regressors(self, values: Values) -> list[tuple[Array, Array]]:
        """A cell's predictor moves with the traits by the sum over these of weights[row] * column[cell]."""
        found = [(self.rows.loadings(values), self.grid.observed)]
        for dimension, number in self.rows.formula.varying:
            found.append(
                (self.rows.weights(Trait(dimension=dimension), values), self.grid.columns[Column(number).key])
            )
        return [(self.role.direction * weights, column) for weights, column in found]

    def _products(self, values: Values) -> Iterator[tuple[Array, Array]]:
        """The terms of u u', for u a cell's weights of the traits: each a (row, trait^2) times a column."""
        for (first, x), (second, y) in itertools.product(self._regressors(values), repeat=2):
            yield (first[:, :, None] * second[:, None]).reshape(len(self.rows), -1), x * y

    def _shift(self, values: Values, centre: Array) -> Array:
        """How far each row's location lies from the one that explains its mean."""
        name = self.role.location.name
        if name in self.block.parameters:
            location = values[name][self.rows.index]
            return (location @ values["class_share"] if location.ndim > 1 else location) - centre
        return 0 * centre if self.head.discrete else -centre

    def _offset(self, xp: ModuleType, values: Values) -> Array | None:
        """The formula's, on the grid."""
        offset = self.rows.formula.offset
        return offset and evaluate(xp, offset, lambda leaf: self._on_grid(leaf, values, self.grid))

    def evidence(self, xp: ModuleType, values: Values, covariance: Array) -> Evidence:
        """What the cells say about the traits: exact for a conjugate block, and otherwise a rough guide.

        A cell's log-likelihood is taken as -weight (departure gain / weight - shift - offset - u)^2 / 2,
        where u is the effect of the traits.
        """
        if not self.block.traits:
            return Evidence(
                0 * covariance[..., None], np.zeros((len(covariance), self.grid.outcome.shape[1]))
            )
        centre, weight, gain = self.approximation(xp, values, covariance)
        grid, shift, offset = self.grid, self._shift(values, centre), self._offset(xp, values)
        linear = 0.0
        for weights, column in self._regressors(values):
            linear += grid.total(weights, gain, self.departure * column)
            linear -= grid.total(weights, weight * shift, column)
            if offset is not None:
                linear -= grid.total(weights, weight, offset * column)
        precision = reduce(add, (grid.total(products, weight, x) for products, x in self._products(values)))
        return Evidence(precision.reshape(len(covariance), len(covariance), -1), linear)

    def mean_precision(self, xp: ModuleType, values: Values, covariance: Array) -> Array:
        """The mean over persons of the evidence's precision, without work for each of them."""
        if not self.block.traits:
            return 0 * covariance
        weight, persons = self.approximation(xp, values, covariance)[1], self.grid.outcome.shape[1]
        terms = (
            (weight * self.row_totals(self.grid.take(x)) / persons) @ products
            for products, x in self._products(values)
        )
        return reduce(add, terms).reshape(covariance.shape)

    def total_at_zero(self, xp: ModuleType, values: Values, covariance: Array) -> Array:
        """A conjugate block's log-likelihood where the traits are zero, summed over persons likewise."""
        centre, weight, _ = self.approximation(xp, values, covariance)
        grid, shift, observed = self.grid, self._shift(values, centre), self.observed
        # A normal density depends on a row's cells through their mean square alone.
        by_row = xp.log(weight / (2 * np.pi)) - weight * (shift**2 + observed.variance)
        total = 0.5 * (observed.count * by_row).sum()
        if (offset := self._offset(xp, values)) is not None:
            total += (grid.spread(weight) * offset * (self.departure - grid.spread(shift) - offset / 2)).sum()
        return total
