"""One side's cells as rectangular arrays with persons on the last axis, which is what XLA runs fastest."""

from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np

from bugsgen.data.dataset import Cells
from bugsgen.model.arrays import Array

type Change = Callable[[Array], Array]  # of an array that has a column for each person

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
        self.item = self.fill(cells.item.astype(np.int32)) if self.sparse else np.arange(items)[:, None]
        self.outcome = self.fill(cells.value)
        # With nothing missing, one column stands for every person, and so does all that follows from it.
        self.is_complete = len(cells) == persons * items
        self.observed = (
            np.ones((items, 1), bool) if self.is_complete else self.fill(np.ones(len(cells), bool))
        )
        self._is_in_order = self.is_complete and bool((np.diff(row * persons + cells.person) > 0).all())
        self.columns = {key: self._compact(self.fill(values)) for key, values in cells.columns.items()}

    def changed(self, change: Change) -> Grid:
        """A copy, such as one of fewer persons. It can neither `fill` nor `take`."""
        other, shared = copy(self), self.outcome.shape[1] > 1
        vars(other).pop("_at", None)
        other.item, other.outcome, other.observed, *columns = (
            each if shared and each.shape[1] == 1 else change(each)
            for each in (self.item, self.outcome, self.observed, *self.columns.values())
        )
        other.columns = dict(zip(self.columns, columns, strict=True))
        return other

    def _compact(self, grid: np.ndarray) -> np.ndarray:
        return grid[:, :1] if self.is_complete and (grid == grid[:, :1]).all() else grid

    def fill(self, values: np.ndarray) -> np.ndarray:
        """The cells' values in their places, with zeros elsewhere."""
        grid = np.zeros(self._shape, values.dtype)
        grid[self._at] = values
        return grid

    def take(self, grid: np.ndarray) -> np.ndarray:
        """The cells' values, from an array that broadcasts to their places."""
        whole = np.broadcast_to(grid, self._shape)
        return whole.ravel() if self._is_in_order else whole.ravel().take(self._places)

    @cached_property
    def _places(self) -> np.ndarray:
        return np.ravel_multi_index(self._at, self._shape)

    def masked(self, by_cell: Array) -> Array:
        """With zeros where no cell is."""
        return by_cell if self.is_complete else by_cell * self.observed

    def spread(self, by_item: Array) -> Array:
        """Each cell's value of an item parameter."""
        return self._gathered(by_item) if self.sparse else by_item[:, None]

    def _gathered(self, by_item: Array) -> Array:
        if isinstance(by_item, np.ndarray):  # which JAX's arrays cannot index
            by_item = self.item.__array_namespace__().asarray(by_item)
        return by_item[..., self.item]

    def load(self, loadings: Array, traits: Array) -> Array:
        """Each cell's Q-weighted trait, from traits of shape (..., dimension, person)."""
        if self.sparse:
            return sum(
                self._gathered(column) * traits[..., k, None, :] for k, column in enumerate(loadings.T)
            )
        return loadings * traits if loadings.shape[1] == 1 else loadings @ traits

    def total(self, loadings: Array, by_item: Array, by_cell: Array) -> Array:
        """For each column of loadings and each person, the sum of loading * by_item * by_cell."""
        if not self.sparse:
            return (loadings.T * by_item) @ by_cell
        copies: Array = slice(None)
        if isinstance(loadings, np.ndarray):  # most products of a Q-matrix's columns are alike
            loadings, copies = np.unique(loadings, axis=1, return_inverse=True)
        terms = by_cell * self.spread(by_item)
        ones = np.ones(len(terms))  # XLA's products are far quicker than its sums down columns
        sums = [ones @ (self._gathered(column) * terms) for column in loadings.T]
        return terms.__array_namespace__().stack(sums)[copies]
