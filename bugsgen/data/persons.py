"""Who each row of a table is."""

from collections.abc import Sequence

import numpy as np

from bugsgen.data.values import numbers, refuse
from bugsgen.errors import DataError
from bugsgen.model.keys import DataKeys
from bugsgen.tables import BLANKS, Table, fold

_MOST_PERSONS = 10_000_000
_FOOTERS = ("total", "totals", "grand total", "sum", "mean", "average")


def person_rows(table: Table, keys: DataKeys) -> Table:
    """The table without rows that are nobody, and with a pattern table's rows repeated by their count."""
    *above, last = table.columns[0]
    if fold(last) in _FOOTERS and last not in above:
        cause = f"the row '{last}' sums the others up, and is no person; remove it"
        raise DataError(cause, table.place(len(table) - 1, 0))
    if keys.person is not None:
        # Without ids an empty row stays, as a person: dropping it would shift a second file's rows.
        ids = table.columns[table.require(keys.person, keys.places.get("person"))]
        filled = [row for row, name in enumerate(ids) if name or any(cells[row] for cells in table.columns)]
        return table if len(filled) == len(table) else table.take(filled)
    if keys.count is None:
        return table
    column = table.require(keys.count, keys.places.get("count"))
    counts = numbers(table, column, (), "a count is a whole number")
    refuse(table, column, ~(counts >= 0) | (counts % 1 != 0), "is not a count")
    if not 0 < counts.sum() <= _MOST_PERSONS:
        raise DataError(f"the counts must add up to between 1 and {_MOST_PERSONS:,}", table.source)
    return table.take(np.repeat(np.arange(len(table)), counts.astype(int)).tolist())


def labels(table: Table, name: str, keys: DataKeys, key: str) -> Sequence[str]:
    """The person or item column, which must have no gaps."""
    column = table.require(name, keys.places.get(key))
    refuse(table, column, np.array([cell in BLANKS for cell in table.columns[column]]), f"names no {key}")
    return table.columns[column]


def person_ids(table: Table, keys: DataKeys) -> Sequence[str]:
    if keys.person is None:
        return [str(row + 1) for row in range(len(table))]
    return labels(table, keys.person, keys, "person")


def refuse_repeats(table: Table, entries: Sequence[object], name: str, what: str) -> None:
    """Raise an error at the first row whose entry an earlier row has."""
    first: dict[object, int] = {}
    for row, entry in enumerate(entries):
        if first.setdefault(entry, row) != row:
            where = f"{'line' if table.delimiter else 'row'} {table.lines[first[entry]]}"
            cause = what.format(*entry if isinstance(entry, tuple) else [entry])
            raise DataError(f"{cause} (first on {where})", table.place(row, table.require(name, None)))
