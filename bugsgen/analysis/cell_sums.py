"""Sums of the cells' values by item, by person and by pair of items."""

from functools import cached_property

import numpy as np
from scipy import sparse

from bugsgen.data.dataset import Cells, Data

FEWEST_CELLS = 20  # behind a test
_MOST_PAIRED_ITEMS = 2000


class CellSums:
    """This adds up arrays of shape (..., cell) that follow one list of cells."""

    def __init__(self, data: Data, cells: Cells) -> None:
        self.cells, self.persons = cells, len(data.persons)
        self._shape = len(data.items), data.sitting_count
        self.places = data.places(cells)
        self.counts = np.bincount(cells.item, minlength=len(data.items))
        self._firsts = np.searchsorted(cells.item, np.flatnonzero(self.counts))

    def by_item(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((*values.shape[:-1], len(self.counts)))
        totals[..., self.counts > 0] = np.add.reduceat(values, self._firsts, axis=-1)
        return totals

    def spread(self, by_item: np.ndarray) -> np.ndarray:
        """Each cell's value of its item."""
        return by_item.astype(np.float32).repeat(self.counts)

    @cached_property
    def _owners(self) -> sparse.csc_array:
        count = len(self.cells)
        entries = np.ones(count, np.float32), self.cells.person, np.arange(count + 1)
        return sparse.csc_array(entries, (self.persons, count))

    def by_person(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self._owners @ row for row in rows], float)

    def _table(self, values: np.ndarray) -> np.ndarray:
        """As (item, sitting), with zeros where no cell is."""
        if len(values) < np.prod(self._shape):
            (table := np.zeros(np.prod(self._shape), np.float32))[self.places] = values
            values = table
        return values.reshape(self._shape)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """The pairs of items that enough persons share, as the first, the second, and how many do."""
        has_room = len(self.counts) <= _MOST_PAIRED_ITEMS
        seen = self._table(np.ones(len(self.cells), np.float32)) if has_room else np.zeros((1, 1))
        shared = np.triu(seen @ seen.T, 1)
        return *np.nonzero(shared >= FEWEST_CELLS), shared[shared >= FEWEST_CELLS]

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        """The sum of products for each of `pairs`."""
        table, (first, second, _) = self._table(values), self.pairs
        return (table @ table.T)[first, second]
