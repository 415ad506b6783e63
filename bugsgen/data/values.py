"""Columns of a table into responses or log seconds, with NaN where a cell is missing."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from bugsgen.data.behaviour import NOT_REACHED, OMITTED
from bugsgen.data.numbers import (
    advice_on_marks,
    check_marks,
    code_test,
    code_values,
    durations,
    missing_test,
    numbers,
    refuse_spreadsheet_faults,
    with_point,
)
from bugsgen.errors import DataError, listing
from bugsgen.model.block import Block
from bugsgen.model.family import OMISSION, TIME, Role
from bugsgen.model.keys import TIME_UNITS, DataKeys
from bugsgen.tables import BLANKS, Table, as_text, to_number

_MOST_ODD_ROWS = 5  # below the header, or at the foot


class ColumnReader:
    """This reads one side's columns, and counts the cells that become missing though no key lists them."""

    def __init__(self, role: Role, keys: DataKeys) -> None:
        self.role, self.keys = role, keys
        self.kind = "time" if role == TIME else "response"
        self.missing: tuple[str, ...] = getattr(keys, f"missing_{self.kind}")
        if role != TIME:
            self.missing += keys.omitted + keys.not_reached
        self.advice = f"if it marks a missing {self.kind}, list it under missing_{self.kind}"
        self.zero_times = 0
        self.declared: Counter[str] = Counter()  # by the code that the file itself calls missing

    def prepared(self, table: Table, columns: Sequence[int]) -> Table:
        """The table, ready for these columns to be read one by one."""
        if self.role == TIME:
            check_marks(table, columns, self.missing, large=self.keys.time_unit == "ms")
            return table
        # Parsed numbers have lost what tells 01 from 1, and NA from an empty cell.
        labels = [*(self.keys.scores or ()), *self.keys.omitted, *self.keys.not_reached]
        values = code_values(labels)
        return table.spelled(*columns) if len(set(values)) < len(values) or BLANKS & set(labels) else table

    def read(self, table: Table, column: int, block: Block) -> np.ndarray:
        if self.role == TIME:
            return self._log_seconds(table, column)
        if self.role == OMISSION:
            return self._marks(table, column)
        if self.keys.scores is None:
            values = self._without_declared(table, column, numbers(table, column, self.missing))
            cause = f"is not a number; give labels their `scores`, or, {self.advice}"
        else:
            values = self._scored(table, column)
            cause = f"is not among the `scores` ({listing(self.keys.scores)}); {self.advice}"
        self._refuse_text(table, column, np.isinf(values), cause)
        # A column has few different responses, so only those are judged.
        codes = np.unique(values[~np.isnan(values)])
        wrong, support = block.unsupported(codes)
        if wrong.any():
            cells = np.isin(values, codes[wrong])
            _refuse_footer(table, column, cells & (values % 1 > 0), f"is not {support}")
            table.refuse(column, cells, f"is not {support}; {self._recoding(codes, block) or self.advice}")
        return values

    def _marks(self, table: Table, column: int) -> np.ndarray:
        """Which responses are omitted or not reached, with NaN for all others."""
        (rows, cells), keys = table.distinct(column), self.keys
        marks = np.full(len(cells), np.nan)
        for mark, codes in ((OMITTED, keys.omitted), (NOT_REACHED, keys.not_reached)):
            is_listed = code_test(codes, table.form)
            marks[[is_listed(cell) for cell in cells]] = mark
        return marks[rows]

    def _recoding(self, codes: np.ndarray, block: Block) -> str:
        """Advice for codes such as 1 and 2, where listing 2 as missing would drop every right answer."""
        is_binary = block.unsupported(np.array([0, 1, 2]))[0].tolist() == [False, False, True]
        if is_binary and self.keys.scores is None and 2 in codes and 0 not in codes:
            return "if 1 is wrong and 2 is right, set scores = {1: 0, 2: 1}"
        return ""

    def _scored(self, table: Table, column: int) -> np.ndarray:
        scores = self.keys.scores or {}
        by_value = {to_number(label): score for label, score in scores.items() if code_values([label])}
        is_missing = missing_test(self.missing, table.form)

        def score(cell: object) -> float:
            if as_text(cell) in scores:
                return scores[as_text(cell)]
            if is_missing(cell):
                return math.nan
            value = to_number(with_point(cell, table.form))
            return by_value.get(value, math.inf) if math.isfinite(value) else math.inf

        rows, cells = table.distinct(column)
        values = np.array([score(cell) for cell in cells], float)[rows]
        return self._without_declared(table, column, values, among=np.isinf(values))

    def _without_declared(
        self, table: Table, column: int, values: np.ndarray, among: np.ndarray | bool = True
    ) -> np.ndarray:
        """The values less those that the file itself calls missing."""
        declared = table.declared_missing(column) & among
        if not declared.any():
            return values
        self.declared.update(table.text(column)[declared & ~np.isnan(values)])
        return np.where(declared, np.nan, values)

    def _log_seconds(self, table: Table, column: int) -> np.ndarray:
        unit = self.keys.time_unit
        if unit is None:
            raise DataError(
                f"the times have no stated unit; set the data key time_unit to one of {listing(TIME_UNITS)}",
                self.keys.places.get("file", table.source),
            )
        logged, offset = TIME_UNITS[unit]
        values = numbers(table, column, self.missing)
        if not logged and np.isinf(values).any():
            seconds = durations(table, column, unit)
            values = np.where(np.isinf(values) & ~np.isnan(seconds), seconds / math.exp(offset), values)
            values[np.isin(seconds, code_values(self.missing))] = np.nan
        values = self._without_declared(table, column, values)
        self._refuse_text(table, column, np.isinf(values), f"is not a number or a duration; {self.advice}")
        if logged:
            # e^20 seconds are 15 years: such a value is a raw time or a code.
            table.refuse(column, abs(values) > 20, f"cannot be in {unit}; check time_unit, or, {self.advice}")
            return values + offset
        table.refuse(column, values < 0, f"is a negative time; check time_unit, or, {self.advice}")
        zero = values == 0
        self.zero_times += int(zero.sum())
        values[zero] = np.nan
        return np.log(values, out=values) + offset

    def _refuse_text(self, table: Table, column: int, wrong: np.ndarray, cause: str) -> None:
        """Raise an error at the first cell that cannot be read, with the likeliest cause."""
        if not wrong.any():
            return
        refuse_spreadsheet_faults(table, column)
        _refuse_headings(table, column, wrong, self.keys.scores or ())
        if advice := advice_on_marks(table.text(column)[wrong.argmax()]):
            if self.role == TIME or not self.keys.scores:
                cause = f"is not a number; {advice}"
            else:
                _refuse_footer(table, column, wrong, "is not among the `scores`")
        table.refuse(column, wrong, cause)


