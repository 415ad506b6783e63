"""Readies the marginal engine, without importing JAX."""

import time
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import xarray as xr

from bugsgen.analysis.convergence import standard_for
from bugsgen.analysis.person_draws import add_persons
from bugsgen.engines.engine import Job
from bugsgen.engines.nuts.job import tuning
from bugsgen.engines.processes import InProcess
from bugsgen.engines.progress import Stages
from bugsgen.engines.running import Run, Subject
from bugsgen.errors import ModelError
from bugsgen.likelihood.design import Design
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.keys import SampleKeys

if TYPE_CHECKING:
    from bugsgen.engines.marginal.target import Target

_WARM_UP = 100  # the coordinates are nearly tuned from the start
_ADVICE = "the likelihood is too far from a quadratic to save time here, so --engine nuts may be quicker"


class MarginalRun:
    """This is one fit: approximate the posterior, sample it, check the draws, and add the persons.

    It runs on threads of the caller's process, since a worker's copy of the data would double the memory.
    """

    def __init__(self, design: Design, keys: SampleKeys, *, literal: bool, progress: bool) -> None:
        side = design.model.side(ENGAGEMENT)
        if mixture := design.model.classes or (side and side.blocks[0]):
            cause = (
                "a mixture may have several modes, and the marginal engine looks at one; use --engine nuts"
            )
            raise ModelError(cause, mixture.place)
        self.design, self.keys, self.progress = design, keys, progress
        self.burnin, self.acceptances = tuning(design, keys, _WARM_UP, literal=literal)
        self.standard = standard_for(keys.engine, keys.ess)

    def execute(self) -> xr.DataTree:
        began, cpu_began = time.monotonic(), time.process_time()
        with Stages(self.design.model.name, shown=self.progress) as stages:
            target = import_module("bugsgen.engines.marginal.target").Target(self.design, self.keys, stages)
        while True:
            result = self._sample(target, (time.monotonic() - began) / 60)
            with stages:
                accuracy = target.audit()
                is_cut_short = result.attrs["stopped"] in ("interrupted", "max_minutes")
                if accuracy.suffices or is_cut_short or not target.improve(accuracy):
                    stages.show("persons")
                    add_persons(result, self.design)
                    break
        seconds = {"seconds": time.monotonic() - began, "cpu_seconds": time.process_time() - cpu_began}
        result.attrs.update(asdict(accuracy) | seconds)
        return result

    def _sample(self, target: Target, minutes_spent: float) -> xr.DataTree:
        job = Job(
            [partial(target.sampler, self.burnin, self.acceptances)],
            self.burnin,
            facts={"form": "integrated" if target.is_exact else "quadratic", "code": str(self.design.model)},
            tunes=True,
            slow_advice=_ADVICE if target.is_exact else "",
            retries=len(self.acceptances) - 1,
        )
        keys = replace(self.keys, max_minutes=self.keys.max_minutes - minutes_spent)
        return Run(Subject.of(self.design, keys), keys, job, InProcess, self.progress).execute()
