"""A block's items as the rows of arrays, with what its predictors read for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.model.arrays import Array, Values
from bugsgen.model.block import Block
from bugsgen.model.expressions import Expression, Item, Leaf, Loading, Trait, evaluate, leaves
from bugsgen.model.family import Role
from bugsgen.model.layout import Layout
from bugsgen.model.side import Side


@dataclass(frozen=True)
class Rows:
    """The rows of a block are its items, each once for every occasion on which it was given."""

    layout: Layout
    side: Side
    block: Block
    items: np.ndarray  # each row's place among all items
    occasions: np.ndarray  # each row's
    cells: Cells  # with their row as their item, and the columns of the side's design matrix
    positions: np.ndarray | slice  # of those among the side's cells

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def predictors(self) -> list[Expression]:
        return self.layout.model.predictors(self.side, self.block.head)

    @cached_property
    def leaves(self) -> list[Leaf]:
        return list(dict.fromkeys(leaf for each in self.predictors for leaf in leaves(each)))

    @cached_property
    def index(self) -> np.ndarray | slice:
        """What takes the rows from an array of all items. A slice spares the gather."""
        return slice(None) if np.array_equal(self.items, np.arange(len(self.layout.items))) else self.items

    def of_items(self, leaf: Item | Loading, values: Values) -> Array:
        """A leaf's value for each row."""
        if isinstance(leaf, Loading):
            return self.layout.loadings[self.side.role][self.items, leaf.dimension - 1]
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
        for leaf in self.leaves:
            if isinstance(leaf, Trait) and (leaf.side or self.side.role) == role:
                found |= self.weights(leaf, ones) != 0
        return found

    def loadings(self, values: Values) -> Array:
        """Q times the block's first slopes, as (row, trait). It is the whole of most families' weights."""
        return self.weights(Trait(self.block.traits[0].slopes), values)

    def at_zero_trait(self, xp: ModuleType, values: Values) -> list[Array]:
        """The head's arguments for each row, where every trait is zero and every covariate at its centre."""

        def value(leaf: Leaf) -> Array:
            return self.of_items(leaf, values) if isinstance(leaf, Item | Loading) else np.zeros(len(self))

        return [evaluate(xp, predictor, value) for predictor in self.block.head.predictors]


def rows_of(layout: Layout, side: Side, data: Data, columns: list[np.ndarray]) -> Iterator[Rows]:
    """Those of each of a side's blocks. An item that was never given has a row on the first occasion."""
    cells = data.cells[side.role.name]
    named = {str(number): column for number, column in enumerate(columns, 1)}
    if len(side.blocks) == 1 and cells.occasion is None:  # the rows are the items, and nothing is copied
        items, own = np.arange(len(data.items)), replace(cells, columns=named)
        yield Rows(layout, side, side.blocks[0], items, 0 * items, own, slice(None))
        return
    when = 0 if cells.occasion is None else cells.occasion
    given = np.zeros((len(data.items), len(layout.population.times)), bool)
    given[cells.item, when] = True
    given[:, 0] |= ~given.any(axis=1)
    for block, members in zip(side.blocks, side.members(data.items), strict=True):
        items, occasions = np.nonzero(given & np.isin(np.arange(len(given)), members)[:, None])
        row_of = np.full(given.shape, -1)
        row_of[items, occasions] = np.arange(len(items))
        row = row_of[cells.item, when]
        at = np.flatnonzero(row >= 0)
        own = Cells(cells.person, row, cells.value, None, named).select(at)
        yield Rows(layout, side, block, items, occasions, own, at)
