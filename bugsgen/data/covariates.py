"""Covariates and group labels: one value for each person or item, from whichever table has the column."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bugsgen.data.persons import person_ids
from bugsgen.data.values import refuse, to_number
from bugsgen.errors import DataError, listing, unknown
from bugsgen.model.keys import DataKeys
from bugsgen.model.model import Model
from bugsgen.model.structure import Term
from bugsgen.tables import BLANKS, Table, fold

type Columns = dict[str, tuple[str, ...]]


def person_columns(
    model: Model, tables: list[Table | None], persons: tuple[str, ...], keys: DataKeys
) -> Columns:
    def owners(table: Table) -> Sequence[str]:
        if keys.person is None and len(table) != len(persons):
            cause = f"its {len(table)} rows cannot be joined row by row to {len(persons)} persons"
            raise DataError(f"{cause}; name an id column with the data key person", table.source)
        return person_ids(table, keys)

    return {term.column: _column(term, tables, owners, persons, "person") for term in model.person_terms}


def item_columns(model: Model, tables: list[Table | None], items: tuple[str, ...], keys: DataKeys) -> Columns:
    covariates = {fold(term.column) for term in model.item_terms}
    spellings = {fold(item): item for item in items}

    def owners(table: Table) -> Sequence[str]:
        first = [table.header[0]] if fold(table.header[0]) not in covariates else []
        candidates = (name for name in (keys.item, "item", *first) if name is not None)
        name = next((name for name in candidates if table.find(name) is not None), None)
        if name is None and len(table) != len(items):
            raise DataError(f"its {len(table)} rows name no items, and there are {len(items)}", table.source)
        known = set(items)
        named = items if name is None else table.columns[table.require(name, None)]
        return [each if each in known else spellings.get(fold(each), each) for each in named]

    return {term.column: _column(term, tables, owners, items, "item") for term in model.item_terms}


def _column(
    term: Term,
    tables: list[Table | None],
    owners: Callable[[Table], Sequence[str]],
    wanted: tuple[str, ...],
    kind: str,
) -> tuple[str, ...]:
    given = [table for table in tables if table is not None]
    table = next((table for table in given if table.find(term.column) is not None), None)
    if table is None:
        cause = unknown("column", term.column, [name for table in given for name in table.header if name])
        raise DataError(f"{cause} (the data key {kind}_file names a table of covariates)", term.place)
    named, relevant = owners(table), set(wanted)
    rows = [row for row, owner in enumerate(named) if owner in relevant]
    table, column = table.take(rows), table.require(term.column, None)
    values: dict[str, str] = {}
    for row, cell in enumerate(_cells(term, table, column)):
        if values.setdefault(owner := named[rows[row]], cell) != cell:
            cause = (
                f"{kind} '{owner}' has '{cell}' here and '{values[owner]}' above; a covariate has one value"
            )
            raise DataError(cause, table.place(row, column))
    if absent := [name for name in wanted if name not in values]:
        raise DataError(f"there is no '{term.column}' for {kind} {listing(absent, 3)}", table.source)
    return tuple(values[name] for name in wanted)


def _cells(term: Term, table: Table, column: int) -> Sequence[str]:
    cells = table.columns[column]
    blank = np.array([cell in BLANKS for cell in cells])
    refuse(table, column, blank, "is a missing covariate; fill it in, or leave the row out")
    if term.levels:
        refuse(
            table, column, ~np.isin(cells, term.levels), f"is not among the levels ({listing(term.levels)})"
        )
    is_text = np.array([math.isinf(to_number(cell.replace(",", "."))) for cell in cells])
    if term.factor or (term.factor is None and is_text.all()):
        return cells
    refuse(table, column, is_text, f"is not a number; if these are labels, write factor({term.column})")
    return table.with_decimal_points(column)
