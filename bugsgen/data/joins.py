"""Where two tables meet, labels that contradict the join stop it."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import product, takewhile

import numpy as np

from bugsgen.data.persons import has_id_name, has_id_values
from bugsgen.errors import DataError, listing
from bugsgen.model.place import Place
from bugsgen.tables import Table, as_text, fold
from bugsgen.tables.table import ROW_NAMES

_FEW_IDS, _FEW_OF_IDS = 2, 0.05  # that each of two files may have and the other lack


def check_row_by_row(first: Table, second: Table, used: Sequence[Collection[int]]) -> None:
    """Refuse to join two tables by position if their lengths or their labels say otherwise.

    `used` holds each table's columns of responses or times, which are no labels.
    """
    if len(first) != len(second):
        raise DataError(
            f"{first.source} has {len(first)} rows and {second.source} has {len(second)}, so they cannot be "
            "joined row by row; name an id column with the data key person"
        )
    ours, theirs = (
        [at for at in range(len(table.header)) if at not in taken]
        for table, taken in zip((first, second), used, strict=True)
    )
    by_name = {fold(second.header[at]): at for at in theirs if second.header[at]}
    ids_agree = False
    for one in ours:
        if (other := by_name.get(fold(first.header[one]))) is not None:
            are_ids = _holds_ids(first, one) and _holds_ids(second, other)
            _compare(first, one, second, other, must_agree=are_ids)
            ids_agree |= are_ids
    if ids_agree:
        return
    ours, theirs = (
        [at for at in ours if _holds_ids(first, at)],
        [at for at in theirs if _holds_ids(second, at)],
    )
    for one, other in product(ours, theirs):
        unnamed = not first.header[one], not second.header[other]
        numbered = unnamed[0] and _counts_rows(first, one), unnamed[1] and _counts_rows(second, other)
        if all(unnamed) or not any(numbered):  # row numbers say nothing of another file's ids
            are_indexes = one == other == 0 and first.has_index and second.has_index
            _compare(
                first, one, second, other, must_agree=(all(unnamed) or are_indexes) and not any(numbered)
            )
    for table, other_table in ((first, second), (second, first)):
        _check_default_index(table, other_table)


def _holds_ids(table: Table, column: int) -> bool:
    is_row_names = column == 0 and (table.has_index or not table.header[0])
    return is_row_names or has_id_name(table, column) or has_id_values(table, column)


def _cells(table: Table, column: int) -> np.ndarray:
    """Labels as parsed, so that one file's 007 agrees with a spreadsheet's 7 in the same row."""
    rows, cells = table.distinct(column)
    return np.array([fold(as_text(cell)).lstrip("0") for cell in cells], object)[rows]


def _counts_rows(table: Table, column: int) -> bool:
    cells = _cells(table, column).tolist()
    return any(cells == [str(row + start).lstrip("0") for row in range(len(table))] for start in (0, 1))


def _compare(first: Table, one: int, second: Table, other: int, *, must_agree: bool) -> None:
    """Any two columns contradict a join if they hold the same labels in another order."""
    ours, theirs = _cells(first, one), _cells(second, other)
    differ = ours != theirs
    if differ.any() and (must_agree or sorted(ours) == sorted(theirs)):
        row = int(differ.argmax())
        names = first.header[one] or ROW_NAMES, second.header[other] or ROW_NAMES
        remedy = f'set the data key person = "{names[0]}"'
        if fold(names[0]) != fold(names[1]):
            remedy = "give these two columns one name, and set the data key person to it"
        raise DataError(
            f"'{second.text(other)[row]}' stands beside '{first.text(one)[row]}' of {first.source}, "
            f"so the two cannot be joined row by row; to join them by id, {remedy}",
            second.place(row, other),
        )


def _check_default_index(table: Table, other: Table) -> None:
    """A frame that was sorted keeps its row numbers, which then contradict those of one that was not."""
    if table.has_index and not table.header[0] and table.is_numeric(0) and other.origin == "frame":
        index = table.series(0).to_numpy()
        is_shuffled = (np.diff(index) < 0).any() and np.array_equal(np.sort(index), np.arange(len(index)))
        if is_shuffled and not other.has_index:
            raise DataError(
                f"its index is in another order than that of {other.source}, so the two cannot be joined row "
                "by row; give both an id column and set the data key person, or reset the index",
                table.source,
            )


def check_ids(first: Table, ours: Sequence[str], second: Table, theirs: Sequence[str]) -> list[str]:
    """Refuse two files whose ids were meant to match and do not. Returns a warning for those left over."""
    known, offered = set(ours), set(theirs)
    only_ours = [name for name in ours if name not in offered]
    only_theirs = [name for name in theirs if name not in known]
    respelled = {bare(name): name for name in only_ours}
    if twins := [name for name in only_theirs if bare(name) in respelled]:
        cause = f"ids such as {listing(twins, 3)} are not in {first.source} in that spelling"
        raise DataError(f"{cause}, where the first is {respelled[bare(twins[0])]}", second.source)
    # Persons may be absent from one file; many on both sides are the same persons under other ids.
    few = max(_FEW_IDS, _FEW_OF_IDS * min(len(ours), len(theirs)))
    if len(only_theirs) == len(theirs) or min(len(only_ours), len(only_theirs)) > few:
        raise DataError(
            f"{len(only_theirs):,} of its ids ({listing(only_theirs, 3)}) are not in {first.source}, which "
            f"has {len(only_ours):,} others ({listing(only_ours, 3)}); a person needs the same id in both",
            second.source,
        )
    return [
        f"{len(names):,} of the ids in {table.source} are not in {other.source} ({listing(names, 3)}); "
        "their cells there count as missing"
        for names, table, other in ((only_ours, first, second), (only_theirs, second, first))
        if names
    ]


def bare(name: str) -> str:
    """An id less what programs and people change in it: case, punctuation, leading zeros and a last .0."""
    return re.sub(r"\W|_", "", re.sub(r"(?<!\d)0+(?=\d)|\.0+$", "", fold(name)))


def check_in_order(responses: Sequence[str], times: Sequence[str], place: Place | str | None) -> None:
    """Refuse to pair columns by position if their names pair them another way."""
    readings: list[Callable[[Sequence[str]], list[object]]] = [_folded, _stems, _numbers]
    for reading in readings:
        ours, theirs = reading(responses), reading(times)
        position = {name: at for at, name in enumerate(ours)}
        # A whole name counts by itself; part of one only if all the columns can be paired by it.
        if len(position) == len(ours) and (reading is _folded or set(ours) == set(theirs)):
            for at, name in enumerate(theirs):
                if position.get(name, at) != at:
                    raise DataError(
                        f"by position, '{responses[at]}' would get the time column '{times[at]}', which is "
                        f"named like '{responses[position[name]]}'; give time a pattern such as "
                        '"{item}", or name the column of each item',
                        place,
                    )


def _folded(names: Sequence[str]) -> list[object]:
    return [fold(name) for name in names]


def _stems(names: Sequence[str]) -> list[object]:
    """Names less the beginning and the ending that all of them share."""
    folded = [fold(name) for name in names]
    start, end = _shared_length(folded), _shared_length([name[::-1] for name in folded])
    return [name[start : len(name) - end] for name in folded]


def _shared_length(names: list[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _numbers(names: Sequence[str]) -> list[object]:
    return [tuple(map(int, re.findall(r"\d{1,18}", name))) for name in names]
