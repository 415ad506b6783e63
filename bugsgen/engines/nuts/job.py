"""Readies the NUTS engine, without importing it."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

from bugsgen.engines.engine import Job, Sampler
from bugsgen.errors import EngineError, ModelError
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start
from bugsgen.model.keys import SampleKeys

_WARM_UP = 300
_SHORTEST_WARM_UP = 20


def prepare(design: Design, starts: list[Start], keys: SampleKeys, *, literal: bool, repeated: bool) -> Job:
    if not (find_spec("nutpie") and find_spec("jax")):
        raise EngineError(
            'the nuts engine needs the extra bugsgen[nuts]. In a clone run `pip install ".[nuts]"`, '
            "or anywhere `pip install nutpie jax`."
        )
    if literal:
        raise ModelError("literal is a form of the JAGS code; the nuts engine has none")
    burnin = _WARM_UP if keys.burnin is None else keys.burnin
    if burnin < _SHORTEST_WARM_UP:
        raise ModelError(
            f"the nuts engine tunes itself during burn-in, so burnin must be {_SHORTEST_WARM_UP} or more"
        )
    # One process compiles once, and runs the chains as threads.
    return Job(
        [partial(_build, design, starts, burnin, repeated)],
        burnin,
        facts={"form": "collapsed", "code": str(design.model)},
        tunes=True,
    )


def _build(*arguments: object) -> Sampler:
    return import_module("bugsgen.engines.nuts.sampler").NutsSampler(*arguments)
