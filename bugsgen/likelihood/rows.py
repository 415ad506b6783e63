"""A block's items as the rows of arrays, with what its predictors read for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import ModuleType

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.model.arrays import Array, Values
from bugsgen.model.block import Block
from bugsgen.model.expressions import (
    Column,
    Datum,
    Effect,
    Item,
    Leaf,
    Loading,
    Needs,
    Outcome,
    Trait,
    evaluate,
)
from bugsgen.model.family import Role
from bugsgen.model.formula import Formula, formulas
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.model.side import Side


@dataclass(frozen=True)
class Rows:
    """The rows of a formula are its items, each once for every occasion on which it was given."""

    layout: Layout
    formula: Formula
    items: np.ndarray  # each row's place among all items
    occasions: np.ndarray  # each row's
    cells: Cells  # with their row as their item, and a column for each datum that is read
    positions: np.ndarray | slice  # of those among the side's cells

    def __len__(self) -> int:
        return len(self.items)

    @property
    def side(self) -> Side:
        return self.formula.side

    @property
    def block(self) -> Block:
        return self.formula.block

    @cached_property
    def index(self) -> np.ndarray | slice:
        """What takes the rows from an array of all items. A slice spares the gather."""
        return slice(None) if np.array_equal(self.items, np.arange(len(self.layout.items))) else self.items

    def of_items(self, leaf: Item | Loading | Needs, values: Values) -> Array:
        """A leaf's value for each row."""
        if isinstance(leaf, Needs):
            return self.layout.model.sides[0].needs(self.layout.items)[self.items, leaf.number - 1]
        if isinstance(leaf, Loading):
            return self.layout.loadings[leaf.side or self.side.role][self.items, leaf.dimension - 1]
        value = values[leaf.parameter.name]
        value = value[..., leaf.column - 1] if leaf.column else value
        value = value[..., None] * np.ones(len(self)) if leaf.parameter.shared else value[..., self.index]
        return value if leaf.power == 1 else value**leaf.power

    def weights(self, leaf: Trait, values: Values) -> Array:
        """What a leaf multiplies each trait of its side by, as (row, trait)."""
        q = self.layout.loadings[leaf.side or self.side.role][self.items]
        weights = q * values[leaf.slopes.name][self.index] if leaf.slopes else q
        if leaf.dimension:
            only = np.eye(q.shape[1])[leaf.dimension - 1]
            weights = (weights if leaf.slopes else np.ones_like(q)) * only
        if (count := len(self.layout.population.times)) == 1:
            return weights
        on_occasion = np.eye(count)[self.occasions]
        return (on_occasion[:, :, None] * weights[:, None]).reshape(len(self), -1)

    def reads(self, role: Role) -> np.ndarray:
        """Which of a side's traits each row depends on, as (row, trait)."""
        ones = {name: np.ones(each.free.shape) for name, each in self.layout.item_variables.items()}
        count = len(self.layout.population.times) * self.layout.loadings[role].shape[1]
        found = np.zeros((len(self), count), bool)
        for leaf in self.formula.leaves:
            if isinstance(leaf, Trait) and (leaf.side or self.side.role) == role:
                found |= self.weights(leaf, ones) != 0
        return found

    def loadings(self, values: Values) -> Array:
        """Q times the block's first slopes, as (row, trait). It is the whole of most families' weights."""
        if not self.block.traits:
            return np.zeros((len(self), len(self.side.dimensions)))
        weights = self.weights(Trait(self.block.traits[0].slopes), values)
        return weights / weights.sum(axis=1, keepdims=True) if self.block.has_parts else weights

    def at_centre(self, leaf: Leaf, values: Values) -> Array:
        """A leaf's value for each row or for all, where the traits are zero and the covariates central."""
        if isinstance(leaf, Effect):
            return values[f"beta_{(leaf.side or self.side.role).name}"][leaf.number - 1]
        return (
            self.of_items(leaf, values) if isinstance(leaf, Item | Loading | Needs) else np.zeros(len(self))
        )

    def at_zero_trait(self, xp: ModuleType, values: Values) -> list[Array]:
        """The arguments of the family's own head there."""
        predictors = self.block.head.predictors
        return [evaluate(xp, each, lambda leaf: self.at_centre(leaf, values)) for each in predictors]


def design_matrix(model: Model, side: Side, data: Data) -> list[np.ndarray]:
    """The columns of a side's design matrix, each with a value for every cell."""
    columns = data.cells[side.role.name].columns
    return [each for term in model.cell_terms(side) for each in term.coded(columns[term.column]).T]


def cells_for(formula: Formula, read: Iterable[Leaf], data: Data) -> Cells:
    """All of a side's cells, with a column for each datum among these leaves."""
    model, own = formula.model, formula.side.role
    cells, columns = data.cells[own.name], {}
    blocks = {**formula.partners, own: formula.block}
    matrices = {side.role: design_matrix(model, side, data) for side in model.sides if side.role in blocks}
    matches = cache(lambda role: data.matches(cells, data.cells[role.name]))
    for leaf in (leaf for leaf in read if isinstance(leaf, Datum)):
        role = leaf.side or own
        if isinstance(leaf, Column):
            values = matrices[role][leaf.number - 1]
        else:
            values = data.cells[role.name].value
            values = blocks[role].outcome(values) if isinstance(leaf, Outcome) else np.ones(len(values))
        columns[leaf.key] = values if role == own else np.append(values, 0)[matches(role)]
    return replace(cells, columns=columns)


def rows_of(layout: Layout, side: Side, data: Data) -> Iterator[Rows]:
    """Those of each of a side's formulas. An item that was never given has a row on the first occasion."""
    cells = data.cells[side.role.name]
    when = 0 if cells.occasion is None else cells.occasion
    for formula, members in formulas(layout.model, side, data.items):
        named = cells_for(formula, formula.leaves, data)
        if len(members) == len(data.items) and cells.occasion is None:  # nothing is copied
            yield Rows(layout, formula, members, 0 * members, named, slice(None))
            continue
        given = np.zeros((len(data.items), len(layout.population.times)), bool)
        given[cells.item, when] = True
        given[:, 0] |= ~given.any(axis=1)
        items, occasions = np.nonzero(given & np.isin(np.arange(len(given)), members)[:, None])
        row_of = np.full(given.shape, -1)
        row_of[items, occasions] = np.arange(len(items))
        row = row_of[cells.item, when]
        at = np.flatnonzero(row >= 0)
        yield Rows(layout, formula, items, occasions, replace(named, item=row, occasion=None).select(at), at)
