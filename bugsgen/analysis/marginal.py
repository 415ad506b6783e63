"""Each person's marginal log-likelihood under each draw, and leave-one-person-out from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bugsgen.analysis.cohorts import over_cohorts
from bugsgen.analysis.parameters import free_parameters
from bugsgen.analysis.posterior import Posterior
from bugsgen.errors import DataError
from bugsgen.likelihood.conditionals import Conditionals
from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.persons import Partition
from bugsgen.likelihood.rules import Rule, first_level, node_count, turn
from bugsgen.model.arrays import Values
from bugsgen.results import Result, load_result

_AUDITED_DRAWS = 4
_TOLERANCE = 0.2  # of the sum over persons, in one draw
_PERSONAL_TOLERANCE = 0.005
_REFINEMENTS = 5
_EVEN = 0.2  # the SD of log weights, under which they need no smoothing
_FEWEST_DRAWS, _CELL_DRAWS = 100, 2e7


@dataclass(frozen=True)
class Marginal:
    """These are the persons' log-likelihoods with their traits integrated out."""

    values: np.ndarray  # (chain, draw, person)
    persons: np.ndarray  # those who have an observed cell
    error: float  # of the sum over persons, in one draw


def marginal_log_likelihood(posterior: Posterior, most: int | None = None) -> Marginal:
    design, draws = posterior.design, list(posterior.draws(most, persons=False))
    size = Partition(design.model).remaining
    audited = [draws[at] for at in np.linspace(0, len(draws) - 1, _AUDITED_DRAWS).astype(int)]
    means, coarsest = posterior.means, first_level(size) - 1

    def work(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        conditionals, count = Conditionals(cohort, means, rng), len(cohort.persons)

        def by_rule(level: int) -> Callable[[list[Values]], np.ndarray]:
            rule = Rule(size, level, count, rng)
            nodes = rule.nodes(turn(rng, size), count), rule.log_weights
            return lambda chosen: np.array([conditionals.under(each).log_marginal(*nodes) for each in chosen])

        for level in range(coarsest, coarsest + _REFINEMENTS + 1):
            rough = by_rule(level)
            # The same nodes serve every draw, so most of their error is the same too, and can be taken out.
            fine, coarse = by_rule(level + 3)([means, *audited]), rough([means, *audited])
            misses = (fine - coarse)[1:] - (fine - coarse)[0]
            is_close = np.mean(misses**2) < _PERSONAL_TOLERANCE**2
            if is_close and np.mean(misses.sum(axis=1) ** 2) < _TOLERANCE**2 * count / len(design.group):
                break
        # With four times the nodes, the finest rule has about half the error of the fine one.
        (finest,) = by_rule(level + 5)([means])
        return np.vstack([rough(draws) + finest - coarse[0], misses + (finest - fine[0]) / 2])

    values, misses = np.split(over_cohorts(design, node_count(size, coarsest + 1), work), [len(draws)])
    seen = np.flatnonzero(design.data.has_cells)
    error = float(np.sqrt(np.mean(misses[:, seen].sum(axis=1) ** 2)))
    return Marginal(values[:, seen].reshape(posterior.chains, -1, len(seen)), seen, error)


def add_log_likelihood(result: Result) -> xr.DataTree:
    """The result with a `log_likelihood` group of persons, their traits integrated out, for `az.loo`."""
    tree = result if isinstance(result, xr.DataTree) else load_result(result)
    marginal = marginal_log_likelihood(posterior := Posterior(tree))
    coords = {dim: posterior.variables[dim].values for dim in ("chain", "draw")}
    coords["person"] = np.array(posterior.design.data.persons)[marginal.persons]
    variables = {"marginal": (tuple(coords), marginal.values)}
    tree["log_likelihood"] = xr.DataTree(xr.Dataset(variables, coords, {"integration_error": marginal.error}))
    return tree


@dataclass(frozen=True)
class Loo:
    """This is how well a fit predicts each person when that person is left out."""

    pointwise: np.ndarray
    effective_parameters: float
    unreliable: int  # persons whose Pareto k is too high
    integration_error: float


def leave_one_out(posterior: Posterior, most: int) -> Loo:
    if not posterior.can_be_compared:
        raise DataError(f"'{posterior.name}' has too few draws to compare")
    marginal = marginal_log_likelihood(posterior, min(most, _draws_needed(posterior)))
    values = marginal.values.reshape(-1, len(marginal.persons)).T
    log_count = np.log(values.shape[1])
    pointwise, fitted = log_count - logsumexp(-values, axis=1), logsumexp(values, axis=1) - log_count
    unreliable = 0
    if (uneven := values.std(axis=1) > _EVEN).any():
        log_weights, pareto_k = array_stats.psislw(values[uneven], axis=-1)
        pointwise[uneven] = logsumexp(log_weights + values[uneven], axis=1)
        unreliable = int((pareto_k > min(0.7, 1 - 1 / np.log10(values.shape[1]))).sum())
    weights = posterior.design.data.weights[marginal.persons]
    return Loo(weights * pointwise, float(weights @ (fitted - pointwise)), unreliable, marginal.error)


def _draws_needed(posterior: Posterior) -> int:
    """All that are cheap, and twice the parameters: the elpd then has a Monte Carlo error of about 0.5."""
    parameters = len(free_parameters(posterior.result)[0])
    return int(max(_FEWEST_DRAWS, 2 * parameters, _CELL_DRAWS / posterior.cells))
