"""Covariates of cells: a column of a long table, or a column for each item of a wide one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bugsgen.data.covariates import item_columns, term_cells
from bugsgen.data.dataset import Cells, Data
from bugsgen.data.occasions import occasion_labels
from bugsgen.data.persons import id_column, labels, person_ids
from bugsgen.errors import DataError, listing
from bugsgen.model.family import Role
from bugsgen.model.model import Model
from bugsgen.model.side import Side
from bugsgen.model.terms import POSITION, Term
from bugsgen.tables import Table, fold, matcher, to_number


@dataclass(frozen=True)
class CellColumns:
    """This finds the covariates of cells: in their side's table, in the other side's, or else by item."""

    model: Model
    data: Data
    tables: Mapping[Role, Table]
    item_table: Table | None
    fitted: Data | None  # if the persons are new
    notes: list[str] = field(default_factory=list)

    def added(self, side: Side, order: np.ndarray | None) -> Cells:
        """A side's cells with their covariates. `order` is that of the items, if it is known."""
        cells, columns = self.data.cells[side.role.name], {}
        for term in {term.column: term for term in self.model.cell_terms(side)}.values():
            tables = (self.tables[side.role], *self.tables.values())
            found = (_by_cell(term, table, self.data, cells, self.model.occasions) for table in tables)
            values = next((each for each in found if each is not None), None) if len(cells) else np.empty(0)
            columns[term.column] = self._by_item(term, side, order)[cells.item] if values is None else values
        return replace(cells, columns=columns)

    def _by_item(self, term: Term, side: Side, order: np.ndarray | None) -> np.ndarray:
        items, keys, table = self.data.items, self.data.keys, self.item_table
        if table is not None and table.find(term.column) is not None:
            return typed(
                term, lambda each: item_columns([each], [table], items, keys)[each.column], table.source
            )
        if self.fitted:
            old = self.fitted.cells[side.role.name]
            values = np.resize(old.columns[term.column], len(items))
            values[old.item] = old.columns[term.column]
            is_known = self.fitted.counts(side.role)[self.data.counts(side.role) > 0].all()
            if is_known and np.array_equal(values[old.item], old.columns[term.column]):
                return values
        elif term.column == POSITION and not term.factor:
            if order is None:
                cause = f"the data have no column '{POSITION}', and leave the items' order in doubt"
                raise DataError(f"{cause}; list them in order under `items`", term.place)
            self.notes.append(f"{POSITION} runs from 0 to 1 over {listing(items[at] for at in order)}")
            return np.argsort(order) / max(len(items) - 1, 1)
        lacking = "that column" if keys.item else f"columns such as '{items[0]}_{term.column}'"
        source = self.tables[side.role].source
        raise DataError(f"'{term.column}' is a covariate of cells, and {source} lacks {lacking}", term.place)


def _by_cell(term: Term, table: Table, data: Data, cells: Cells, occasions: Term | None) -> np.ndarray | None:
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
