"""The table that every kind of file becomes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bugsgen.errors import DataError, unknown
from bugsgen.model.keys import Form
from bugsgen.model.place import Place
from bugsgen.tables.spelling import as_text, fold

if TYPE_CHECKING:
    from pandas import DataFrame, Series

ROW_NAMES = "row_names"  # what a model calls a first column that has no heading
MOST_TITLE_ROWS = 10


@dataclass(frozen=True)
class Table:
    """A table is named columns of cells, as their library parsed them. Rows and columns go by position."""

    source: str
    header: list[str]
    frame: DataFrame  # its rows and columns are labelled by their positions when they were read
    locate: Callable[[int], str]  # from a row's label to its place, as ":12" or " row p7"
    origin: Literal["text", "sheet", "frame", "array"]
    form: Form = field(default_factory=Form)  # of delimited text, with the separator that was found
    reread: Callable[[list[int]], DataFrame] | None = None  # columns of a text file, as they are spelled
    has_index: bool = False  # whether the first column was a frame's index
    declared: Mapping[int, np.ndarray] = field(default_factory=dict)  # the cells that the file calls missing
    skipped: tuple[str, ...] = ()  # how each row begins that the keys skip and skip_last left out

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            positions.setdefault(fold(name), []).append(position)
        if not self.header[0]:
            positions.setdefault(ROW_NAMES, [0])
        return positions

    def find(self, name: str) -> int | None:
        """A column's position. Letter case counts only where two columns differ in nothing else."""
        matches = self._positions.get(fold(name), [])
        matches = [position for position in matches if self.header[position] == name] or matches
        if len(matches) > 1:
            raise DataError(f"{len(matches)} columns are named '{name}'", self.source)
        return matches[0] if matches else None

    def require(self, name: str, named_at: Place | None, advice: str = "") -> int:
        position = self.find(name)
        if position is None:
            cause = unknown("column", name, filter(None, self.header)) + advice
            if self.origin == "text" and (len(self.header) == 1 or self.form.separator == " "):
                cause += ". If the file was split wrongly, state its separator, or for fixed width its widths"
            raise DataError(f"{self.source}: {cause}", named_at)
        return position

    def item_column(self, key: str | None) -> int | None:
        """The column that the data key `item` names, or else the one called item."""
        found = (self.find(name) for name in (key, "item") if name)
        return next((position for position in found if position is not None), None)

    def row_place(self, row: int) -> str:
        return self.source + self.locate(int(self.frame.index[row]))

    def place(self, row: int, column: int) -> str:
        return f"{self.row_place(row)}, column '{self.header[column]}'"

    def refuse(self, column: int, wrong: np.ndarray, cause: str) -> None:
        """Raise an error at the first wrong cell of a column, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            raise DataError(f"'{self.text(column)[row]}' {cause}", self.place(row, column))

    def take(self, rows: Sequence[int] | np.ndarray) -> Table:
        return replace(self, frame=self.frame.take(rows))

    def series(self, column: int) -> Series:
        return self.frame.iloc[:, column]

    def is_numeric(self, column: int) -> bool:
        return self.series(column).dtype.kind in "iufb"

    def declared_missing(self, column: int) -> np.ndarray:
        """Which cells hold a code that an SPSS, Stata or SAS file itself calls missing."""
        cells = self.declared.get(self.frame.columns[column])
        return np.zeros(len(self), bool) if cells is None else cells[self.frame.index]

    def distinct(self, column: int) -> tuple[np.ndarray, list[Any]]:
        """A column's different values, last of all "" for a gap, and for each row the position of its own."""
        try:
            codes, values = self.series(column).factorize()
        except TypeError:  # a frame's cells may be lists
            codes, values = self.series(column).astype(str).factorize()
        return codes, [*values.tolist(), ""]

    def spelled(self, *columns: int) -> Table:
        """The table with these columns as a text file spells them, where 007 is not 7 and NA is not a gap."""
        parsed = [self.frame.columns[column] for column in columns if self.is_numeric(column)]
        if self.reread is None or not parsed:
            return self
        frame, text = self.frame.copy(deep=False), self.reread(parsed)
        for label in parsed:
            frame[label] = text[label]
        return replace(self, frame=frame)

    def text(self, column: int) -> np.ndarray:
        """A column's cells as an array of str."""
        codes, values = self.spelled(column).distinct(column)
        return np.array([as_text(value) for value in values], object)[codes]

    @cached_property
    def columns(self) -> list[Sequence[str]]:
        """Every cell as text, for a small table."""
        everything = range(len(self.header))
        spelled = self.spelled(*everything)
        return [spelled.text(column).tolist() for column in everything]

    def with_decimal_points(self, column: int) -> Sequence[str]:
        """A column of a small table whose numbers are too small for a comma to mark thousands."""
        return [cell.replace(",", ".") for cell in self.columns[column]]


