"""Joint Bayesian models of response accuracy and response time, from a few declared lines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bugsgen.analysis.comparison import compare
    from bugsgen.analysis.marginal import add_log_likelihood
    from bugsgen.analysis.scores import score
    from bugsgen.analysis.summaries import summary
    from bugsgen.bugs.translating import translate
    from bugsgen.data.dataset import Data
    from bugsgen.data.reader import read_data
    from bugsgen.description import catalogue, check
    from bugsgen.engines.collecting import collect
    from bugsgen.engines.fitting import fit
    from bugsgen.engines.written import run
    from bugsgen.errors import (
        BugsgenError,
        ConvergenceWarning,
        DataError,
        DataWarning,
        EngineError,
        ModelError,
    )
    from bugsgen.language.loader import load, parse
    from bugsgen.model.model import Model
    from bugsgen.reporting.page import report
    from bugsgen.results import load_result, save_result
    from bugsgen.studies.folder import load_study
    from bugsgen.studies.predictive import add_predictive
    from bugsgen.studies.running import study
    from bugsgen.studies.simulation import simulate
    from bugsgen.targets.generation import generate

# Imported on first use: ArviZ takes seconds, which `generate` and the chain processes need not pay.
_HOMES = {
    **dict.fromkeys(["BugsgenError", "DataError", "EngineError", "ModelError"], "errors"),
    **dict.fromkeys(["ConvergenceWarning", "DataWarning"], "errors"),
    "Data": "data.dataset",
    "Model": "model.model",
    "add_log_likelihood": "analysis.marginal",
    "add_predictive": "studies.predictive",
    "catalogue": "description",
    "check": "description",
    "collect": "engines.collecting",
    "compare": "analysis.comparison",
    "fit": "engines.fitting",
    "generate": "targets.generation",
    "load": "language.loader",
    "load_result": "results",
    "load_study": "studies.folder",
    "parse": "language.loader",
    "read_data": "data.reader",
    "report": "reporting.page",
    "run": "engines.written",
    "save_result": "results",
    "score": "analysis.scores",
    "simulate": "studies.simulation",
    "study": "studies.running",
    "summary": "analysis.summaries",
    "translate": "bugs.translating",
}

__all__ = [
    "BugsgenError",
    "ConvergenceWarning",
    "Data",
    "DataError",
    "DataWarning",
    "EngineError",
    "Model",
    "ModelError",
    "add_log_likelihood",
    "add_predictive",
    "catalogue",
    "check",
    "collect",
    "compare",
    "fit",
    "generate",
    "load",
    "load_result",
    "load_study",
    "parse",
    "read_data",
    "report",
    "run",
    "save_result",
    "score",
    "simulate",
    "study",
    "summary",
    "translate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bugsgen' has no attribute '{name}'")
    found = getattr(import_module(f"bugsgen.{_HOMES[name]}"), name)
    if not isinstance(found, type):
        found = import_module("bugsgen.arguments").with_checked_types(found)
        found.__module__ = __name__  # where pickle looks for it
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__
