"""Delimited and fixed-width text. pandas parses it; rows are walked only where they are irregular."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from statistics import mode
from typing import TYPE_CHECKING, Any

from bugsgen.errors import DataError
from bugsgen.model.keys import Form
from bugsgen.tables.spelling import BLANKS, as_text, to_number
from bugsgen.tables.table import (
    MOST_TITLE_ROWS,
    Table,
    grid_table,
    header_row,
    numbered,
    without_empty_columns,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_SEPARATORS = ["\t", ";", ",", " ", "|"]  # a line that holds several is taken to use the first
_SNIFFED_LINES = 40
_MOST_FOOTER_ROWS = 3
_QUOTED = re.compile(rb'"[^"]*"')

type Record = tuple[int, list[str]]  # the line on which a row ends, and its cells


def read_fixed_width(content: bytes, source: str, form: Form) -> Table:
    import pandas as pd

    for number, line in enumerate(content.decode().split("\n"), 1):
        if len(line.rstrip()) > sum(form.widths):
            cause = (
                f"this line has {len(line.rstrip())} characters, and the widths add up to {sum(form.widths)}"
            )
            raise DataError(cause, f"{source}:{number}")
    frame = pd.read_fwf(
        io.BytesIO(content),
        widths=form.widths,
        header=None,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
    )
    return grid_table(frame.to_numpy().tolist(), source, form)


def read_delimited(content: bytes, source: str, form: Form) -> Table:
    form = replace(form, separator=form.separator or _sniff(content))
    content, footer = _without_footer(content, form)
    filled = (record for record in _Rows(content, 0, source, form).records() if any(record[1]))
    top = list(islice(filled, MOST_TITLE_ROWS + form.skip))
    if not top:
        raise DataError("the file is empty", source)
    if form.has_header:
        at = header_row([cells for _, cells in top])
        if at and len(top[at - 1][1]) + 1 == len(top[at][1]) == 2 and math.isfinite(to_number(top[at][1][1])):
            at -= 1  # no title, but the header of one column beside R's row names
        header, above = top[at][1], top[at : at + 1 + form.skip]
    else:
        header, above = numbered(max(len(cells) for _, cells in top)), top[: form.skip]
    lines_above, stream = above[-1][0] if above else 0, io.BytesIO(content)
    rows = _Rows(content[sum(map(len, islice(stream, lines_above))) :], lines_above, source, form)
    if not rows.body.strip():
        raise DataError("the file has a header and no rows", source)
    width, blank_rows = rows.measure(len(header))
    header = [""] * (width - len(header)) + header  # R's write.table leaves its row names without a heading
    skipped = (*(cells[0] for _, cells in above[int(form.has_header) :]), *footer)
    frame = rows.parse(width).drop(blank_rows) if blank_rows else rows.parse(width)
    return without_empty_columns(
        Table(source, header, frame, rows.locate, "text", form, rows.text, skipped=skipped)
    )


def _sniff(content: bytes) -> str:
    """The separator of most of the first lines, so that neither a title nor one odd cell decides."""
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    sample = _QUOTED.sub(b"x", b"".join(islice(io.BytesIO(content), _SNIFFED_LINES))).decode()
    # The added bar serves a single column.
    lines = [re.sub("['\"]", "", line).strip(" ") + "|" for line in sample.split("\n") if line.strip()]
    return mode(sniffer.sniff(line, "".join(_SEPARATORS)).delimiter for line in lines or ["|"])


def _without_footer(content: bytes, form: Form) -> tuple[bytes, list[str]]:
    """The text less its last empty rows and those of `skip_last`, and how each of the latter begins."""
    separator, end = str(form.separator).encode(), len(content)
    footer: list[str] = []
    while end > 0:
        start = content.rfind(b"\n", 0, end) + 1
        if line := content[start:end].strip(b' \t"' + separator):
            if len(footer) == form.skip_last:
                break
            footer.insert(0, line.split(separator)[0].strip(b'"').decode())
        end = max(start - 1, 0)
    return content[:end], footer


class _Rows:
    """This keeps the text of a file's rows, so that a column can be spelled or a line be found later."""

    def __init__(self, body: bytes, lines_above: int, source: str, form: Form) -> None:
        self.body, self.lines_above, self.source, self.form = body, lines_above, source, form
        self.separator = str(form.separator)
        self.width = 0

    def records(self) -> Iterator[Record]:
        for line, cells in self._raw_records():
            yield line, [as_text(cell) for cell in cells]

    def _raw_records(self) -> Iterator[Record]:
        lines = io.TextIOWrapper(io.BytesIO(self.body), encoding="utf-8", newline="\n")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        try:
            for cells in reader:
                ends_in_spaces = self.separator == " " and cells[-1:] == [""]
                yield self.lines_above + reader.line_num, cells[:-1] if ends_in_spaces else cells
        except csv.Error as error:
            place = f"{self.source}:{self.lines_above + reader.line_num}"
            raise DataError(f"not a CSV file: {error}", place) from None

    def locate(self, row: int) -> str:
        return f":{next(islice(self._raw_records(), row, None))[0]}"

    def measure(self, named: int) -> tuple[int, list[int]]:
        """The number of columns, and the blank lines' rows. pandas would fill a short row with gaps."""
        separator = self.separator.encode()
        counts = {line.count(separator) for line in io.BytesIO(_QUOTED.sub(b"", self.body))}
        if counts == {named - 1} and self.separator != " ":  # spaces may come several at a time
            return named, []
        blank_rows, lengths, misfit = [], set(), None
        for row, (line, cells) in enumerate(self._raw_records()):
            if len(cells) <= 1 and not "".join(cells).strip():
                if named > 1:  # in a single column an empty line is a missing value
                    blank_rows.append(row)
                continue
            lengths.add(len(cells))
            if not misfit and (len(cells) < named or "".join(cells[named:]).strip()):
                misfit = line, len(cells)
        if not misfit:
            return named, blank_rows
        if lengths == {named + 1}:
            return named + 1, blank_rows
        cause = f"this row has {misfit[1]} cells, the header {named}"
        if self.separator == " ":
            cause += "; if the file is of fixed width, set the data key widths"
        rest = sum(line >= misfit[0] and any(cells) for line, cells in self._raw_records())
        if rest <= _MOST_FOOTER_ROWS:
            setting = self.form.setting("skip_last", self.form.skip_last + rest)
            cause += f"; if a footer starts here, set {setting}"
        raise DataError(cause, f"{self.source}:{misfit[0]}")

    def parse(self, width: int) -> DataFrame:
        """Each column as numbers if all of it is, and else as text."""
        self.width = width
        frame = self._read(list(range(width)), na_values=list(BLANKS), decimal=self.form.usual_decimal)
        # pandas turns TRUE into a truth value, and in a long column the early 007 into 7.
        if textual := [label for label, kind in frame.dtypes.items() if kind.kind not in "iuf"]:
            for label, cells in self.text(textual).items():
                frame[label] = cells
        return frame

    def text(self, columns: list[int]) -> DataFrame:
        return self._read(columns, dtype=object, na_filter=False)

    def _read(self, columns: list[int], **options: Any) -> DataFrame:
        import pandas as pd

        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    io.BytesIO(self.body),
                    sep=self.separator,
                    header=None,
                    names=range(self.width),
                    usecols=columns,
                    index_col=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    **options,
                )
        except pd.errors.ParserError:
            line = self.lines_above + self.body.count(b"\n", 0, self.body.rfind(b'"')) + 1
            raise DataError("not a CSV file: a quote is never closed", f"{self.source}:{line}") from None
