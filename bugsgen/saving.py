"""Where a command puts its results, so that a failed run never costs a good one."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import xarray as xr

from bugsgen.errors import DataError
from bugsgen.results import open_result, save_result


def keep(result: xr.DataTree, path: Path) -> Path:
    """Save a result at `path`, or beside it if it is cut short or worse than the one there."""
    if result.attrs["stopped"] in ("interrupted", "failed"):
        path = _free_name(path, "partial")
    elif not result.attrs["converged"] and _is_worth_keeping(path):
        path = _free_name(path, "unconverged")
    save_result(result, path)
    return path


def _is_worth_keeping(path: Path) -> bool:
    with suppress(DataError), open_result(path) as existing:
        return bool(existing.attrs["converged"])
    return path.exists()


def _free_name(path: Path, mark: str) -> Path:
    names = (path.with_suffix(f".{mark}{number if number > 1 else ''}{path.suffix}") for number in count(1))
    return next(name for name in names if not name.exists())
