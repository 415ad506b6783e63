"""Each person's marginal log-likelihood under each draw, and leave-one-person-out from it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bugsgen.analysis.posterior import Posterior, over_cohorts
from bugsgen.errors import DataError
from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.integration import Proposal
from bugsgen.likelihood.persons import Partition, Persons
from bugsgen.results import Result, load_result

_NODES = {0: 1, 1: 16, 2: 32, 3: 64, 4: 64}  # by the number of traits that are not integrated exactly
_AUDITED_DRAWS = 8
_FEW_PERSONS = 500  # below which the parameters move so much between draws that more nodes are needed


@dataclass(frozen=True)
class Marginal:
    """These are the persons' log-likelihoods with their traits integrated out."""

    values: np.ndarray  # (chain, draw, person)
    persons: np.ndarray  # those who have an observed cell
    error: float  # of the sum over persons, in one draw


def marginal_log_likelihood(posterior: Posterior, most: int | None = None) -> Marginal:
    design, draws = posterior.design, list(posterior.draws(most, persons=False))
    partition = Partition(design.model)
    count = _NODES.get(partition.remaining, 128) * (4 if len(design.group) < _FEW_PERSONS else 1)
    audited = np.linspace(0, len(draws) - 1, _AUDITED_DRAWS).astype(int)
    means = posterior.means

    def work(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        under = partial(Persons, np, cohort, partition)
        proposal = Proposal(centre := under(means), rng)

        def closely(persons: Persons) -> np.ndarray:
            return proposal.log_marginal(persons, *proposal.nodes(16 * count))

        # The same nodes serve every draw, so most of their error is the same too, and can be taken out.
        nodes = proposal.nodes(count)
        correction = closely(centre) - proposal.log_marginal(centre, *nodes)
        values = [proposal.log_marginal(under(draw), *nodes) + correction for draw in draws]
        return np.array(values + [closely(under(draws[at])) - values[at] for at in audited])

    values, misses = np.split(over_cohorts(design, count, work), [len(draws)])
    seen = np.unique(np.concatenate([cells.person for cells in design.data.cells.values()]))
    error = float(np.sqrt(np.mean(misses[:, seen].sum(axis=1) ** 2)))
    return Marginal(values[:, seen].reshape(posterior.chains, -1, len(seen)), seen, error)


def add_log_likelihood(result: Result) -> xr.DataTree:
    """The result with a `log_likelihood` group of persons, their traits integrated out, for `az.loo`."""
    tree = result if isinstance(result, xr.DataTree) else load_result(result)
    marginal = marginal_log_likelihood(posterior := Posterior(tree))
    coords = {dim: posterior.variables[dim].values for dim in ("chain", "draw")}
    coords["person"] = posterior.variables["person"].values[marginal.persons]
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
    marginal = marginal_log_likelihood(posterior, most)
    values = marginal.values.reshape(-1, len(marginal.persons)).T
    log_weights, pareto_k = array_stats.psislw(values, axis=-1)
    pointwise = logsumexp(log_weights + values, axis=1)
    fitted = logsumexp(values, axis=1) - np.log(values.shape[1])
    unreliable = int((pareto_k > min(0.7, 1 - 1 / np.log10(values.shape[1]))).sum())
    return Loo(pointwise, float((fitted - pointwise).sum()), unreliable, marginal.error)
