"""`run`: BUGS code that people wrote or edited, on the loop that `fit` uses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bugsgen.analysis.convergence import judge
from bugsgen.analysis.keying import warn_of_reversed_items
from bugsgen.bugs.faults import at_its_line, is_impossible_start
from bugsgen.bugs.translating import Inputs, initial_values, translated
from bugsgen.bugs.translation import Translation
from bugsgen.bugs.values import Arrays, Given
from bugsgen.engines.engine import Draws, Job
from bugsgen.engines.jags import BURNIN, JagsChain, Monitors, discarded_share, require_pyjags
from bugsgen.engines.processes import ChainProcesses
from bugsgen.engines.running import CHAINS, Run, Subject, room_wanted
from bugsgen.engines.store import BUDGET_BYTES
from bugsgen.errors import DataError, EngineError, ModelError, listing, unknown, warn
from bugsgen.language.keys import override
from bugsgen.likelihood.starts import seed_for
from bugsgen.model.keys import SampleKeys
from bugsgen.results import build_undeclared
from bugsgen.targets.manifest import Manifest
from bugsgen.targets.tools import TARGETS


def run(
    model: str | PathLike[str],
    data: Inputs = None,
    inits: Inputs = None,
    *,
    monitor: str | Sequence[str] | None = None,
    progress: bool = True,
    **keys: Any,
) -> xr.DataTree:
    """Sample a file of OpenBUGS or JAGS code, or a generated folder, and return ArviZ InferenceData.

    `data` is a file or a dict of arrays, where NaN is missing, or a list of those. `inits` is the same, with
    one for each chain; the chains take them in turn. `monitor` names the nodes to keep. Keyword arguments are
    the keys of a `sample` block.
    """
    settings = override(SampleKeys(), keys)
    if settings.engine != "jags":
        raise ModelError("BUGS code runs in JAGS alone; the other engines need a declared model")
    require_pyjags()
    path, manifest = Path(model), None
    if path.is_dir():
        if data is not None:
            raise ModelError("a folder holds its own data; edit them there, or run its model file")
        manifest = Manifest.read(path)
        path, data, own_inits = _files(path, manifest)
        inits = own_inits if inits is None else inits
    translation = translated(path, data)
    if not translation.has_likelihood:
        raise DataError(
            "no node with a distribution has data, so the draws would be from the prior", str(path)
        )
    starts = initial_values(translation, inits)
    settings = replace(settings, seed=seed_for(settings), chains=settings.chains or max(CHAINS, len(starts)))
    if manifest and monitor is None and not manifest.is_edited(path.parent):
        return _run_declared(translation, starts, settings, manifest, progress)
    return _run_undeclared(translation, starts, settings, manifest, monitor, progress)


def _files(folder: Path, manifest: Manifest) -> tuple[Path, Path, list[Given]]:
    """A generated folder's code, data and initial values."""
    target = TARGETS[manifest.to]
    if manifest.to not in ("jags", "openbugs"):
        cause = f"this folder is for {target.title}; run `{target.command}` in it, and then `bugsgen collect`"
        raise ModelError(cause, str(folder))
    inits: list[Given] = [*sorted(folder.glob(f"inits*{target.suffix}"))]
    return folder / target.code_file, folder / f"data{target.suffix}", inits


def _job(
    translation: Translation, starts: list[Arrays], keys: SampleKeys, monitors: Monitors, glm: bool
) -> Job:
    seeds = np.random.default_rng(keys.seed).integers(2**31, size=keys.chains or CHAINS).tolist()
    chain = partial(JagsChain, translation.code, translation.data, monitors=monitors, glm=glm)
    return Job(
        samplers=[partial(chain, starts[at % len(starts)], seed) for at, seed in enumerate(seeds)],
        burnin=BURNIN if keys.burnin is None else keys.burnin,
        facts={"form": "translated", "code": translation.code},
        discarded_share=discarded_share(keys),
    )


