"""The JAGS engine, through pyjags."""

import sys
from functools import partial
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Any

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.engines.engine import Draws, Job
from bugsgen.errors import EngineError
from bugsgen.model.keys import SampleKeys
from bugsgen.model.model import Model
from bugsgen.targets.bugs import Literal
from bugsgen.targets.starts import Start
from bugsgen.targets.tuned import Tuned


def prepare(model: Model, data: Data, starts: list[Start], keys: SampleKeys, *, literal: bool) -> Job:
    if find_spec("pyjags") is None:
        raise EngineError(
            "the JAGS engine needs pyjags, which is not installed. On Linux or an Apple-silicon Mac, run "
            "`pip install pyjags`. It has no wheel for Windows or Intel Macs: run bugsgen under WSL, "
            "or take the code from `bugsgen generate` to a JAGS of your own."
        )
    program = Literal(model) if literal else Tuned(model)
    # A run that finds its own length also drops a share of itself, so it can start on less.
    burnin = 300 if keys.draws is None and not literal else 1000
    return Job(
        chains=[partial(JagsChain, program, data, start) for start in starts],
        burnin=burnin if keys.burnin is None else keys.burnin,
        facts={"form": "literal" if literal else "tuned", "code": program.code()},
    )


class JagsChain:
    """A compiled JAGS model. Its modules are process-wide and glm is not thread-safe: one a process."""

    def __init__(self, program: Literal, data: Data, start: Start) -> None:
        pyjags = _import_pyjags()
        for module in ("basemod", "bugs", *program.jags_modules):  # glm is used only if it comes last
            pyjags.load_module(module)
        self.shapes = data.shapes(program.model)
        generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": start.seed}
        self.jags = pyjags.Model(
            code=program.code(),
            data=program.data(data),
            init=program.inits(start) | generator,
            chains=1,
            adapt=0,
            progress_bar=False,
        )

    def warm_up(self, iterations: int) -> None:
        self.jags.update(iterations)  # samplers adapt until the first draw is monitored

    def sample(self, count: int, stride: int) -> Draws:
        if stride > 1:
            self.jags.update(stride - 1)
        monitored = self.jags.sample((count - 1) * stride + 1, vars=list(self.shapes), thin=stride)
        # pyjags gives (*shape, draw, chain).
        return {
            name: np.moveaxis(np.ma.filled(monitored[name], np.nan)[..., 0], -1, 0).reshape(count, *shape)
            for name, shape in self.shapes.items()
        }


def _import_pyjags() -> Any:
    # pyjags imports ArviZ, which a chain never uses; put off, that saves seconds and 250 MB a chain.
    if "arviz" not in sys.modules and (spec := find_spec("arviz")) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules["arviz"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["arviz"])
    import pyjags

    return pyjags
