"""A file into a table, by the library that its name's ending calls for."""

import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bugsgen.errors import DataError, listing, unknown
from bugsgen.files import read_text
from bugsgen.model.keys import Form
from bugsgen.model.place import Place
from bugsgen.tables.spelling import matcher
from bugsgen.tables.table import Table, frame_table, grid_table
from bugsgen.tables.text import read_delimited, read_fixed_width

_ENCODING_ADVICE = ' (Excel: CSV UTF-8), or set the data key encoding, as in encoding = "cp1252" or "utf-16"'
_PYREADSTAT = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_DURATION_FORMAT = re.compile("[DM]?TIME|HHMM|MMSS")  # of SPSS and SAS, which store seconds
_UNREAD = {
    ".xls .xlsb": "an older or binary Excel workbook",
    ".ods .numbers": "an OpenDocument or Numbers spreadsheet",
    ".json .jsonl .ndjson": "JSON",
    ".xml .html .htm": "XML or HTML",
    ".zip .7z .rar .tar .tgz .bz2 .xz .zst": "an archive",
    ".feather .arrow": "Arrow",
    ".npy .npz .pkl .pickle": "a saved Python object",
    ".mat": "a MATLAB file",
    ".nc .h5 .hdf5": "netCDF or HDF5",
    ".por": "an SPSS portable file",
    ".db .sqlite .mdb .accdb": "a database",
    ".pdf .doc .docx": "a document",
}


def read_table(
    path: Path, named_at: Place | None = None, encoding: str | None = None, form: Form | None = None
) -> Table:
    form = form or Form()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_packed = path.suffix.lower() == ".gz"
    for suffixes, name in _UNREAD.items():
        if suffix in suffixes.split():
            raise DataError(
                f"this is {name} ({suffix}), which bugsgen does not read; save it as CSV", str(path)
            )
    if suffix not in _READERS:
        _refuse_keys(path, form, "sheet", *["separator"] * bool(form.widths))
        content = read_text(path, named_at, encoding, _ENCODING_ADVICE).encode()
        if (at := content.find(b"\0")) >= 0:  # pandas would end a cell there
            cause = f"this has a NUL character, so it is not plain text; save it as UTF-8{_ENCODING_ADVICE}"
            line = content.count(b"\n", 0, at) + 1
            raise DataError(cause, f"{path}:{line}")
        if not content or content.isspace():
            raise DataError("the file is empty", str(path))
        return (read_fixed_width if form.widths else read_delimited)(content, str(path), form)
    if is_packed:
        raise DataError(f"only text is read from gzip; unpack this {suffix} file", str(path))
    _refuse_keys(path, form, "widths")
    try:
        # The libraries warn of what they pass over, such as a workbook's styles and R's classes.
        with warnings.catch_warnings(action="ignore"):
            return _READERS[suffix](path, form)
    except DataError:
        raise
    except ImportError:
        cause = f'{path.suffix} files need the extra bugsgen[files]. In a clone run `pip install ".[files]"`'
        raise DataError(cause, named_at or str(path)) from None
    except Exception as error:  # each format's library has errors of its own
        raise DataError(f"cannot read '{path}': {str(error) or repr(error)}", named_at) from None


def _refuse_keys(path: Path, form: Form, *keys: str) -> None:
    for key in keys:
        if getattr(form, key):
            raise DataError(f"the data key {key} would have no effect on this file", str(path))


def _chosen(names: Collection[str], kind: str, path: Path, form: Form) -> str:
    """The sheet or R object that the key `sheet` names, or the only one."""
    if form.sheet is not None:
        if (name := matcher(names)(form.sheet)) is None:
            raise DataError(unknown(kind, form.sheet, names), str(path))
        return name
    if not names:
        raise DataError(f"this file has no {kind} with data", str(path))
    if len(names) > 1:
        setting = form.setting("sheet", f'"{next(iter(names))}"')
        cause = f"this file has {len(names)} {kind}s with data ({listing(names)}); pick one, as in {setting}"
        raise DataError(cause, str(path))
    return next(iter(names))


def _read_workbook(path: Path, form: Form) -> Table:
    """By openpyxl itself, since pandas turns error cells and uncalculated formulas into gaps."""
    from openpyxl import load_workbook

    with (
        closing(load_workbook(path, read_only=True, data_only=True)) as values,
        closing(load_workbook(path, read_only=True)) as formulas,
    ):
        for sheet in (*values.worksheets, *formulas.worksheets):
            sheet.reset_dimensions()  # some programs state a wrong size, and the rest would be cut off
        filled = [
            sheet.title
            for sheet in formulas.worksheets
            if any(cell is not None for row in sheet.values for cell in row)
        ]
        name = _chosen(filled, "sheet", path, form)
        cells = [list(row) for row in values[name].iter_rows()]
        rows = [
            [_cell_value(cell, formula) for cell, formula in zip(row, typed, strict=True)]
            for row, typed in zip(cells, formulas[name].values, strict=True)
        ]
        _restore_durations(rows, cells)
    return grid_table(rows, str(path), form)


