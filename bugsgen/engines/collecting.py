"""`collect`: a run that another tool made in a generated folder, as the result that `fit` gives."""

from collections import defaultdict
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from bugsgen.analysis.convergence import judge, standard_for
from bugsgen.analysis.keying import warn_of_reversed_items
from bugsgen.engines.engine import Draws
from bugsgen.errors import DataError, warn
from bugsgen.files import read_text
from bugsgen.likelihood.design import Design
from bugsgen.results import SAMPLE_STATS, add_sample_stats, build_result, build_undeclared, storage_type
from bugsgen.targets.manifest import Manifest
from bugsgen.targets.outputs import Columns, read_coda, read_stan, thinned_by_stan
from bugsgen.targets.printer import Printer
from bugsgen.targets.tools import TARGETS, printer_for

_UNSEEN = (
    "Stan thinned this run itself, so divergences in the dropped iterations cannot be seen; "
    "the run.sh of a newly generated folder keeps them."
)


def collect(folder: str | PathLike[str]) -> xr.DataTree:
    """Read the output in a folder from `generate`, if it is a whole run on that folder's data.

    If the code or the data were edited, the result has the nodes that the run saved, and is marked so.
    """
    folder = Path(folder)
    manifest = Manifest.read(folder)
    keys, target = manifest.keys, TARGETS[manifest.to]
    read, numbers = read_coda if target.coda else read_stan, range(1, (keys.chains or 0) + 1)
    facts = {
        "engine": manifest.to,
        "form": "tuned" if manifest.tuned else "literal",
        "code": read_text(folder / target.code_file),
        "seed": keys.seed,
        "burnin": keys.burnin,
        "thin": keys.thin,
        "stopped": "draws",
    }
    printer, is_edited = printer_for(manifest.to, manifest.tuned)(manifest.design), manifest.is_edited(folder)
    chains = []
    for number in numbers:
        columns, place = read(folder, number), f"{folder}, chain {number}"
        length = _checked_length(columns, manifest, place)
        chains.append(
            _nodes(columns, length) if is_edited else _chain(columns, length, manifest, printer, place)
        )
    if len({len(next(iter(chain.values()))) for chain in chains}) > 1:
        raise DataError("the chains differ in length, so they are not of one run", str(folder))
    draws = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
    if is_edited:
        facts |= {"name": manifest.design.model.name, "source": facts["code"], "edited": 1}
        result = build_undeclared(_without_working_nodes(draws, manifest), {}, {}, manifest.design, **facts)
        add_sample_stats(result, draws)
    else:
        result = build_result(manifest.design, draws, **facts)
    judge(result, standard_for(manifest.to, keys.ess))
    if not target.coda and any(thinned_by_stan(folder, number + 1) for number in range(len(chains))):
        result.attrs["diagnosis"] += " " + _UNSEEN
        warn(_UNSEEN)
    if not is_edited:
        warn_of_reversed_items(result)
    return result


def _checked_length(columns: Columns, manifest: Manifest, place: str) -> int:
    """One chain's draws. The tool's deviance at the last of them must be the one that our data give."""
    if not np.any(columns.get(("deviance", ()), 0)):
        raise DataError(
            "the deviance is zero or absent, so the run saw no data and drew from the prior. "
            "OpenBUGS carries on after an error: look for the first one in its messages",
            place,
        )
    lengths = {len(values) for (name, _), values in columns.items() if name != "deviance"}
    if len(lengths) != 1 or min(lengths) < (manifest.keys.draws or 0):
        cause = f"the run is truncated: it has {min(lengths, default=0)} of {manifest.keys.draws} draws"
        raise DataError(cause, place)
    return min(lengths)


def _nodes(columns: Columns, length: int) -> Draws:
    """Whatever the run saved, with NaN for the entries that it left out."""
    by_name: dict[str, dict[tuple[int, ...], np.ndarray]] = defaultdict(dict)
    for (name, index), values in columns.items():
        if name != "deviance":
            by_name[name][index] = values
    draws = {}
    for name, entries in by_name.items():
        draws[name] = np.full((length, *map(max, zip(*entries, strict=True))), np.nan)
        for index, values in entries.items():
            np.moveaxis(draws[name], 0, -1)[tuple(at - 1 for at in index)] = values
    return draws


def _without_working_nodes(draws: Draws, manifest: Manifest) -> Draws:
    """Stan saves all that it has, with its own statistics."""
    working = manifest.working_names() | set(SAMPLE_STATS)
    return {name: each for name, each in draws.items() if name not in working and not name.endswith("__")}


def _chain(columns: Columns, length: int, manifest: Manifest, printer: Printer, place: str) -> Draws:
    design, draws = manifest.design, {}
    saved = printer.saved()
    for name, shape in (saved | design.shapes).items():
        # OpenBUGS leaves constants out of its output, so they come from the model.
        variable = design.layout.partly_free.get(name)
        draws[name] = np.zeros((length, *shape)) + (np.nan_to_num(variable.fixed) if variable else 0)
        free = variable.free if variable else np.ones(shape, bool)
        if free.any():
            draws[name][:, free] = _free_draws(columns, name, free.reshape(saved[name]), place)
    last = {name: values[-1] for name, values in draws.items()}
    for node in {name for name, _ in columns} - last.keys():  # for the printer's bookkeeping
        last[node] = np.array([values[-1] for (name, _), values in columns.items() if name == node])
    (ours, rounding), theirs = _deviance(printer, design, last), columns["deviance", ()][-1]
    if not np.isclose(theirs, ours, rtol=1e-5, atol=0.05 + rounding):
        raise DataError(
            f"the run's deviance is {theirs:.1f} where this folder's data give {ours:.1f}, "
            "so it ran on other data, or on only part of these",
            place,
        )
    variables = design.layout.dims
    stored: Draws = {name: draws[name].astype(storage_type(dims)) for name, dims in variables.items()}
    return stored | {name: columns[name, ()] for name in SAMPLE_STATS if (name, ()) in columns}


def _deviance(printer: Printer, design: Design, draw: Draws) -> tuple[float, float]:
    """That of a draw, and how far JAGS's six digits may put it off. A tiny variance magnifies that."""
    rng = np.random.default_rng(0)
    blurred = [
        {name: value * (1 + rng.uniform(-5e-6, 5e-6, np.shape(value))) for name, value in draw.items()}
        for _ in range(4)
    ]
    deviance, *others = (design.deviance(each) + printer.extra_deviance(each) for each in (draw, *blurred))
    return deviance, 3 * max(abs(other - deviance) for other in others) + printer.deviance_error(draw)


def _free_draws(columns: Columns, name: str, free: np.ndarray, place: str) -> np.ndarray:
    found = {index: values for (label, index), values in columns.items() if label == name}
    wanted = [tuple(index) for index in (np.argwhere(free) + 1).tolist()]
    if len(found) == free.size == 1:  # JAGS drops the subscript of an array of one
        wanted = list(found)
    if not found.keys() >= set(wanted) or len(found) > free.size:
        cause = f"the output has {len(found)} elements of {name} where this folder has {len(wanted)}"
        raise DataError(f"{cause}: the run is incomplete, or of other data", place)
    values = np.stack([found[index] for index in wanted], axis=1)
    if not np.isfinite(values).all():
        raise DataError(f"the output is damaged: some draws of {name} are not numbers", place)
    return values
