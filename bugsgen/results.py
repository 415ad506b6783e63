"""The result: one labelled DataTree, the same from every engine, and its file."""

import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bugsgen.data.dataset import Data
from bugsgen.errors import DataError
from bugsgen.files import replacing
from bugsgen.language.writer import standalone
from bugsgen.model.model import Model

FORMAT_VERSION = 1
_FORMAT = "bugsgen_format"
SAMPLE_STATS = ("diverging", "n_steps", "step_size", "energy", "lp")

type Result = xr.DataTree | str | PathLike[str]


def storage_type(dims: tuple[str, ...]) -> type:
    # Seven digits are far more than a person's posterior holds, at half the memory.
    return np.float32 if "person" in dims else np.float64


def build_result(model: Model, data: Data, draws: Mapping[str, np.ndarray], **facts: Any) -> xr.DataTree:
    """Label draws of shape (chain, draw, ...), and put beside them all that later commands need."""
    chains, length = next(iter(draws.values())).shape[:2]
    sample_coords = {"chain": np.arange(chains), "draw": np.arange(length)}
    posterior = xr.Dataset(
        {name: (("chain", "draw", *dims), draws[name]) for name, dims in model.variables.items()},
        coords=sample_coords | data.coords(model),
    )
    for level in ("person", "item"):
        covariance = posterior[f"Sigma_{level}"]
        variances = np.diagonal(covariance.values, axis1=-2, axis2=-1)
        posterior[f"Cor_{level}"] = covariance / np.sqrt(variances[..., :, None] * variances[..., None, :])
    attrs = {
        _FORMAT: FORMAT_VERSION,
        "name": model.name,
        "source": model.source,
        "model": standalone(replace(model, data=data.keys), data.items),
        "versions": json.dumps(_versions()),
    }
    groups = {"/": xr.Dataset(attrs=attrs | facts), "posterior": posterior, **_data_groups(model, data)}
    if "diverging" in draws:
        stats = xr.Dataset({name: (("chain", "draw"), draws[name]) for name in SAMPLE_STATS}, sample_coords)
        groups["sample_stats"] = stats.assign(
            diverging=stats.diverging > 0, n_steps=stats.n_steps.astype(int)
        )
    return xr.DataTree.from_dict(groups)


def _data_groups(model: Model, data: Data) -> dict[str, xr.Dataset]:
    observed, constant = (
        xr.Dataset(),
        xr.Dataset(coords={"person": list(data.persons), "item": list(data.items)}),
    )
    for side in model.sides:
        outcome, cells = side.role.outcome, data.cells[side.role.name]
        observed[outcome] = (f"{outcome}_cell", cells.value)
        constant[f"{outcome}_person"] = (f"{outcome}_cell", cells.person.astype(np.int32))
        constant[f"{outcome}_item"] = (f"{outcome}_cell", cells.item.astype(np.int32))
        constant.coords[side.role.dim] = list(side.dimensions)
        constant[f"q_{side.role.trait}"] = (
            ("item", side.role.dim),
            side.loadings(data.items).astype(np.int8),
        )
    return {"observed_data": observed, "constant_data": constant}


def _versions() -> dict[str, str]:
    versions = {}
    for package in ("bugsgen", "numpy", "arviz", "pyjags", "nutpie", "jax"):
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def save_result(result: xr.DataTree, path: str | PathLike[str]) -> None:
    """Write a result as netCDF. A file already there stays whole until the new one is."""
    with replacing(Path(path)) as temporary:
        result.to_netcdf(temporary, engine="h5netcdf")


def open_result(path: str | PathLike[str]) -> xr.DataTree:
    """A saved result, read from disk only as it is used. Close it when done."""
    if not Path(path).is_file():
        raise DataError("there is no such file", str(path))
    try:
        result = xr.open_datatree(path, engine="h5netcdf")
    except (OSError, ValueError):
        raise DataError("this is not a whole netCDF file", str(path)) from None
    found = result.attrs.get(_FORMAT)
    if found != FORMAT_VERSION:
        result.close()
        cause = (
            "bugsgen did not write this file" if found is None else f"format {found} needs a later bugsgen"
        )
        raise DataError(cause, str(path))
    return result


def load_result(path: str | PathLike[str]) -> xr.DataTree:
    """A saved result, in memory."""
    with open_result(path) as result:
        return result.load()
