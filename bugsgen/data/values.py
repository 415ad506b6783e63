"""A column of text into responses or log seconds, with NaN where a cell is missing."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bugsgen.errors import DataError, listing
from bugsgen.model.block import Block
from bugsgen.model.family import TIME
from bugsgen.model.keys import TIME_UNITS, DataKeys
from bugsgen.tables import BLANKS, Table


def read_values(table: Table, column: int, block: Block, keys: DataKeys) -> np.ndarray:
    if block.family.role == TIME:
        return _log_seconds(table, column, keys)
    advice = "if it marks a missing response, list it under missing_response"
    if keys.scores is None:
        values = numbers(table, column, keys.missing_response, f"give labels their `scores`, or, {advice}")
    else:
        values = _scored(table, column, keys, advice)
    wrong, support = block.unsupported(values)
    refuse(table, column, ~np.isnan(values) & wrong, f"is not {support}; {advice}")
    return values


def refuse(table: Table, column: int, wrong: np.ndarray, cause: str) -> None:
    """Raise an error at the first wrong cell of a column, if there is one."""
    if wrong.any():
        row = int(wrong.argmax())
        raise DataError(f"'{table.columns[column][row]}' {cause}", table.place(row, column))


def numbers(table: Table, column: int, missing: Sequence[str], advice: str) -> np.ndarray:
    is_missing = _missing_test(missing)
    cells = table.with_decimal_points(column)
    parsed = {cell: math.nan if is_missing(cell) else to_number(cell) for cell in set(cells)}
    values = np.array([parsed[cell] for cell in cells])
    refuse(table, column, np.isinf(values), f"is not a number; {advice}")
    return values


def to_number(cell: str) -> float:
    """The number in a cell, or infinity where there is no finite one."""
    try:
        value = float(cell)
    except ValueError:
        return math.inf
    return value if math.isfinite(value) and "_" not in cell else math.inf


def _missing_test(codes: Sequence[str]) -> Callable[[str], bool]:
    spellings = BLANKS | set(codes) | {code.replace(",", ".") for code in codes}
    values = {to_number(code) for code in codes} - {math.inf}  # so that 9 also matches 9.0
    return lambda cell: cell in spellings or (bool(values) and to_number(cell) in values)


def _scored(table: Table, column: int, keys: DataKeys, advice: str) -> np.ndarray:
    scores, is_missing = keys.scores or {}, _missing_test(keys.missing_response)
    values = np.array(
        [scores.get(cell, math.nan if is_missing(cell) else math.inf) for cell in table.columns[column]],
        float,
    )
    refuse(table, column, np.isinf(values), f"is not among the `scores` ({listing(scores)}); {advice}")
    return values


def _log_seconds(table: Table, column: int, keys: DataKeys) -> np.ndarray:
    if keys.time_unit is None:
        raise DataError(
            f"the times have no stated unit; set the data key time_unit to one of {listing(TIME_UNITS)}",
            keys.places.get("file", table.source),
        )
    logged, offset = TIME_UNITS[keys.time_unit]
    advice = "if it marks a missing time, list it under missing_time"
    values = numbers(table, column, keys.missing_time, advice)
    if logged:
        # e^20 seconds are 15 years: such a value is a raw time or a code.
        refuse(
            table, column, abs(values) > 20, f"cannot be in {keys.time_unit}; check time_unit, or, {advice}"
        )
        return values + offset
    refuse(table, column, values < 0, f"is a negative time; check time_unit, or, {advice}")
    return np.log(np.where(values == 0, np.nan, values)) + offset