def _executed(
    subject: Subject,
    keys: SampleKeys,
    translation: Translation,
    starts: list[Arrays],
    monitors: Monitors,
    *,
    glm: bool,
    progress: bool,
) -> xr.DataTree:
    """OpenBUGS can walk away from a start whose density rounds to 0. JAGS cannot, so others are tried."""
    attempts = {"": starts}
    if len(starts) > 1:
        attempts |= {f"set {number}": [each] for number, each in enumerate(starts, 1)}
    if starts[0].keys() - translation.starts.keys():
        attempts["JAGS's own"] = [translation.inits({})]
    errors = []
    for label, attempt in attempts.items():
        loop = Run(subject, keys, _job(translation, attempt, keys, monitors, glm), ChainProcesses, progress)
        try:
            result = loop.execute()
        except EngineError as error:
            if error.partial is not None:
                raise
            errors.append(error)
            if not is_impossible_start(error):
                break
        else:
            if label:
                cause = f"JAGS cannot start from some initial values, so all chains began at {label}"
                warn(f"{cause}; R-hat is then a weaker check")
            return judge(result, loop.standard)
    raise at_its_line(errors[0], translation)


def _run_declared(
    translation: Translation, starts: list[Arrays], keys: SampleKeys, manifest: Manifest, progress: bool
) -> xr.DataTree:
    """The code is as it was generated, so the result is a whole one, as from `fit`."""
    design = manifest.design
    subject, monitors = Subject.of(design, keys), Monitors(dict(design.shapes))
    glm = manifest.tuned or translation.allows_glm  # the tuned form keeps its own counts away from glm
    result = _executed(subject, keys, translation, starts, monitors, glm=glm, progress=progress)
    warn_of_reversed_items(result)
    return result


def _run_undeclared(
    translation: Translation,
    starts: list[Arrays],
    keys: SampleKeys,
    manifest: Manifest | None,
    monitor: str | Sequence[str] | None,
    progress: bool,
) -> xr.DataTree:
    program, path, room = translation.program, Path(translation.source.file), room_wanted(keys)
    wanted = _wanted(translation, manifest, monitor)
    arrays = {each.name for each in program.relations if len(each.target.children) > 1}
    monitors = Monitors(
        {translation.name(name): None for name in wanted},
        first={translation.name(name) for name in program.stochastic},
        most=BUDGET_BYTES // (8 * room * (keys.chains or CHAINS)),
        may_omit=monitor is None,
        checks_data=True,
    )

    def build(draws: Draws, **facts: Any) -> xr.DataTree:
        kept = {name: draws[own] for name in wanted if (own := translation.name(name)) in draws}
        for name in kept.keys() - arrays:  # to JAGS a scalar is an array of one
            kept[name] = kept[name][..., 0] if kept[name].shape[2:] == (1,) else kept[name]
        observed = {name: each for name, each in translation.given.items() if name in program.stochastic}
        constant = {name: each for name, each in translation.given.items() if name not in observed}
        design = manifest.design if manifest else None
        return build_undeclared(kept, observed, constant, design, **identity, **facts)

    identity = {
        "name": manifest.design.model.name if manifest else path.stem,
        "source": translation.source.text,
        "edited": int(bool(manifest and manifest.is_edited(path.parent))),
    }
    subject = Subject(str(identity["name"]), {}, room, build)
    result = _executed(
        subject, keys, translation, starts, monitors, glm=translation.allows_glm, progress=progress
    )
    kept = result["posterior"].data_vars
    if left := [name for name in wanted if name not in kept and f"{name}_" not in kept]:
        result.attrs["unmonitored"] = ", ".join(left)
        warn(f"these nodes do not fit the memory budget, and were not kept: {listing(left, 40)}")
    return result


def _wanted(
    translation: Translation, manifest: Manifest | None, monitor: str | Sequence[str] | None
) -> list[str]:
    program = translation.program
    unobserved = program.unobserved(translation.observed)
    if monitor is not None:
        names = [name.strip() for name in (monitor.split(",") if isinstance(monitor, str) else monitor)]
        for name in (name for name in names or [""] if name not in unobserved):
            raise ModelError(unknown("unobserved node", name, unobserved))
        return list(dict.fromkeys(names))
    if not unobserved:
        raise ModelError("every node is observed, so there is nothing to sample", translation.source.file)
    working = manifest.working_names() if manifest else set()
    return [name for name in unobserved if name not in working]
