"""Where a command puts its results, so that no run costs a good one, or a file that is not ours."""

from pathlib import Path

import xarray as xr

from bugsgen.errors import DataError
from bugsgen.files import free_name
from bugsgen.results import is_declared, open_result, save_result
from bugsgen.signals import postponing_stops


def keep(result: xr.DataTree, path: Path) -> str:
    """Save a result at `path`, or beside it if what is there must stay. Returns what to tell the user."""
    with postponing_stops():
        mark = _mark(result, path)
        if mark is None:
            save_result(result, path)
            return f"Saved {path}"
        aside = free_name(path, mark)
        if mark != "earlier":
            save_result(result, aside)
            return f"Saved {aside}" + (f"; {path} is left as it was" if path.exists() else "")
        # The earlier fit moves only once the new one is whole.
        save_result(result, waiting := free_name(path, "new"))
        path.rename(aside)
        waiting.rename(path)
        return f"Saved {path}; the fit that was there, of other data or another model, is now {aside}"


def _mark(result: xr.DataTree, path: Path) -> str | None:
    """The side name for the new result; "earlier" if the one there gets it; None to replace that one."""
    if result.attrs["stopped"] in ("interrupted", "failed"):
        return "partial"
    if not path.exists():
        return None
    try:
        existing = open_result(path)
    except DataError:
        return "new" if result.attrs["converged"] else "unconverged"
    with existing:
        if existing.attrs["converged"] and not result.attrs["converged"]:
            return "unconverged"
        text = "model" if is_declared(result) else "code"
        is_same = existing.attrs[text] == result.attrs[text] and all(
            existing[group].to_dataset().equals(result[group].to_dataset())
            for group in ("observed_data", "constant_data")
        )
    return None if is_same else "earlier"