def _cell_value(cell: Any, formula: Any) -> Any:
    if cell.value is not None:
        return cell.value.strip() if isinstance(cell.value, str) else cell.value
    # A formula that gave empty text has the type "str"; one that was never calculated has none.
    return str(getattr(formula, "text", formula)) if formula is not None and cell.data_type == "n" else ""


def _restore_durations(rows: list[list[Any]], cells: list[list[Any]]) -> None:
    """pandas writes a duration as a fraction of a day, in a format that shows every one of them as 0."""
    import pandas as pd

    for column in range(max(map(len, rows), default=0)):
        numbers = {
            at: row[column]
            for at, row in enumerate(cells)
            if column < len(row) and isinstance(row[column].value, int | float)
        }
        hidden = all(cell.number_format == "0" and 0 <= cell.value < 0.5 for cell in numbers.values())
        if hidden and any(cell.value for cell in numbers.values()):
            for at, cell in numbers.items():
                rows[at][column] = pd.Timedelta(days=cell.value).round("us")


def _read_parquet(path: Path, form: Form) -> Table:
    import pandas as pd

    _refuse_keys(path, form, "sheet")
    return _from_frame(pd.read_parquet(path), path, form)


def _read_statistical(path: Path, form: Form) -> Table:
    """SPSS, Stata and SAS: codes, not labels, and also those codes that the file calls missing."""
    import pandas as pd
    import pyreadstat

    _refuse_keys(path, form, "sheet")
    read = getattr(pyreadstat, _PYREADSTAT[path.suffix.lower()])
    options = {} if path.suffix.lower() == ".xpt" else {"user_missing": True}
    frame, facts = read(str(path), **options)
    durations = [
        name for name, kind in facts.original_variable_types.items() if _DURATION_FORMAT.match(kind or "")
    ]
    if durations:  # as times of day they would wrap around at 24 hours
        frame[durations] = read(str(path), usecols=durations, disable_datetime_conversion=True, **options)[0]
    declared = {}
    for name, ranges in facts.missing_ranges.items():
        declared[name] = np.any([frame[name].between(each["lo"], each["hi"]) for each in ranges], axis=0)
    for name, letters in facts.missing_user_values.items():
        declared[name] = frame[name].isin(letters).to_numpy()
        frame[name] = frame[name].astype(object).mask(declared[name], "." + frame[name].astype(str))
    for name in durations:
        seconds = pd.to_numeric(frame[name], errors="coerce")
        frame[name] = pd.to_timedelta(seconds, unit="s").astype(object).where(seconds >= 0, frame[name])
    masks = {frame.columns.get_loc(name): cells for name, cells in declared.items()}
    return replace(_from_frame(frame, path, form), declared=masks)


def _read_r(path: Path, form: Form) -> Table:
    import pandas as pd
    import rdata

    def duration(values: np.ndarray, attributes: Mapping[str, Any]) -> Any:
        unit = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}[attributes["units"][0]]
        # As text, the one form besides numbers that rdata lets a column take.
        return np.array(["" if each is pd.NaT else str(each) for each in pd.to_timedelta(values, unit=unit)])

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "difftime": duration}
    content = rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")  # reads .RData too
    tables = dict(_r_tables(content, path.stem, ""))
    data = tables[_chosen(tables, "table", path, form)]
    if isinstance(data, pd.DataFrame) and data.index.equals(pd.RangeIndex(1, len(data) + 1)):
        data = data.reset_index(drop=True)  # R's default row names
    return _from_frame(data, path, form)


def _r_tables(content: Any, name: str, prefix: str) -> Iterator[tuple[str, Any]]:
    """The data frames and matrices in an R object, those inside a list under names such as study$items."""
    if isinstance(content, dict):
        for key, each in content.items():
            yield from _r_tables(each, f"{prefix}{key}", f"{prefix}{key}$")
    elif hasattr(content, "coords") and content.ndim == 2:  # a matrix with names
        frame = content.to_pandas().rename_axis(index=None, columns=None)
        yield name, frame if content.dims[1] in content.coords else frame.rename(columns=lambda at: at + 1)
    elif getattr(content, "ndim", 0) == 2:
        yield name, content


def _from_frame(data: Any, path: Path, form: Form) -> Table:
    _refuse_keys(path, form, "skip", "skip_last")
    table = replace(frame_table(data, str(path)), form=replace(form, separator=None))
    # These programs count their rows from 1.
    return table if table.has_index else replace(table, locate=lambda row: f" row {row + 1}")


_READERS: dict[str, Callable[[Path, Form], Table]] = {
    ".parquet": _read_parquet,
    **dict.fromkeys([".xlsx", ".xlsm"], _read_workbook),
    **dict.fromkeys(_PYREADSTAT, _read_statistical),
    **dict.fromkeys([".rds", ".rdata", ".rda"], _read_r),
}
