"""The result: one labelled DataTree, the same from every engine, and its file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bugsgen.errors import DataError, listing
from bugsgen.files import replacing
from bugsgen.likelihood.derived import reported
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.serialising import packed, saved_layout, unpacked
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.layout import Layout

FORMAT_VERSION = 2  # format 1 had no weights, and always the persons' draws
_FORMAT = "bugsgen_format"
_GROUPS = ("posterior", "observed_data", "constant_data")
SAMPLE_STATS = ("diverging", "n_steps", "step_size", "energy", "lp")

type Result = xr.DataTree | str | PathLike[str]


def storage_type(dims: tuple[str, ...]) -> type:
    # Seven digits are far more than a person's posterior holds, at half the memory.
    return np.float32 if "person" in dims else np.float64


def build_result(design: Design, draws: Mapping[str, np.ndarray], **facts: Any) -> xr.DataTree:
    """Label draws of shape (chain, draw, ...), and put beside them all that later commands need."""
    chains, length = next(iter(draws.values())).shape[:2]
    sample_coords = {"chain": np.arange(chains), "draw": np.arange(length)}
    variables = {
        name: (("chain", "draw", *dims), values) for name, (dims, values) in reported(design, draws).items()
    }
    coords = dict(design.coords)
    if not any("person" in dims for dims, _ in variables.values()):
        del coords["person"]
    posterior = xr.Dataset(variables, coords=sample_coords | coords)
    texts, arrays = packed(design)
    roles = [side.role for side in design.model.sides if side.role != ENGAGEMENT]
    observed = {role.outcome: arrays.pop(role.outcome) for role in roles}
    groups = {
        "/": xr.Dataset(
            attrs={_FORMAT: FORMAT_VERSION, **texts, "versions": json.dumps(_versions()), **facts}
        ),
        "posterior": posterior,
        "observed_data": xr.Dataset(observed),
        "constant_data": xr.Dataset(arrays),
    }
    add_sample_stats(result := xr.DataTree.from_dict(groups), draws)
    return result


def add_sample_stats(result: xr.DataTree, draws: Mapping[str, np.ndarray]) -> None:
    if "diverging" in draws:
        coords = {dim: result["posterior"][dim].values for dim in ("chain", "draw")}
        stats = xr.Dataset({name: (tuple(coords), draws[name]) for name in SAMPLE_STATS}, coords)
        result["sample_stats"] = stats.assign(
            diverging=stats.diverging > 0, n_steps=stats.n_steps.astype(int)
        )


def build_undeclared(
    draws: Mapping[str, np.ndarray],
    observed: Mapping[str, np.ndarray],
    constant: Mapping[str, np.ndarray],
    design: Design | None,
    **facts: Any,
) -> xr.DataTree:
    """The result of code that no declaration describes. Indices count from 1, as they do in the code.

    If the code was generated from a design, the nodes that have kept their names and shapes get its labels.
    """

    def labelled(arrays: Mapping[str, np.ndarray], leading: tuple[str, ...]) -> xr.Dataset:
        variables, coords = {}, dict[str, Any]()
        for name, values in arrays.items():
            shape = values.shape[len(leading) :]
            coords |= {dim: np.arange(size) for dim, size in zip(leading, values.shape, strict=False)}
            if design and _is_alike(design.shapes.get(name), shape):
                dims, shape = design.layout.dims[name], design.shapes[name]
                coords |= {dim: design.coords[dim] for dim in dims}
            else:
                dims = tuple(f"{name}_dim_{axis}" for axis in range(len(shape)))
                coords |= {dim: np.arange(1, size + 1) for dim, size in zip(dims, shape, strict=True)}
            variables[name] = (*leading, *dims), values.reshape(values.shape[: len(leading)] + shape)
        return xr.Dataset({name + "_" * (name in coords): each for name, each in variables.items()}, coords)

    attrs = {_FORMAT: FORMAT_VERSION, "model": "", "versions": json.dumps(_versions()), **facts}
    groups = labelled(draws, ("chain", "draw")), labelled(observed, ()), labelled(constant, ())
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **dict(zip(_GROUPS, groups, strict=True))})


def _is_alike(expected: tuple[int, ...] | None, shape: tuple[int, ...]) -> bool:
    """Tools differ in whether they keep an axis of length one."""
    return expected is not None and [n for n in expected if n > 1] == [n for n in shape if n > 1]


def is_declared(result: xr.DataTree) -> bool:
    return bool(result.attrs["model"])


def _require_declared(result: xr.DataTree) -> None:
    if not is_declared(result):
        kind = "edited" if result.attrs["edited"] else "BUGS"
        raise DataError(
            f"'{result.attrs['name']}' is a run of {kind} code, and this needs a declared model; "
            "`summary` gives its estimates, and ArviZ takes it"
        )


def layout_of(result: xr.DataTree) -> Layout:
    _require_declared(result)
    return saved_layout(result.attrs["model"])


def design_of(result: xr.DataTree) -> Design:
    """The model and the data that a result holds."""
    _require_declared(result)
    groups = (result.children[group].variables for group in ("observed_data", "constant_data"))
    arrays = {str(name): each.values for variables in groups for name, each in variables.items()}
    return unpacked({str(key): value for key, value in result.attrs.items()}, arrays)


@cache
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
    # In memory first, since HDF5 crashes when a disk fills up.
    with (
        result.to_netcdf(engine="h5netcdf") as content,
        replacing(Path(path)) as temporary,
        temporary.open("wb") as file,
    ):
        file.write(content)  # write_bytes would leave a view in an error's traceback, which crashes Python


def open_result(path: str | PathLike[str]) -> xr.DataTree:
    """A saved result, read from disk only as it is used. Close it when done."""
    if not Path(path).is_file():
        raise DataError("there is no such file", str(path))
    try:
        result = xr.open_datatree(path, engine="h5netcdf")
    except OSError, ValueError:
        raise DataError("this is not a whole netCDF file", str(path)) from None
    found = result.attrs.get(_FORMAT)
    if found is None:
        cause = "bugsgen did not write this file"
    elif found not in (1, FORMAT_VERSION):
        cause = f"format {found} needs a later bugsgen"
    elif absent := [group for group in _GROUPS if group not in result.children]:
        cause = f"this result has lost its {listing(absent)}"
    else:
        return result
    result.close()
    raise DataError(cause, str(path))


def load_result(path: str | PathLike[str]) -> xr.DataTree:
    """A saved result, in memory."""
    with open_result(path) as result:
        return result.load()


@contextmanager
def opened(result: Result) -> Iterator[xr.DataTree]:
    """A result that was given as itself or as its file."""
    if isinstance(result, xr.DataTree):
        if _FORMAT not in result.attrs:
            raise DataError("bugsgen did not make this result, so it holds no model")
        yield result
    elif not isinstance(result, str | PathLike):
        raise DataError(
            f"a result is what `fit` returns, or the path of its file; not {type(result).__name__}"
        )
    else:
        with open_result(result) as saved:
            yield saved