def header_row(rows: Sequence[Sequence[Any]]) -> int:
    """Which of a file's first rows is the header. Titles above it fill few of a wider table's cells."""
    top = [[cell != "" for cell in row] for row in rows[:MOST_TITLE_ROWS]]
    fullest = max(map(sum, top))
    headers = (at for at, filled in enumerate(top) if any(filled[1:]) and 2 * sum(filled) >= fullest)
    return next(headers, next((at for at, filled in enumerate(top) if any(filled)), 0))


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [str(position + 1) for position in range(width)]


def without_empty_columns(table: Table) -> Table:
    """The table less the columns with neither name nor cells, which spreadsheets leave around it."""
    if not len(table):
        raise DataError("the file has a header and no rows", table.source)
    used = [at for at, name in enumerate(table.header) if name or any(map(as_text, table.distinct(at)[1]))]
    if not used:
        raise DataError("the file is empty", table.source)
    if len(used) == len(table.header):
        return table
    return replace(table, header=[table.header[at] for at in used], frame=table.frame.iloc[:, used])


def grid_table(rows: list[list[Any]], source: str, form: Form) -> Table:
    """The rows of a sheet or of a fixed-width file, with "" for an empty cell, as a table."""
    import pandas as pd

    filled = [at for at, row in enumerate(rows) if any(cell != "" for cell in row)]
    if not filled:
        raise DataError("the file is empty", source)
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    top = filled[header_row([rows[at] for at in filled[:MOST_TITLE_ROWS]])] if form.has_header else -1
    header = [as_text(cell) for cell in rows[top]] if form.has_header else numbered(width)
    below = [at for at in filled if at > top]
    kept = below[form.skip : max(len(below) - form.skip_last, 0)]
    first = below[: form.skip][-1] + 1 if form.skip and below else top + 1
    frame = pd.DataFrame(rows[first : kept[-1] + 1] if kept else [], columns=range(width), dtype=object)
    skipped = tuple(as_text(rows[at][0]) for at in sorted(set(below) - set(kept)))
    return without_empty_columns(
        Table(source, header, frame, lambda row: f":{first + row + 1}", "sheet", form, skipped=skipped)
    )


def frame_table(data: DataFrame | np.ndarray, source: str) -> Table:
    """A frame or an array as a table. An index other than the default one becomes its first column."""
    import pandas as pd

    if isinstance(data, np.ndarray) and data.ndim not in (1, 2):
        raise DataError(f"an array has a row for each person, and this has {data.ndim} dimensions", source)
    frame = pd.DataFrame(data)
    if frame.empty:
        raise DataError("the table is empty", source)
    is_nameless = isinstance(data, np.ndarray) and not data.dtype.names
    header = numbered(frame.shape[1]) if is_nameless else [as_text(name) for name in frame.columns]
    index, has_index = frame.index, False
    if index.names != [None] or not index.equals(pd.RangeIndex(len(frame))):
        levels = ["" if name is None or as_text(name) in header else as_text(name) for name in index.names]
        header, has_index = levels + header, len(levels) == 1
        labels = index.set_names([None] * index.nlevels).to_frame(index=False)
        frame = pd.concat([labels, frame.reset_index(drop=True)], axis=1)
    frame = frame.set_axis(range(len(header)), axis=1)
    origin: Any = "array" if is_nameless else "frame"
    return Table(source, header, frame, lambda row: f" row {index[row]}", origin, has_index=has_index)
