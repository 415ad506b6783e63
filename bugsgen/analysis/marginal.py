"""Each person's marginal log-likelihood under each draw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from bugsgen.analysis.cohorts import cohorts_of, joined, on_every_core
from bugsgen.analysis.posterior import Posterior
from bugsgen.likelihood.classes import OverClasses
from bugsgen.likelihood.conditionals import Conditionals
from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.integration import Integrand
from bugsgen.likelihood.persons import Partition
from bugsgen.likelihood.rules import Rule, first_level, node_count, turn
from bugsgen.model.arrays import Values
from bugsgen.results import Result, load_result

_AUDITED_DRAWS = 4
_TOLERANCE = 0.2  # of the sum over persons, in one draw
_PERSONAL_TOLERANCE = 0.005
_REFINEMENTS = 5
_FEWEST_DEALT = 20  # draws
_NODES_AT_ONCE = 8


@dataclass(frozen=True)
class Marginal:
    """These are the persons' log-likelihoods with their traits integrated out."""

    values: np.ndarray  # (chain, draw, person)
    persons: np.ndarray  # those who have an observed cell
    error: float  # of the sum over persons, in one draw


def marginal_log_likelihood(
    posterior: Posterior, most: int | None = None, *, dealt: bool = False
) -> Marginal:
    """Under about `most` draws.

    If they are `dealt`, each cohort gets only a few of them, as one chain. A person's values then have the
    right mean and variance, and the errors of those average out over the cohorts.
    """
    design, draws = posterior.design, list(posterior.draws(most, persons=False))
    size = Partition(design.model).remaining
    audited = [draws[at] for at in np.linspace(0, len(draws) - 1, _AUDITED_DRAWS).astype(int)]
    means, coarsest = posterior.means, first_level(size) - 1
    cohorts = cohorts_of(design, node_count(size, coarsest + 1), 0)
    hand = min(len(draws), max(_FEWEST_DEALT, len(draws) // len(cohorts))) if dealt else len(draws)

    def work(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        conditionals, count = Conditionals(cohort, means, rng), len(cohort.persons)

        def by_rule(level: int) -> Callable[[list[Values]], np.ndarray]:
            rule = Rule(size, level, count, rng)
            nodes = rule.nodes(turn(rng, size), count), rule.log_weights
            return lambda chosen: np.array([_in_parts(conditionals.under(each), *nodes) for each in chosen])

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
        if hand < len(draws):
            moves = _moves(rough, [draws[at] for at in rng.choice(len(draws), hand, replace=False)])
        else:
            moves = rough(draws) - coarse[0]
        return np.vstack([finest + moves, misses + (finest - fine[0]) / 2])

    values, misses = np.split(joined(cohorts, on_every_core(lambda each: work(*each), cohorts)), [hand])
    seen = np.flatnonzero(design.data.has_cells)
    error = float(np.sqrt(np.mean(misses[:, seen].sum(axis=1) ** 2)))
    return Marginal(values[:, seen].reshape(1 if dealt else posterior.chains, -1, len(seen)), seen, error)


def _in_parts(integrand: Integrand | OverClasses, nodes: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """Each person's log integral. A fine rule goes in parts, which stay in the processor's cache."""
    spans = (slice(first, first + _NODES_AT_ONCE) for first in range(0, len(nodes), _NODES_AT_ONCE))
    return np.logaddexp.reduce([integrand.log_marginal(nodes[span], log_weights[span]) for span in spans])


def _moves(at: Callable[[list[Values]], np.ndarray], draws: list[Values]) -> np.ndarray:
    """How far a few draws move each person's value from that at the posterior means, if it is quadratic.

    The moves are measured from these draws' own mean, since its distance from the posterior's would shift
    all persons together. That costs one degree of freedom, which the factor gives back.
    """
    centre = {name: np.mean([each[name] for each in draws], axis=0) for name in draws[0]}
    moves, factor = at(draws) - at([centre]), len(draws) / (len(draws) - 1)
    mean = moves.mean(axis=0)
    return factor * mean + np.sqrt(factor) * (moves - mean)


def add_log_likelihood(result: Result) -> xr.DataTree:
    """The result with a `log_likelihood` group of persons, their traits integrated out, for `az.loo`."""
    tree = result if isinstance(result, xr.DataTree) else load_result(result)
    marginal = marginal_log_likelihood(posterior := Posterior(tree))
    coords = {dim: posterior.variables[dim].values for dim in ("chain", "draw")}
    coords["person"] = np.array(posterior.design.data.persons)[marginal.persons]
    variables = {"marginal": (tuple(coords), marginal.values)}
    tree["log_likelihood"] = xr.DataTree(xr.Dataset(variables, coords, {"integration_error": marginal.error}))
    return tree
