"""`fit`: run chains for a stated length, or until they converge."""

import math
import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bugsgen.analysis.convergence import (
    ARVIZ,
    FEWEST_DRAWS,
    diagnose,
    judge,
    persons_have_mixed,
    standard_for,
)
from bugsgen.analysis.keying import warn_of_reversed_items
from bugsgen.data.dataset import Data
from bugsgen.data.reader import Tabular
from bugsgen.engines import jags
from bugsgen.engines.engine import Job
from bugsgen.engines.nuts import job as nuts
from bugsgen.engines.processes import ChainProcesses, InProcess
from bugsgen.engines.progress import Watch
from bugsgen.engines.store import Store, capacity, check_memory
from bugsgen.errors import EngineError, ModelError
from bugsgen.language.keys import override
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.identification import doubts
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.starts import seed_for, starts
from bugsgen.model.keys import SampleKeys
from bugsgen.model.model import Model
from bugsgen.results import build_result

type Runner = type[ChainProcesses] | type[InProcess]

_ENGINES = {"jags": jags.prepare, "nuts": nuts.prepare}
_CHAINS = 4
_FIRST_CHECK = 200  # iterations after burn-in
_DRAWS_KEPT = 1000  # a chain, in a run that finds its own length
_GROWTH = (1.1, 1.5)  # the least and the most, from one check to the next
_BLOCK_SECONDS = 1.0
_MOST_IN_BLOCK = 0.02  # of the store, which bounds the draws in transit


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
        warnings.warn(doubt, stacklevel=2)
    result = sample(design, settings, ChainProcesses, literal=literal, progress=progress)
    warn_of_reversed_items(result)
    return result


def sample(
    design: Design, keys: SampleKeys, runner: Runner, *, literal: bool = False, progress: bool = False
) -> xr.DataTree:
    run = _prepared(design, keys, runner, literal=literal, progress=progress)
    return judge(run.execute(), run.standard, run.job.slow_advice)


def rehearse(model: Model, data: Data, keys: SampleKeys) -> None:
    """Raise what `fit` would before it samples."""
    _prepared(design_for(model, data), keys, InProcess, literal=False, progress=False)


def _prepared(design: Design, keys: SampleKeys, runner: Runner, *, literal: bool, progress: bool) -> "_Run":
    keys = replace(keys, seed=(seed := seed_for(keys)), chains=(chains := keys.chains or _CHAINS))
    check_memory(design, keys.engine, chains)
    job = _ENGINES[keys.engine](
        design, starts(design, chains, seed), keys, literal=literal, repeated=runner is InProcess
    )
    return _Run(design, keys, job, runner, progress)


