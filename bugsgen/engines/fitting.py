"""`fit`: a model and its data to a posterior, by any engine."""

from dataclasses import replace
from typing import Any

import xarray as xr

from bugsgen.analysis.convergence import judge
from bugsgen.analysis.keying import warn_of_reversed_items
from bugsgen.data.dataset import Data
from bugsgen.data.reader import Tabular
from bugsgen.data.survey import refuse_survey
from bugsgen.engines import jags
from bugsgen.engines.marginal.job import MarginalRun
from bugsgen.engines.nuts import job as nuts
from bugsgen.engines.processes import ChainProcesses, InProcess
from bugsgen.engines.running import CHAINS, Run, Runner, Subject
from bugsgen.engines.store import check_memory
from bugsgen.errors import warn
from bugsgen.language.keys import override
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.identification import doubts
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.starts import seed_for, starts
from bugsgen.model.keys import SampleKeys
from bugsgen.model.model import Model

_WITH_PERSONS = {"jags": jags.prepare, "nuts": nuts.prepare}


def fit(
    model: Model,
    data: Data | Tabular | None = None,
    *,
    literal: bool = False,
    progress: bool = True,
    **keys: Any,
) -> xr.DataTree:
    """Sample the posterior, and return it as ArviZ InferenceData.

    `data` comes from `read_data`, or is a DataFrame or path to read by the model's data keys; None takes
    the model's own file. Keyword arguments are the keys of the `sample` block, and override the model's.
    `literal` runs the paper's code as it stands, in place of the tuned form.

    A result that has not converged comes with a `ConvergenceWarning`. Ctrl-C returns the draws so far.
    """
    settings = override(model.sample, keys)
    design = design_for(model, data)
    for doubt in doubts(design):
        warn(doubt)
    result = sample(design, settings, ChainProcesses, literal=literal, progress=progress)
    warn_of_reversed_items(result)
    return result


def sample(
    design: Design, keys: SampleKeys, runner: Runner, *, literal: bool = False, progress: bool = False
) -> xr.DataTree:
    run = _prepared(design, keys, runner, literal=literal, progress=progress)
    return judge(run.execute(), run.standard, run.job.slow_advice if isinstance(run, Run) else "")


def rehearse(model: Model, data: Data, keys: SampleKeys) -> None:
    """Raise what `fit` would before it samples."""
    _prepared(design_for(model, data), keys, InProcess, literal=False, progress=False)


def _prepared(
    design: Design, keys: SampleKeys, runner: Runner, *, literal: bool, progress: bool
) -> Run | MarginalRun:
    keys = replace(keys, seed=(seed := seed_for(keys)), chains=(chains := keys.chains or CHAINS))
    check_memory(design, keys.engine, chains)
    if keys.engine == "marginal":
        return MarginalRun(design, keys, literal=literal, progress=progress)
    refuse_survey(design.data.keys, f"the {keys.engine} engine")
    job = _WITH_PERSONS[keys.engine](
        design, starts(design, chains, seed), keys, literal=literal, repeated=runner is InProcess
    )
    return Run(Subject.of(design, keys), keys, job, runner, progress)