def _refuse_headings(table: Table, column: int, wrong: np.ndarray, labels: Collection[str]) -> None:
    """Survey tools put more rows of headings below the header. Such a row has no number or scored label."""
    count = int(wrong.argmin())
    if not 0 < count <= _MOST_ODD_ROWS or wrong[count:].any() or table.origin not in ("text", "sheet"):
        return
    cells = [as_text(cell) for cell in table.frame.iloc[:count].to_numpy().ravel()]
    if len(table.header) > 1 and not any(cell in labels or math.isfinite(to_number(cell)) for cell in cells):
        setting = table.form.setting("skip", table.form.skip + count)
        rows = "this row holds" if count == 1 else f"the {count} rows from here on hold"
        cause = f"{rows} text such as '{table.text(column)[0]}', not data"
        raise DataError(f"{cause}; to pass over rows below the header, set {setting}", table.row_place(0))


def _refuse_footer(table: Table, column: int, wrong: np.ndarray, cause: str) -> None:
    """Fractions in the last rows alone are averages, which must not be listed as missing codes."""
    count = len(table) - int(wrong.argmax())
    if wrong.any() and count <= min(_MOST_ODD_ROWS, len(table) // 2) and table.origin in ("text", "sheet"):
        setting = table.form.setting("skip_last", table.form.skip_last + count)
        table.refuse(column, wrong, f"{cause}; if a footer starts in this row, set {setting}")
