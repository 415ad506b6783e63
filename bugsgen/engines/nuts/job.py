"""Readies the NUTS engine, without importing it."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

from bugsgen.engines.engine import Job, Sampler
from bugsgen.errors import EngineError, ModelError
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start
from bugsgen.model.keys import SampleKeys
from bugsgen.model.response_heads import Asymptotes

_ACCEPTANCES = (0.8, 0.95, 0.99)  # that the steps are tuned for; a divergence moves on to the next
_WARM_UP = 300
_SHORTEST_WARM_UP = 20


def prepare(design: Design, starts: list[Start], keys: SampleKeys, *, literal: bool, repeated: bool) -> Job:
    burnin, acceptances = tuning(design, keys, _WARM_UP, literal=literal)
    # One process compiles once, and runs the chains as threads.
    return Job(
        [partial(_build, design, starts, burnin, acceptances, repeated)],
        burnin,
        facts={"form": "collapsed", "code": str(design.model)},
        tunes=True,
        retries=len(acceptances) - 1,
    )


def tuning(design: Design, keys: SampleKeys, usual: int, *, literal: bool) -> tuple[int, tuple[float, ...]]:
    """The burn-in and the acceptance rates of an engine that runs NUTS, if it can run at all."""
    if not (find_spec("nutpie") and find_spec("jax")):
        raise EngineError(
            f"the {keys.engine} engine needs the extra bugsgen[nuts]. In a clone run "
            '`pip install ".[nuts]"`, on any system but an Intel Mac, for which JAX has no wheel.'
        )
    if literal:
        raise ModelError(f"literal is a form of the JAGS code; the {keys.engine} engine has none")
    burnin = usual if keys.burnin is None else keys.burnin
    if burnin < _SHORTEST_WARM_UP:
        cause = f"the {keys.engine} engine tunes itself during burn-in"
        raise ModelError(f"{cause}, so burnin must be {_SHORTEST_WARM_UP} or more")
    # Between asymptotes a curve may grow steep without bound, and long steps diverge there.
    steep = any(isinstance(block.head, Asymptotes) for side in design.model.sides for block in side.blocks)
    return burnin, _ACCEPTANCES[1:] if steep else _ACCEPTANCES


def _build(*arguments: object) -> Sampler:
    return import_module("bugsgen.engines.nuts.sampler").with_persons(*arguments)
