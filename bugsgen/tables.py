"""Files and DataFrames as columns of cells that remember where they came from."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from bugsgen.errors import DataError, unknown
from bugsgen.files import read_text
from bugsgen.model.place import Place

if TYPE_CHECKING:
    from pandas import DataFrame

# What R, pandas, SPSS, SAS and Excel write for a missing value.
BLANKS = frozenset({"", ".", "NA", "N/A", "na", "n/a", "NaN", "nan", "<NA>", "#N/A", "#NULL!"})
_PANDAS_READERS: dict[str, tuple[str, dict[str, object]]] = {
    ".xlsx": ("read_excel", {"header": None, "dtype": object, "sheet_name": None, "keep_default_na": False}),
    ".parquet": ("read_parquet", {}),
    ".sav": ("read_spss", {"convert_categoricals": False}),
    ".dta": ("read_stata", {"convert_categoricals": False}),
}
_ENCODING_ADVICE = ' (Excel: CSV UTF-8), or set the data key encoding, as in encoding = "cp1252" or "utf-16"'
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[object]  # for each row, its line in the file or its label in the frame
    delimiter: str | None = None  # None for a frame

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            positions.setdefault(fold(name), []).append(position)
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
            raise DataError(f"{self.source}: {cause}", named_at)
        return position

    def place(self, row: int, column: int) -> str:
        line = f":{self.lines[row]}" if self.delimiter else f" row {self.lines[row]}"
        return f"{self.source}{line}, column '{self.header[column]}'"

    def take(self, rows: Sequence[int]) -> "Table":
        columns: list[Sequence[str]] = [[column[row] for row in rows] for column in self.columns]
        return Table(self.source, self.header, columns, [self.lines[row] for row in rows], self.delimiter)

    def with_decimal_points(self, column: int) -> Sequence[str]:
        """A column with decimal commas turned into points, unless they might separate thousands."""
        cells = self.columns[column]
        commas = [row for row, cell in enumerate(cells) if "," in cell]
        if not commas:
            return cells
        mixed = any("." in cell and cell != "." for cell in cells)
        if mixed or (self.delimiter != ";" and all(_THOUSANDS.fullmatch(cells[row]) for row in commas)):
            raise DataError(
                f"the comma in '{cells[commas[0]]}' could mark decimals or thousands; "
                "save the numbers with one decimal mark and no thousands separator",
                self.place(commas[0], column),
            )
        return [cell.replace(",", ".") for cell in cells]


def read_table(
    path: Path, named_at: Place | None = None, encoding: str | None = None, *, has_header: bool = True
) -> Table:
    if path.suffix.lower() in _PANDAS_READERS:
        return _read_binary(path, named_at, has_header)
    text = read_text(path, named_at, encoding, _ENCODING_ADVICE)
    filled = [line for line in text.split("\n") if line.strip()]
    if not filled:
        raise DataError("the file is empty", str(path))
    # A line from the middle is neither title nor footer; the added comma serves a single column.
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ","]
    delimiter = sniffer.sniff(re.sub(r'"[^"]*"|\'', "", filled[len(filled) // 2]) + ",", "\t;,").delimiter
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise DataError(f"not a CSV file: {error}", f"{path}:{reader.line_num}") from None
    return _tabulate(rows, str(path), delimiter, has_header)


def _read_binary(path: Path, named_at: Place | None, has_header: bool) -> Table:
    reader, options = _PANDAS_READERS[path.suffix.lower()]
    try:
        frame = getattr(import_module("pandas"), reader)(path, **options)
    except ImportError:
        cause = f'{path.suffix} files need the extra bugsgen[files]. In a clone run `pip install ".[files]"`'
        raise DataError(cause, named_at or str(path)) from None
    except Exception as error:  # each format's library has errors of its own
        raise DataError(f"cannot read '{path}': {error}", named_at) from None
    if reader != "read_excel":
        return frame_table(frame, str(path))
    sheets = {name: sheet for name, sheet in frame.items() if not sheet.empty}
    if len(sheets) != 1:
        cause = f"this workbook has {len(sheets)} sheets with data; save the one to read as a file of its own"
        raise DataError(cause, str(path))
    rows = zip(*frame_table(sheets.popitem()[1], str(path)).columns, strict=True)
    return _tabulate([(line, list(row)) for line, row in enumerate(rows, 1)], str(path), "\t", has_header)


def _tabulate(rows: list[tuple[int, list[str]]], source: str, delimiter: str, has_header: bool) -> Table:
    while rows and not any(rows[-1][1]):
        rows.pop()
    if not rows:
        raise DataError("the file is empty", source)
    width = max(len(cells) for _, cells in rows)
    if has_header:
        # Titles above the header fill one cell of a wider table.
        first = next((at for at, (_, cells) in enumerate(rows[:10]) if any(cells[1:])), 0)
        header, rows = rows[first][1], rows[first + 1 :]
    else:
        header = [str(position + 1) for position in range(width)]
    # In a single column an empty line is a missing value; elsewhere it is nothing.
    rows = [(line, cells or [""]) for line, cells in rows if width == 1 or cells not in ([], [""])]
    if not rows:
        raise DataError("the file has a header and no rows", source)
    if all(len(cells) == len(header) + 1 for _, cells in rows) and any(cells[-1] for _, cells in rows):
        header = ["", *header]  # R's write.table leaves its row names without a heading
    for line, cells in rows:
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise DataError(f"this row has {len(cells)} cells, the header {len(header)}", f"{source}:{line}")
    columns = list(zip(*(cells for _, cells in rows), strict=False))
    used = [at for at, name in enumerate(header) if name or any(columns[at])]
    lines = [line for line, _ in rows]
    return Table(source, [header[at] for at in used], [columns[at] for at in used], lines, delimiter)


def frame_table(frame: "DataFrame", source: str) -> Table:
    """A frame as a table. A named index counts as a column."""
    labels = list(frame.index)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    if frame.empty:
        raise DataError("the table is empty", source)
    columns: list[Sequence[str]] = [
        ["" if gap else as_text(cell) for cell, gap in zip(column.tolist(), column.isna(), strict=True)]
        for _, column in frame.items()
    ]
    return Table(source, [as_text(name) for name in frame.columns], columns, labels)


def as_text(cell: object) -> str:
    """A value as a file would spell it: pandas turns 7 into 7.0 when its column has a gap."""
    if isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    return str(cell).strip()


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[-+][\d.]+", text)
    return "'" + text if is_formula else text
