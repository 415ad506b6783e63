"""`compare`: fits of the same data, ranked by how well they predict a new person."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bugsgen.analysis.criteria import criteria
from bugsgen.analysis.loo import leave_one_out
from bugsgen.analysis.posterior import Posterior
from bugsgen.errors import DataError, warn
from bugsgen.likelihood.design import Design
from bugsgen.results import Result, opened

LOO_DRAWS = 1000


type Results = Result | Sequence[Result] | Mapping[str, Result]


def compare(*results: Results, conditional: bool = False) -> pd.DataFrame:
    """Rank fits by PSIS-LOO over persons with their traits integrated out, best first.

    They come one by one, in a list, or in a dict by name. `conditional` adds the paper's AIC, BIC and DIC.
    """
    with ExitStack() as stack:
        return ranking(open_all(stack, results), conditional=conditional)


def open_all(stack: ExitStack, results: Sequence[Results]) -> list[Posterior]:
    """Each result under a name of its own."""
    given: list[tuple[Any, Any]] = []
    for entry in results:
        if isinstance(entry, Mapping) and not isinstance(entry, xr.DataTree):
            given += entry.items()
        else:
            given += [(None, each) for each in (entry if isinstance(entry, list | tuple) else [entry])]
    if not given:
        raise DataError("no result is given")
    posteriors = [Posterior(stack.enter_context(opened(source))) for _, source in given]
    for posterior, (name, _) in zip(posteriors, given, strict=True):
        posterior.name = posterior.name if name is None else str(name)
    uses = Counter(posterior.name for posterior in posteriors)
    for number, (posterior, (_, source)) in enumerate(zip(posteriors, given, strict=True), 1):
        if uses[posterior.name] > 1:
            posterior.name += f" ({number if isinstance(source, xr.DataTree) else Path(source)})"
    return posteriors


def ranking(
    posteriors: Sequence[Posterior], draws: int = LOO_DRAWS, *, conditional: bool = False
) -> pd.DataFrame:
    for other in posteriors[1:]:
        if cause := difference(posteriors[0].design, other.design):
            raise DataError(
                f"'{posteriors[0].name}' and '{other.name}' are not fits of the same data: {cause}"
            )
    loos = [leave_one_out(posterior, draws) for posterior in posteriors]
    best, rows = max(loos, key=lambda loo: loo.pointwise.sum()), []
    for posterior, loo in zip(posteriors, loos, strict=True):
        gap, root = loo.pointwise - best.pointwise, np.sqrt(len(loo.pointwise))
        rows.append(
            {
                "model": posterior.name,
                "elpd_loo": loo.pointwise.sum(),
                "se": root * loo.pointwise.std(ddof=1),
                "elpd_diff": gap.sum(),
                "se_diff": root * gap.std(ddof=1),
                "p_loo": loo.effective_parameters,
                "high_pareto_k": loo.unreliable,
                "integration_error": loo.integration_error,
                "converged": bool(posterior.result.attrs["converged"]),
            }
        )
        if conditional:
            paper = criteria(posterior)
            rows[-1] |= dict(paper["value"].filter(like="conditional"))
            rows[-1] |= {
                "mcse_aic_bic": paper["mcse"]["conditional_aic"],
                "mcse_dic": paper["mcse"]["conditional_dic"],
            }
        if not rows[-1]["converged"]:
            warn(f"'{posterior.name}' has not converged, so its rank is in doubt")
    return pd.DataFrame(rows).sort_values("elpd_loo", ascending=False, kind="stable").set_index("model")


def difference(first: Design, second: Design) -> str:
    """How two designs' observations differ, if they do. The order of items does not count."""
    if first.data.observed.keys() != second.data.observed.keys():
        return f"one has {' and '.join(first.data.observed)}, the other {' and '.join(second.data.observed)}"
    if first.data.persons != second.data.persons:
        return "the persons, or their order, differ"
    if not np.allclose(first.data.weights, second.data.weights):
        return "the persons' weights differ"
    if first.data.occasions != second.data.occasions:
        return "the occasions differ"
    if set(first.data.items) != set(second.data.items):
        return "the items differ"
    for name in first.data.observed:
        mine, theirs = (_observations(design, name) for design in (first, second))
        if mine.shape != theirs.shape or not np.allclose(mine[:3], theirs[:3], rtol=0, atol=1e-9):
            return f"the {name} cells differ"
        if not np.array_equal(mine[3], theirs[3]):
            return "they censor different times, and a probability cannot be set against a density"
    return ""


def _observations(design: Design, name: str) -> np.ndarray:
    cells = design.data.cells[name]
    censored = np.zeros(len(design.data.cells[name]))
    for role, panels in design.everyone.panels.items():
        for panel in panels if role.name == name else ():
            censored[panel.positions] = panel.censored
    item = np.argsort(np.argsort(design.data.items))[cells.item]
    sitting = design.data.sittings(cells)
    return np.array([item, sitting, cells.value, censored])[:, np.lexsort((sitting, item))]
