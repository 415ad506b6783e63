"""Who each row of a table is."""

import re
from collections.abc import Sequence

import numpy as np

from bugsgen.data.numbers import check_marks, numbers, refuse_spreadsheet_faults
from bugsgen.errors import DataError, listing
from bugsgen.model.keys import DataKeys
from bugsgen.tables import BLANKS, Table, as_text, fold

_MOST_PERSONS = 10_000_000
_SUMMARY = re.compile(
    r"((grand|overall|class|group) )?(totals?|sum|mean|average|avg|median|variance|sd|std\.? ?(dev\.?)?"
    r"|stdev|standard deviation):?"
)
_ALSO_A_NAME = re.compile(r"(n|count|min|max|minimum|maximum|\d+%):?")  # a summary only beside another
_FOOT = 12  # rows
_ID_NAME = re.compile(
    r"(person|subject|student|participant|respondent|examinee|candidate|user)?[ _.]?id|person|subject"
)
_FEWEST_TO_TELL, _ENOUGH_TO_TELL = 20, 200  # rows, in which responses would repeat and ids do not


def person_rows(table: Table, keys: DataKeys) -> Table:
    """The table without rows that are nobody, and with a pattern table's rows repeated by their count."""
    _refuse_summaries(table, keys)
    if keys.person is not None:
        # Without ids an empty row stays, as a person: dropping it would shift a second file's rows.
        column = table.require(keys.person, keys.places.get("person"))
        table = table.spelled(column)
        ids = table.series(column)
        unnamed = np.flatnonzero(ids.isna() | ids.isin([""]))
        cells = table.frame.iloc[unnamed].astype(object)
        empty = unnamed[(cells.isna() | (cells == "")).all(axis=1).to_numpy()]
        return table.take(np.delete(np.arange(len(table)), empty)) if len(empty) else table
    if keys.count is None:
        return table
    column = table.require(keys.count, keys.places.get("count"))
    check_marks(table, [column], (), large=True)
    counts = numbers(table, column, ())
    table.refuse(column, ~np.isfinite(counts) | (counts < 0) | (counts != np.floor(counts)), "is not a count")
    if not 0 < counts.sum() <= _MOST_PERSONS:
        raise DataError(f"the counts must add up to between 1 and {_MOST_PERSONS:,}", table.source)
    return table.take(np.repeat(np.arange(len(table)), counts.astype(int)))


def _refuse_summaries(table: Table, keys: DataKeys) -> None:
    """Raise an error if the last rows are labelled Mean, SD or the like."""
    named = next((at for at, name in enumerate(table.header) if name), 0)
    person = table.find(keys.person) if keys.person else None
    for column in sorted({0, named, person or 0}):
        series = table.series(column)
        labels = [fold(as_text(cell)) for cell in series.iloc[-_FOOT:]]
        first = len(labels)
        for at in reversed(range(len(labels))):
            if _SUMMARY.fullmatch(labels[at]) or _ALSO_A_NAME.fullmatch(labels[at]):
                first = at
            elif labels[at]:
                break
        if not any(map(_SUMMARY.fullmatch, labels[first:])):
            continue
        row, cells = len(table) - len(labels) + first, table.text(column)
        if cells[row] not in cells[:row]:  # or else it is a label like any other, such as a group's
            footer = [cell for cell in cells[row:] if cell]
            setting = table.form.setting("skip_last", table.form.skip_last + len(footer))
            remedy = f"set {setting}" if table.origin in ("text", "sheet") else "remove it"
            rest = f", and likewise {listing(footer[1:])}" if footer[1:] else ""
            cause = f"the row '{footer[0]}' sums the others up, and is no person{rest}; {remedy}"
            raise DataError(cause, table.place(row, column))


def labels(table: Table, column: int, kind: str) -> tuple[np.ndarray, list[str]]:
    """A person or item column, which must have no gaps: each row's position among its names, and those."""
    table = table.spelled(column)
    rows, cells = table.distinct(column)
    names = [as_text(cell) for cell in cells]
    if any(name.startswith(("#", "=")) for name in names):
        refuse_spreadsheet_faults(table, column)
    blank = np.array([name in BLANKS for name in names])[rows] | table.declared_missing(column)
    cause = f"names no {kind}"
    if blank[0] and table.origin in ("text", "sheet"):
        cause += f"; if this row belongs to the header, set {table.form.setting('skip', table.form.skip + 1)}"
    table.refuse(column, blank, cause)
    # Cells that differ only in the spaces around them are one name.
    position: dict[str, int] = {}
    return np.array([position.setdefault(name, len(position)) for name in names[:-1]])[rows], list(position)


def id_column(table: Table, keys: DataKeys, covariates: Sequence[str] = ()) -> int | None:
    """The column that the key `person` names, or else a frame's index, if it can hold ids."""
    if keys.person is not None:
        return table.require(keys.person, keys.places.get("person"))
    if not table.has_index or keys.count or any(table.find(name) == 0 for name in covariates):
        return None
    # pd.concat leaves row numbers that repeat.
    is_row_numbers = not table.header[0] and table.is_numeric(0) and not table.series(0).is_unique
    return None if is_row_numbers else 0


def person_ids(table: Table, column: int | None) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the table's persons, and their ids. Without a column, rows are numbered."""
    if column is None:
        return np.arange(len(table)), [str(row + 1) for row in range(len(table))]
    return labels(table, column, "person")


def refuse_repeats(table: Table, column: int, entries: np.ndarray, of_item: np.ndarray | None = None) -> None:
    """Raise an error at the first row whose entry an earlier row has. `column` holds the persons' ids."""
    _, firsts, kinds = np.unique(entries, return_index=True, return_inverse=True)
    if len(firsts) < len(entries):
        row = int((firsts[kinds] != np.arange(len(entries))).argmax())
        item = "" if of_item is None else f" for item '{of_item[row]}'"
        earlier = table.row_place(int(firsts[kinds[row]]))
        cause = f"person '{table.text(column)[row]}' has two rows{item} (the first is {earlier})"
        raise DataError(cause, table.place(row, column))


def has_id_name(table: Table, column: int) -> bool:
    return bool(_ID_NAME.fullmatch(fold(table.header[column])))


def has_id_values(table: Table, column: int) -> bool:
    """Whether a column's cells never repeat, and are names or whole numbers."""
    cells = table.series(column).iloc[:_ENOUGH_TO_TELL].tolist()
    names = {as_text(cell) for cell in cells}
    is_measured = any(re.fullmatch(r"[-+]?\d*[.,]\d+|.*\d:\d\d.*", name) for name in names)
    return len(names) == len(cells) >= _FEWEST_TO_TELL and not is_measured
