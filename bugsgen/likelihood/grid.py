"""One side's cells as rectangular arrays with persons on the last axis, which is what XLA runs fastest."""

import numpy as np

from bugsgen.data.dataset import Cells
from bugsgen.model.arrays import Array

_SPARSE_BELOW = 0.25  # of the items, seen by the person who saw most


class Grid:
    """A grid places cells in an array with a column for each person.

    It has a row for each item; or, in a sparse design, for each of a person's own few items.
    """

    def __init__(self, cells: Cells, persons: int, items: int) -> None:
        seen = np.bincount(cells.person, minlength=persons)
        self.sparse = bool(0 < seen.max() < _SPARSE_BELOW * items)
        row = cells.item
        if self.sparse:
            order = np.argsort(cells.person, kind="stable")
            row = np.empty(len(cells), int)
            row[order] = np.arange(len(cells)) - np.repeat(np.cumsum(seen) - seen, seen)
        self._at = row, cells.person
        self._shape = seen.max() if self.sparse else items, persons
        self._item = self.fill(cells.item.astype(np.int32)) if self.sparse else np.arange(items)[:, None]
        # With nothing missing, one column stands for every person, and so does all that follows from it.
        self.observed = (
            np.ones((items, 1)) if len(cells) == persons * items else self.fill(np.ones(len(cells)))
        )
        self.columns = [self._compact(self.fill(values)) for values in cells.columns.values()]

    def _compact(self, grid: np.ndarray) -> np.ndarray:
        return grid[:, :1] if self.observed.shape[1] == 1 and (grid == grid[:, :1]).all() else grid

    def fill(self, values: np.ndarray) -> np.ndarray:
        """The cells' values in their places, with zeros elsewhere."""
        grid = np.zeros(self._shape, values.dtype)
        grid[self._at] = values
        return grid

    def take(self, grid: np.ndarray) -> np.ndarray:
        """The cells' values, from an array that broadcasts to their places."""
        return np.broadcast_to(grid, self._shape)[self._at]

    def spread(self, by_item: Array) -> Array:
        """Each cell's value of an item parameter."""
        return by_item[self._item] if self.sparse else by_item[:, None]

    def load(self, loadings: Array, traits: Array) -> Array:
        """Each cell's Q-weighted trait, from traits of shape (..., dimension, person)."""
        if self.sparse:
            return (loadings.T[:, self._item] * traits[..., None, :]).sum(axis=-3)
        return loadings * traits if loadings.shape[1] == 1 else loadings @ traits

    def total(self, loadings: Array, by_item: Array, by_cell: np.ndarray) -> Array:
        """For each column of loadings and each person, the sum of loading * by_item * by_cell."""
        if self.sparse:
            return (loadings.T[:, self._item] * by_cell * self.spread(by_item)).sum(axis=1)
        return (loadings.T * by_item) @ by_cell