class _Run:
    """One fit. Time decides how iterations are cut into blocks, never which of them are kept or checked."""

    def __init__(self, design: Design, keys: SampleKeys, job: Job, runner: Runner, progress: bool) -> None:
        self.design, self.keys, self.job = design, keys, job
        self.standard = standard_for(keys.engine, keys.ess)
        self.store = self._new_store()
        self.processes = runner(len(job.samplers))
        self.burnin = 0  # iterations so far
        self.pace = 1  # iterations in a block
        self.retries = job.retries  # that are left
        if keys.draws is None:
            length = job.autocorrelation_time * self.standard.ess / (keys.chains or _CHAINS)
            most_seconds = 60 * keys.max_minutes
        else:
            length, most_seconds = keys.draws * keys.thin, math.inf
        self.watch = Watch(design.model.name, job, job.burnin + int(length), most_seconds, shown=progress)

    def _new_store(self) -> Store:
        keys, chains = self.keys, self.keys.chains or _CHAINS
        most = capacity(self.design, chains)
        if keys.draws is None:
            if 2 * self.standard.ess > most * chains:
                raise ModelError(f"ess can be at most {most * chains // 2} here: no more draws fit in memory")
            room = min(most, max(_DRAWS_KEPT, 10 * self.standard.ess // chains))
            return Store(room - room % 2, keys.thin, self.design.layout.dims)
        factor = math.ceil(keys.draws / most)
        if factor > 1:
            cause = f"{keys.draws} draws a chain exceed the memory budget; one in {factor} of them is kept"
            warnings.warn(cause, stacklevel=4)
        return Store(keys.draws // factor, keys.thin * factor, self.design.layout.dims)

    def execute(self) -> xr.DataTree:
        try:
            with self.watch, self.processes:
                self.processes.start(self.job.samplers)
                stopped = self._sample()
        except KeyboardInterrupt:
            if not self.store.count:
                raise
            stopped = "interrupted"
        except EngineError as error:
            error.partial = judge(self._finish("failed"), self.standard) if self.store.count else None
            raise
        return self._finish(stopped)

    @property
    def overdue(self) -> bool:
        return self.keys.draws is None and self.watch.seconds > 60 * self.keys.max_minutes

    def _sample(self) -> str:
        """Run the chains, and say why they stopped."""
        self._warm_up()
        first_stride = self.store.stride
        while (stopped := self._draw()) == "retry":
            self.retries -= 1
            self.burnin += self.store.iterations
            self.processes.call("shorten_steps")
            self._warm_up()
            self.store = Store(self.store.room, first_stride, self.design.layout.dims)
        return stopped

    @property
    def _should_retry(self) -> bool:
        return self.retries > 0 and self.store.has_diverged and not self.overdue

    def _draw(self) -> str:
        self.watch.show("sampling")
        if self.keys.draws is not None:
            self._extend(self.store.room * self.store.stride)
            return "retry" if self._should_retry else "draws"
        length = _FIRST_CHECK
        while True:
            self._extend(length)
            if self._should_retry:
                return "retry"
            diagnosis = diagnose(self._result(persons=False), self.standard)
            self.watch.show(diagnosis.extremes)
            # A longer run would not mend divergences.
            if not len(diagnosis.failing) and (self.overdue or self._persons_are_ready()):
                return "converged" if diagnosis.converged else "divergences"
            if self.overdue:
                return "max_minutes"
            # An early ESS is rough, so the next check comes after part of what it says is lacking.
            lacking = self.standard.ess / np.nan_to_num(diagnosis.ess, nan=1).min()
            length = math.ceil(self.store.iterations * np.clip(math.sqrt(lacking), *_GROWTH))
            self.watch.expected = self.burnin + max(length, int(self.store.iterations * lacking))

    def _persons_are_ready(self) -> bool:
        """ArviZ checks the persons too. If only a few draws of very many fit, chance alone fails some."""
        if self.standard.ess < ARVIZ.ess or self.store.room < _DRAWS_KEPT:
            return True
        return persons_have_mixed(self._result(), self.standard)

    def _warm_up(self) -> None:
        self.watch.aim_at(self.job.burnin)
        self.watch.show(
            "burn-in" if self.retries == self.job.retries else "burn-in again, with shorter steps"
        )
        end = self.burnin + self.job.burnin
        while self.burnin < end and (self.job.tunes or not self.overdue):
            block = min(self.pace, end - self.burnin)
            self._step(block, "warm_up", block)
            self.burnin += block

    def _extend(self, iterations: int) -> None:
        store = self.store
        self.watch.aim_at(iterations - store.iterations)
        while store.iterations < iterations and not (store.count >= FEWEST_DRAWS and self.overdue):
            if store.count == store.room:
                store.halve()
            wanted = math.ceil((iterations - store.iterations) / store.stride)
            paced = min(self.pace // store.stride, int(_MOST_IN_BLOCK * store.room))
            count = min(wanted, store.room - store.count, max(paced, 1))
            blocks = self._step(count * store.stride, "sample", count, store.stride)
            store.add([draws for chains in blocks for draws in chains])

    def _step(self, iterations: int, method: str, *arguments: int) -> list[Any]:
        began = time.monotonic()
        returned = self.processes.call(method, *arguments)
        seconds = time.monotonic() - began
        self.pace = max(1, min(int(iterations * _BLOCK_SECONDS / max(seconds, 1e-3)), 4 * iterations))
        self.watch.advance(iterations, seconds)
        return returned

    def _result(self, *, persons: bool = True) -> xr.DataTree:
        skip = int(self.store.count * self.job.discarded_share)
        return build_result(
            self.design,
            self.store.draws(skip, persons=persons),
            engine=self.keys.engine,
            seed=self.keys.seed,
            burnin=self.burnin + skip * self.store.stride,
            thin=self.store.stride,
            **self.job.facts,
        )

    def _finish(self, stopped: str) -> xr.DataTree:
        result = self._result()
        result.attrs.update(
            stopped=stopped, seconds=self.watch.seconds, cpu_seconds=self.processes.cpu_seconds
        )
        return result
