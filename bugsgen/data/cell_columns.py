"""Covariates of cells: a column of a long table, or a column for each item of a wide one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bugsgen.data.covariates import term_cells
from bugsgen.data.dataset import Cells, Data
from bugsgen.data.occasions import occasion_labels
from bugsgen.data.persons import id_column, labels, person_ids
from bugsgen.errors import DataError
from bugsgen.model.terms import Term
from bugsgen.tables import Table, fold, matcher, to_number


def cell_column(
    term: Term, table: Table, data: Data, cells: Cells, occasions: Term | None
) -> np.ndarray | None:
    """A term's value for each cell, if this table has it. In a wide one, one column may serve all items."""
    columns = [table.find(term.column)] * len(data.items)
    if not data.keys.item and any(table.find(f"{item}_{term.column}") is not None for item in data.items):
        if columns[0] is not None:
            cause = f"it has both '{term.column}' and a column of that for each item; remove one"
            raise DataError(cause, table.source)
        answered = set(np.unique(cells.item).tolist())
        columns = [
            table.require(f"{item}_{term.column}", term.place) if at in answered else None
            for at, item in enumerate(data.items)
        ]
    elif columns[0] is None:
        return None
    rows, by_cell = _rows(term, table, data, cells, occasions), np.array(columns)[cells.item]
    used = list(dict.fromkeys(by_cell.tolist()))
    table = table.spelled(*used)

    def read(term: Term) -> np.ndarray:
        text = np.empty(len(cells), object)
        for column in used:
            own = by_cell == column
            text[own] = term_cells(term, table.take(rows[own]), column, data.keys)
        return text

    return typed(term, read, table.source)


def typed(term: Term, read: Callable[[Term], Sequence[str] | np.ndarray], source: str) -> np.ndarray:
    """The cells that `read` gives, as numbers or as labels."""
    distinct, inverse = np.unique(np.array(read(term), str), return_inverse=True)
    numbers = np.array([to_number(cell) for cell in distinct.tolist()])
    if not term.factor and np.isfinite(numbers).all():
        return numbers[inverse]
    if not term.factor and np.isfinite(numbers).any():
        read(replace(term, factor=False))  # which names the first cell that is no number
    if not term.levels and len(set(map(fold, distinct))) < len(distinct):
        cause = (
            f"some levels of '{term.column}' differ only in case or spaces; respell them, or state the levels"
        )
        raise DataError(cause, source)
    return distinct[inverse]


def _rows(term: Term, table: Table, data: Data, cells: Cells, occasions: Term | None) -> np.ndarray:
    """Each cell's row, which a number for its person, occasion and item finds."""

    def positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
        position = {name: at for at, name in enumerate(among)}
        return np.array([position.get(name, -1) for name in names], int)

    keys, wanted, offered = data.keys, data.sittings(cells), np.arange(len(table))
    if keys.person:
        rows, ids = person_ids(table, id_column(table, keys))
        offered = positions(ids, data.persons)[rows]
    if occasions:
        when = positions(occasion_labels(occasions, table, keys).tolist(), data.occasions)
        offered = offered * len(data.occasions) + when
    if keys.item:
        rows, names = labels(table, table.require(keys.item, None), "item")
        match = matcher(data.items)
        offered = (
            offered * len(data.items) + positions([match(name) or "" for name in names], data.items)[rows]
        )
        wanted = wanted * len(data.items) + cells.item
    order = np.argsort(offered)
    found = order[np.searchsorted(offered[order], wanted).clip(max=len(order) - 1)]
    if (lacking := offered[found] != wanted).any():
        person, item = data.persons[cells.person[lacking][0]], data.items[cells.item[lacking][0]]
        raise DataError(f"there is no '{term.column}' for person '{person}' on item '{item}'", table.source)
    return found
