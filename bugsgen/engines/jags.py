"""The JAGS engine, through pyjags."""

import math
import sys
from collections.abc import Mapping, Set
from dataclasses import dataclass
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
from bugsgen.model.arrays import Values
from bugsgen.model.keys import SampleKeys
from bugsgen.targets.bugs import Literal, jags_generator
from bugsgen.targets.datafiles import masked
from bugsgen.targets.tuned import Tuned

BURNIN = 1000
_UNDEFINED = -1.7e308  # JAGS marks a missing value by a number below this
_MONITOR_BYTES = 16 * 2**20
_CELL_SECONDS = 7e-7  # of one iteration in glm's block


def require_pyjags() -> None:
    if find_spec("pyjags") is None:
        raise EngineError(
            "the JAGS engine needs pyjags, which is not installed. On Linux or macOS 14 and later, run "
            "`pip install pyjags`. It has no wheel for Windows, Intel Macs or macOS before 14. On Windows or "
            "an Apple-silicon Mac, use --engine nuts. Or run bugsgen under Linux or WSL, or take the code "
            "from `bugsgen generate` to a JAGS of your own."
        )


def discarded_share(keys: SampleKeys) -> float:
    """A run that finds its own length lets its burn-in grow with it."""
    return 0.1 if keys.draws is None and keys.burnin is None else 0


def prepare(design: Design, starts: list[Start], keys: SampleKeys, *, literal: bool, repeated: bool) -> Job:
    require_pyjags()
    program = Literal(design) if literal else Tuned(design)
    # A burn-in that grows with the run can start on less.
    burnin = 300 if discarded_share(keys) and not literal else BURNIN
    cells = sum(map(len, design.data.cells.values()))
    regressions = len(program.non_centred) if isinstance(program, Tuned) else 0
    return Job(
        samplers=[partial(chain_of, program, start) for start in starts],
        burnin=burnin if keys.burnin is None else keys.burnin,
        facts={"form": "literal" if literal else "tuned", "code": program.code()},
        discarded_share=discarded_share(keys),
        slow_advice='--engine nuts (in Python, engine="nuts") samples the same posterior far faster',
        iteration_seconds=_CELL_SECONDS * cells * (1 + 0.6 * regressions) * max(1, len(starts) / cpu_count()),
        autocorrelation_time=10_000 if literal else np.clip(len(design.group) / 4, 40, 200),
    )


def chain_of(program: Literal, start: Start) -> JagsChain:
    monitors, glm = Monitors(dict(program.design.shapes)), isinstance(program, Tuned)
    return JagsChain(
        program.code(), program.data(), program.inits(start), start.seed, monitors=monitors, glm=glm
    )


@dataclass(frozen=True)
class Monitors:
    """These are the nodes that a chain keeps, each with its shape or else with the one that JAGS gives it."""

    shapes: Mapping[str, tuple[int, ...] | None]
    first: Set[str] = frozenset()  # those that have the first claim on room
    most: float = math.inf  # numbers in a draw
    may_omit: bool = False
    checks_data: bool = False  # by the deviance, since a conjugate sampler takes even impossible values

    def chosen(self, console: Any, everything: Any) -> dict[str, tuple[int, ...]]:
        state = console.dumpState(everything, 1) if None in self.shapes.values() else {}
        # A node whose loop is empty does not exist.
        shapes = {name: state[name].shape if name in state else shape for name, shape in self.shapes.items()}
        known = {name: shape for name, shape in shapes.items() if shape is not None}
        kept, room = {}, self.most
        for name in sorted(known, key=lambda name: (name not in self.first, math.prod(known[name]))):
            if math.prod(known[name]) <= room:
                kept[name], room = known[name], room - math.prod(known[name])
            elif not self.may_omit or not kept:
                raise ValueError(f"{name} does not fit the memory budget; keep fewer draws or nodes")
        return {name: shape for name, shape in known.items() if name in kept}


class JagsChain:
    """This is a compiled JAGS model. Each needs its own process, since glm is not thread-safe."""

    def __init__(
        self, code: str, data: Values, inits: Values, seed: int, *, monitors: Monitors, glm: bool
    ) -> None:
        """NaN is missing."""
        pyjags = _import_pyjags()
        for module in ("basemod", "bugs", "dic", *["glm"] * glm):  # glm is used only if it comes last
            pyjags.load_module(module)
        if glm:
            # Holmes-Held would take each item's slopes apart, scanning all nodes for each.
            pyjags.console.Console.setFactoryActive("glm::Holmes-Held", pyjags.console.SAMPLER_FACTORY, False)
        self.stride, self.held_bytes = 0, 0  # of the monitors
        generator = {key: value.item() for key, value in jags_generator(seed).items()}
        self.jags = pyjags.Model(
            code=code,
            data=masked(data),
            init=masked(inits) | generator,
            chains=1,
            adapt=0,
            progress_bar=False,
        )
        self.shapes = monitors.chosen(self.jags.console, pyjags.console.DUMP_ALL)
        self.checks_data = monitors.checks_data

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
            for name in {*self.shapes, *["deviance"] * self.checks_data}:
                if self.stride:
                    console.clearMonitor(name, "trace")
                console.setMonitor(name, stride, "trace")
            self.stride = stride
        console.update(iterations)
        held = console.dumpMonitors("trace", False)  # each is (*shape, draw, chain)
        if "deviance" not in self.shapes and not np.isfinite(held.get("deviance", 0)).all():
            raise ValueError("some data are impossible under their distribution; write NA for a missing code")
        self.held_bytes = sum(values.nbytes for values in held.values())
        draws = {
            name: np.moveaxis(held[name][..., -count:, 0], -1, 0).reshape(count, *shape)
            for name, shape in self.shapes.items()
        }
        return [{name: np.where(each < _UNDEFINED, np.nan, each) for name, each in draws.items()}]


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
