"""Leave-one-person-out, by importance sampling from each person's marginal log-likelihood."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bugsgen.analysis.marginal import marginal_log_likelihood
from bugsgen.analysis.parameters import free_parameters
from bugsgen.analysis.posterior import Posterior
from bugsgen.errors import DataError
from bugsgen.likelihood.design import Design

_EVEN = 0.2  # the SD of log weights, under which they need no smoothing
_MANY = 100  # persons for each parameter, which make that SD about 0.1
_FEWEST_DRAWS, _CELL_DRAWS = 100, 2e7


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
    design, parameters = posterior.design, len(free_parameters(posterior.result)[0])
    # All that are cheap, and twice the parameters: the elpd then has a Monte Carlo error of about 1.
    most = min(most, int(max(_FEWEST_DRAWS, 2 * parameters, _CELL_DRAWS / posterior.cells)))
    is_dealt = len(design.group) >= _MANY * parameters
    marginal = marginal_log_likelihood(posterior, most, dealt=is_dealt)
    values = marginal.values.reshape(-1, len(marginal.persons)).T
    pointwise, fitted, unreliable = -_log_mean_exp(-values), _log_mean_exp(values), 0
    if (uneven := values.std(axis=1) > _EVEN).any():
        values = values[uneven]
        if is_dealt:  # smoothing needs all the draws
            own = Design(design.model, design.data.of_persons(marginal.persons[uneven]))
            values = marginal_log_likelihood(Posterior(posterior.result, own), most).values
            values = values.reshape(-1, uneven.sum()).T
        log_weights, pareto_k = array_stats.psislw(values, axis=-1)
        pointwise[uneven], fitted[uneven] = logsumexp(log_weights + values, axis=1), _log_mean_exp(values)
        unreliable = int((pareto_k > min(0.7, 1 - 1 / np.log10(values.shape[1]))).sum())
    weights = design.data.weights[marginal.persons]
    return Loo(weights * pointwise, float(weights @ (fitted - pointwise)), unreliable, marginal.error)


def _log_mean_exp(values: np.ndarray) -> np.ndarray:
    return logsumexp(values, axis=1) - np.log(values.shape[1])
