"""Joint Bayesian models of response accuracy and response time, from a few declared lines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bugsgen.errors import BugsgenError, ConvergenceWarning, DataError, EngineError, ModelError

if TYPE_CHECKING:
    from bugsgen.analysis.summaries import summary
    from bugsgen.data.dataset import Data
    from bugsgen.data.reader import read_data
    from bugsgen.engines.collecting import collect
    from bugsgen.engines.fitting import fit
    from bugsgen.language.loader import load, parse
    from bugsgen.model.model import Model
    from bugsgen.results import load_result, save_result
    from bugsgen.targets.generation import generate
    from bugsgen.validation import check

# Imported on first use: ArviZ takes seconds, which `generate` and the chain processes need not pay.
_HOMES = {
    "Data": "data.dataset",
    "Model": "model.model",
    "check": "validation",
    "collect": "engines.collecting",
    "fit": "engines.fitting",
    "generate": "targets.generation",
    "load": "language.loader",
    "load_result": "results",
    "parse": "language.loader",
    "read_data": "data.reader",
    "save_result": "results",
    "summary": "analysis.summaries",
}

__all__ = [
    "BugsgenError",
    "ConvergenceWarning",
    "Data",
    "DataError",
    "EngineError",
    "Model",
    "ModelError",
    "check",
    "collect",
    "fit",
    "generate",
    "load",
    "load_result",
    "parse",
    "read_data",
    "save_result",
    "summary",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bugsgen' has no attribute '{name}'")
    return getattr(import_module(f"bugsgen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
