"""The loop that runs any engine's chains for a stated length, or until they converge."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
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
from bugsgen.engines.engine import Job
from bugsgen.engines.processes import ChainProcesses, InProcess
from bugsgen.engines.progress import Watch
from bugsgen.engines.store import Store, capacity
from bugsgen.errors import EngineError, ModelError, warn
from bugsgen.likelihood.design import Design
from bugsgen.model.keys import SampleKeys
from bugsgen.results import build_result

type Runner = type[ChainProcesses] | type[InProcess]

CHAINS = 4
_FIRST_CHECK = 200  # iterations after burn-in
_SUSPECTS = 10  # parameters
_DRAWS_KEPT = 1000  # a chain, in a run that finds its own length
_GROWTH = (1.1, 1.5)  # the least and the most, from one check to the next
_BLOCK_SECONDS = 1.0
_MOST_IN_BLOCK = 0.02  # of the memory budget, which bounds the draws in transit


@dataclass(frozen=True)
class Subject:
    """A subject is what the loop knows of a model: how its draws are kept, and how they become a result."""

    name: str
    dims: Mapping[str, tuple[str, ...]]  # of the variables, where they are known
    capacity: int  # draws a chain
    build: Callable[..., xr.DataTree]

    @classmethod
    def of(cls, design: Design, keys: SampleKeys) -> Subject:
        most = capacity(design, keys.engine, keys.chains or CHAINS)
        return cls(design.model.name, design.layout.dims, most, partial(build_result, design))


def room_wanted(keys: SampleKeys) -> int:
    """The draws that a chain keeps if memory allows."""
    ess = standard_for(keys.engine, keys.ess).ess
    return keys.draws or max(_DRAWS_KEPT, 10 * ess // (keys.chains or CHAINS))


class Run:
    """A run is one fit. Time decides how iterations are cut into blocks, never which are kept or checked."""

    def __init__(self, subject: Subject, keys: SampleKeys, job: Job, runner: Runner, progress: bool) -> None:
        self.subject, self.keys, self.job = subject, keys, job
        self.standard = standard_for(keys.engine, keys.ess)
        self.store = self._new_store()
        self.processes = runner(len(job.samplers))
        self.burnin = 0  # iterations so far
        self.pace = 1  # iterations in a block
        self.most_in_block = int(_MOST_IN_BLOCK * subject.capacity)
        self.retries = job.retries  # that are left
        if keys.draws is None:
            length = job.autocorrelation_time * self.standard.ess / (keys.chains or CHAINS)
            most_seconds = 60 * keys.max_minutes
        else:
            length, most_seconds = keys.draws * keys.thin, math.inf
        self.watch = Watch(subject.name, job, job.burnin + int(length), most_seconds, shown=progress)

    def _new_store(self) -> Store:
        keys, chains = self.keys, self.keys.chains or CHAINS
        most = self.subject.capacity
        if keys.draws is None:
            if 2 * self.standard.ess > most * chains:
                raise ModelError(f"ess can be at most {most * chains // 2} here: no more draws fit in memory")
            room = min(most, room_wanted(keys))
            return Store(room - room % 2, keys.thin, self.subject.dims)
        factor = math.ceil(keys.draws / most)
        if factor > 1:
            cause = f"{keys.draws} draws a chain exceed the memory budget; one in {factor} of them is kept"
            warn(cause)
        return Store(keys.draws // factor, keys.thin * factor, self.subject.dims)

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
            self.store = Store(self.store.room, first_stride, self.subject.dims)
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
        suspects: list[str] = []
        while True:
            self._extend(length)
            if self._should_retry:
                return "retry"
            # While the worst of the last check still fail, the others need no look.
            result = self._result(persons=False)
            if not suspects or not len((diagnosis := diagnose(result, self.standard, suspects)).failing):
                diagnosis = diagnose(result, self.standard)
            suspects = [diagnosis.labels[at] for at in diagnosis.failing[:_SUSPECTS]]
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
            paced = min(self.pace // store.stride, self.most_in_block)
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
        return self.subject.build(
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
