"""The JAGS engine, through pyjags."""

import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
from loky import cpu_count

from bugsgen.engines.engine import Draws, Job
from bugsgen.errors import EngineError
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start
from bugsgen.model.keys import SampleKeys
from bugsgen.targets.bugs import Literal, jags_generator
from bugsgen.targets.tuned import Tuned

_MONITOR_BYTES = 16 * 2**20
_CELL_SECONDS = 7e-7  # of one iteration in glm's block


def prepare(design: Design, starts: list[Start], keys: SampleKeys, *, literal: bool, repeated: bool) -> Job:
    if find_spec("pyjags") is None:
        raise EngineError(
            "the JAGS engine needs pyjags, which is not installed. On Linux or macOS 14 and later, run "
            "`pip install pyjags`. It has no wheel for Windows, Intel Macs or macOS before 14. On Windows or "
            "an Apple-silicon Mac, use --engine nuts. Or run bugsgen under Linux or WSL, or take the code "
            "from `bugsgen generate` to a JAGS of your own."
        )
    program = Literal(design) if literal else Tuned(design)
    # A run that finds its own length lets its burn-in grow with it, so it can start on less.
    growing = keys.draws is None and keys.burnin is None
    burnin = 300 if growing and not literal else 1000
    cells = sum(map(len, design.data.cells.values()))
    regressions = len(program.non_centred) if isinstance(program, Tuned) else 0
    return Job(
        samplers=[partial(JagsChain, program, start) for start in starts],
        burnin=burnin if keys.burnin is None else keys.burnin,
        facts={"form": "literal" if literal else "tuned", "code": program.code()},
        discarded_share=0.1 if growing else 0,
        slow_advice='--engine nuts (in Python, engine="nuts") samples the same posterior far faster',
        iteration_seconds=_CELL_SECONDS * cells * (1 + 0.6 * regressions) * max(1, len(starts) / cpu_count()),
        autocorrelation_time=10_000 if literal else np.clip(len(design.group) / 4, 40, 200),
    )


class JagsChain:
    """A compiled JAGS model. Its modules are process-wide and glm is not thread-safe: one a process."""

    def __init__(self, program: Literal, start: Start) -> None:
        pyjags = _import_pyjags()
        for module in ("basemod", "bugs", *program.jags_modules):  # glm is used only if it comes last
            pyjags.load_module(module)
        if program.jags_modules:
            # Holmes-Held would take each item's slopes apart, scanning all nodes for each.
            pyjags.console.Console.setFactoryActive("glm::Holmes-Held", pyjags.console.SAMPLER_FACTORY, False)
        self.shapes = dict(program.design.shapes)
        self.stride, self.held_bytes = 0, 0  # of the monitors
        generator = {key: value.item() for key, value in jags_generator(start).items()}
        self.jags = pyjags.Model(
            code=program.code(),
            data=program.data(),
            init=program.inits(start) | generator,
            chains=1,
            adapt=0,
            progress_bar=False,
        )

    def warm_up(self, iterations: int) -> None:
        self.jags.update(iterations)

    def shorten_steps(self) -> None:
        raise NotImplementedError("Gibbs steps do not diverge")

    def close(self) -> None:
        del self.jags

    def sample(self, count: int, stride: int) -> list[Draws]:
        console, iterations = self.jags.console, count * stride
        # Setting or clearing a monitor walks the whole graph, at the cost of an iteration; so the
        # monitors stay set from block to block, until they have grown large.
        if stride != self.stride or self.held_bytes > _MONITOR_BYTES:
            console.adaptOff()
            console.update(stride - 1)  # a new monitor keeps the very next iteration
            iterations -= stride - 1
            for name in self.shapes:
                if self.stride:
                    console.clearMonitor(name, "trace")
                console.setMonitor(name, stride, "trace")
            self.stride = stride
        console.update(iterations)
        held = console.dumpMonitors("trace", False)  # each is (*shape, draw, chain)
        self.held_bytes = sum(values.nbytes for values in held.values())
        draws = {
            name: np.moveaxis(held[name][..., -count:, 0], -1, 0).reshape(count, *shape)
            for name, shape in self.shapes.items()
        }
        return [draws]


def _import_pyjags() -> Any:
    # pyjags imports ArviZ for helpers that a chain never calls. A blank stand-in, for the length of
    # the import, saves each chain's process two seconds and 250 MB.
    blank = ModuleType("arviz")
    sys.modules.setdefault("arviz", blank)
    try:
        return import_module("pyjags")
    finally:
        if sys.modules["arviz"] is blank:
            del sys.modules["arviz"]
