"""Cells into numbers: decimal and thousands marks, missing codes and durations."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bugsgen.errors import DataError
from bugsgen.model.keys import Form
from bugsgen.tables import BLANKS, Table, as_text, to_number

_MARKED_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[.,'\s]\d{3})+(?:[.,]\d+)?")
_CLOCK = re.compile(r"(\d+ days?,? )?\d+:\d+:[0-5]\d(\.\d+)?")
_SPREADSHEET_FAULT = re.compile(
    r"#(VALUE!|REF!|DIV/0!|NAME\?|NUM!|SPILL!|CALC!|#+)|=[\w$(].*[-+*/(].*|=\$?[A-Z]+\$?\d+"
)


def with_point(cell: Any, form: Form) -> str:
    """A cell as Python spells a number, with a decimal point and no thousands mark, if it is one."""
    text = as_text(cell)
    if not isinstance(cell, str):
        return text
    if form.thousands:
        mark = r"\s" if form.thousands == " " else re.escape(form.thousands)
        if re.match(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+(?!\d|{mark})", text):
            text = re.sub(mark, "", text)
    if form.stated_decimal and {".": ",", ",": "."}[form.stated_decimal] in text:
        return "no number"
    return text.replace(",", ".")


def missing_test(codes: Sequence[str], form: Form) -> Callable[[Any], bool]:
    """Whether a cell is blank or a listed code."""
    return code_test([*BLANKS, *codes], form)


def code_test(codes: Sequence[str], form: Form) -> Callable[[Any], bool]:
    """Whether a cell is a listed code; the code 9 also matches 9.0."""
    spellings, values = set(codes), code_values(codes)
    return lambda cell: (
        as_text(cell) in spellings or (bool(values) and to_number(with_point(cell, form)) in values)
    )


def code_values(codes: Sequence[str]) -> list[float]:
    return [value for code in codes if math.isfinite(value := to_number(code.replace(",", ".")))]


def numbers(table: Table, column: int, missing: Sequence[str]) -> np.ndarray:
    """A column's numbers, with NaN where a cell is missing and infinity where it is no number."""
    if table.is_numeric(column):
        values = table.series(column).to_numpy(float, na_value=np.nan, copy=True)
        values[np.isnan(values)] = np.nan  # R's NA is a NaN of which NumPy would warn
    else:
        rows, cells = table.distinct(column)
        spellings = BLANKS | set(missing)
        parsed = [
            math.nan if as_text(cell) in spellings else to_number(with_point(cell, table.form))
            for cell in cells
        ]
        values = np.array(parsed)[rows]
    for code in code_values(missing):
        values[values == code] = np.nan
    return values


def durations(table: Table, column: int, unit: str) -> np.ndarray:
    """The seconds of each cell that is a duration, and else NaN. The last field of 1:18 is in `unit`."""
    import pandas as pd

    rows, cells = table.distinct(column)
    whole = {"seconds": "0:{}", "minutes": "{}:00"}.get(unit, "{}")
    clocks = []
    for cell in cells:
        text = re.sub(r",(?=\d)", ".", as_text(cell))
        if text.count(":") == 1:
            text = whole.format(text)
        clocks.append(text if _CLOCK.fullmatch(text) else None)
    return pd.to_timedelta(clocks, errors="coerce").total_seconds().to_numpy()[rows]


def check_marks(table: Table, columns: Sequence[int], missing: Sequence[str], *, large: bool) -> None:
    """Refuse columns in which a point or comma could mark thousands as well as decimals, as in 1.574.

    One cell of another shape, such as 0.574 or 15.7, settles it for all. `large` says that values over
    1,000 are as likely as small ones; otherwise it takes whole numbers in the column to raise the doubt.
    """
    form = table.form
    if form.stated_decimal:
        return
    is_missing = missing_test(missing, form)
    settled = {"."} if form.separator == "," else set()
    examples: dict[str, tuple[int, str]] = {}  # of each mark: a column, and a cell in it
    for column in columns:
        if table.is_numeric(column):
            if table.origin != "text" or form.usual_decimal in settled:
                continue
            values = numbers(table, column, ())
            if len(columns) > 1 and not (values > np.floor(values)).any():
                continue  # whole numbers say nothing, and spelling them would take time
        cells = [cell.strip() for cell in table.spelled(column).distinct(column)[1] if isinstance(cell, str)]
        cells = [cell for cell in cells if _MARKED_NUMBER.fullmatch(cell) and not is_missing(cell)]
        has_whole = any(cell.isdigit() and cell != "0" for cell in cells)
        for mark in ".,":
            if marked := [cell for cell in cells if mark in cell]:
                examples.setdefault(mark, (column, marked[0]))
                is_odd = large or has_whole or (mark == "," and form.separator != ";")
                if not (is_odd and all(_GROUPS.fullmatch(cell) for cell in marked)):
                    settled.add(mark)
    # Of two marks, the likelier thousands mark is named.
    for mark, (column, cell) in sorted(examples.items(), key=lambda pair: pair[0] in settled):
        if mark not in settled or len(examples) == 2:
            name = "point" if mark == "." else "comma"
            cause = (
                f"the {name} in '{cell}' could mark decimals or thousands; "
                f'set the data key decimal = "{mark}" or thousands = "{mark}"'
            )
            if len(examples) == 2:
                cause = (
                    f"the numbers have both points and commas; if the {name} in '{cell}' marks thousands, "
                    f'set the data key thousands = "{mark}", or else save them with one decimal mark'
                )
            raise DataError(cause, table.place(table.text(column).tolist().index(cell), column))


def refuse_spreadsheet_faults(table: Table, column: int) -> None:
    """Raise an error at a cell such as #VALUE!, or at a formula whose value was never calculated."""
    if not table.is_numeric(column):
        rows, cells = table.distinct(column)
        faulty = np.array(
            [isinstance(cell, str) and bool(_SPREADSHEET_FAULT.fullmatch(cell)) for cell in cells]
        )
        cause = "is a spreadsheet's error or uncalculated formula; mend it there, and save the file again"
        table.refuse(column, faulty[rows], cause)


def advice_on_marks(cell: str) -> str:
    """What to say of a cell that is no number only by its marks, or "" if it is none for another reason."""
    if _GROUPS.fullmatch(cell) or re.fullmatch(r"[-+]?\d*[.,]\d+", cell):
        return "the data keys decimal and thousands say what its marks mean"
    return ""
