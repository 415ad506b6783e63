"""Covariates and group labels: one value for each person or item, from whichever table has the column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bugsgen.data.numbers import (
    advice_on_marks,
    check_marks,
    missing_test,
    refuse_spreadsheet_faults,
    with_point,
)
from bugsgen.data.persons import id_column, person_ids
from bugsgen.errors import DataError, listing, unknown
from bugsgen.model.keys import DataKeys
from bugsgen.model.place import Place
from bugsgen.model.terms import Term
from bugsgen.tables import BLANKS, Table, as_text, fold, matcher, to_number

type Columns = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Owners:
    """These are the persons or the items, with the tables whose columns may hold one value for each."""

    kind: str
    names: tuple[str, ...]
    tables: list[Table]
    of_rows: Callable[[Table], np.ndarray]  # each row's position among the names, or -1

    def values(
        self, columns: Sequence[str], place: Place | None, read: Callable[[Table, int], np.ndarray], rule: str
    ) -> Iterator[np.ndarray]:
        """Those of each of some columns of one table. `rule` says why an owner cannot have two."""
        table = next((table for table in self.tables if table.find(columns[0]) is not None), None)
        if table is None:
            cause = unknown(
                "column", columns[0], [name for each in self.tables for name in each.header if name]
            )
            raise DataError(f"{cause} (the data key {self.kind}_file names a table of covariates)", place)
        owner = self.of_rows(table)
        present, firsts = np.unique(owner[owner >= 0], return_index=True)
        if len(present) < len(self.names):
            absent = listing(np.delete(np.array(self.names, object), present), 3)
            raise DataError(f"there is no '{columns[0]}' for {self.kind} {absent}", table.source)
        if (owner < 0).any():
            table, owner = table.take(np.flatnonzero(owner >= 0)), owner[owner >= 0]
        for column in (table.require(name, None) for name in columns):
            cells = read(table, column)
            if (differs := cells != cells[firsts][owner]).any():
                row = int(differs.argmax())
                here, above = cells[row], cells[firsts[owner[row]]]
                cause = f"{self.kind} '{self.names[owner[row]]}' has '{here}' here and '{above}' above"
                raise DataError(f"{cause}; {rule}", table.place(row, column))
            yield cells[firsts]

    def covariate(self, term: Term, keys: DataKeys) -> tuple[str, ...]:
        def read(table: Table, column: int) -> np.ndarray:
            return term_cells(term, table.spelled(column), column, keys)

        rule = "a covariate has one value, unless it is the cell's, as in regress accuracy on x"
        return tuple(next(self.values([term.column], term.place, read, rule)))


def person_owners(tables: list[Table], persons: tuple[str, ...], keys: DataKeys) -> Owners:
    def of_rows(table: Table) -> np.ndarray:
        if keys.person is None:
            return np.arange(len(persons))
        rows, ids = person_ids(table, id_column(table, keys))
        position = {name: at for at, name in enumerate(persons)}
        return np.array([position.get(name, -1) for name in ids])[rows]

    return Owners("person", persons, tables, of_rows)


def item_columns(
    terms: Sequence[Term], tables: list[Table], items: tuple[str, ...], keys: DataKeys
) -> Columns:
    match, position = matcher(items), {item: at for at, item in enumerate(items)}

    def named(table: Table, column: int) -> np.ndarray:
        rows, names = table.spelled(column).distinct(column)
        return np.array([position.get(match(as_text(name)) or "", -1) for name in names])[rows]

    def owners(table: Table) -> np.ndarray:
        if (column := table.item_column(keys.item)) is not None:
            return named(table, column)
        covariates = {table.find(term.column) for term in terms}
        others = [at for at in range(len(table.header)) if at not in covariates]
        # Any column that names most of the items holds them; row numbers come last, as items may be numbers.
        for column in sorted(others, key=lambda at: not table.header[at]):
            if 2 * len(set(named(table, column).tolist()) - {-1}) > len(items):
                return named(table, column)
        if 0 in others:
            return named(table, 0)
        if len(table) != len(items):
            raise DataError(f"its {len(table)} rows name no items, and there are {len(items)}", table.source)
        return np.arange(len(items))

    return {term.column: Owners("item", items, tables, owners).covariate(term, keys) for term in terms}


def term_cells(term: Term, table: Table, column: int, keys: DataKeys) -> np.ndarray:
    """The column as labels, or as numbers in Python's spelling."""
    refuse_spreadsheet_faults(table, column)
    rows, cells = table.distinct(column)
    labels = [as_text(cell) for cell in cells]
    # A file cannot tell North America from a gap, so there the model must name that level. A frame can.
    stated = {*term.levels, term.reference, *(["NA"] if table.origin == "frame" and term.factor else [])}
    is_missing = missing_test(keys.missing_covariate, table.form)
    missing = np.array(
        [is_missing(cell) and label not in stated for cell, label in zip(cells, labels, strict=True)]
    )
    missing = missing[rows] | table.declared_missing(column)
    cause = "is a missing covariate; fill it in, or leave the row out"
    if term.factor and missing.any() and labels[rows[missing.argmax()]] in BLANKS - {"", "."}:
        cause += ". If it is a level's name, list the levels, as in levels = [EU, NA]"
    table.refuse(column, missing, cause)
    if term.levels:
        match = matcher(term.levels)
        labels = [match(label) or label for label in labels]
        table.refuse(
            column, ~np.isin(labels, term.levels)[rows], f"is not among the levels ({listing(term.levels)})"
        )
    plain = [with_point(cell, table.form) for cell in cells]
    is_text = np.isinf([to_number(cell) for cell in plain])[rows]
    if term.factor or (term.factor is None and is_text.all() and not any(map(advice_on_marks, labels))):
        if not term.levels:
            _refuse_twins(table, column, rows, labels)
        return np.array(labels, object)[rows]
    check_marks(table, [column], (), large=True)
    advice = (
        advice_on_marks(labels[rows[is_text.argmax()]]) or f"if these are labels, write factor({term.column})"
    )
    table.refuse(column, is_text, f"is not a number; {advice}")
    return np.array(plain, object)[rows]


def _refuse_twins(table: Table, column: int, rows: np.ndarray, labels: list[str]) -> None:
    """Male and male may be one level or two, which only the model can say."""
    first: dict[str, str] = {}
    for at, label in enumerate(labels):
        if (twin := first.setdefault(fold(label), label)) != label:
            cause = f"differs from '{twin}' only in case or spaces; respell it, or state the levels"
            table.refuse(column, rows == at, cause)
