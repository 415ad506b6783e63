"""`add_predictive`: the groups that ArviZ needs for predictive checks and for a prior's sensitivity."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from bugsgen.analysis.marginal import add_log_likelihood
from bugsgen.analysis.posterior import Posterior
from bugsgen.engines.store import BUDGET_BYTES
from bugsgen.errors import ModelError, warn
from bugsgen.likelihood.derived import reported
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.prior import log_priors
from bugsgen.model.arrays import Values
from bugsgen.model.family import ENGAGEMENT
from bugsgen.results import Result, load_result
from bugsgen.studies.outcomes import drawn_cells
from bugsgen.studies.scenario import true_values
from bugsgen.studies.truth import Truth


def add_predictive(result: Result, *, draws: int = 400, seed: int = 0) -> xr.DataTree:
    """The result with `posterior_predictive`, `prior`, `prior_predictive`, `log_prior` and `log_likelihood`.

    The first three have about `draws` draws, or as many as fit the memory budget. The last two have all.
    """
    if draws < 1 or seed < 0:
        raise ModelError("draws must be 1 or more, and seed 0 or more")
    tree = result if isinstance(result, xr.DataTree) else load_result(result)
    posterior, rng = Posterior(tree), np.random.default_rng(seed)
    design, sample = posterior.design, {dim: posterior.variables[dim].values for dim in ("chain", "draw")}
    # Two groups of single-precision cells share the budget. Thinning may keep up to twice what is asked.
    most = max(1, min(draws, BUDGET_BYTES // (3 * 4 * posterior.cells)))
    thinned = sample | {"draw": sample["draw"][:: posterior.stride(most)]}
    tree["posterior_predictive"] = _replicates(design, posterior.draws(most), thinned, rng)

    drawn, truth = list[Values](), Truth.of_prior(design)

    def from_prior() -> Values:
        values = {name: np.nan_to_num(each) for name, each in true_values(truth, design, rng).items()}
        drawn.append(
            {name: each for name, each in values.items() if "person" not in design.layout.dims[name]}
        )
        return values

    one_chain = {"chain": np.arange(1), "draw": np.arange(most)}
    tree["prior_predictive"] = _replicates(design, (from_prior() for _ in range(most)), one_chain, rng)
    labelled = reported(design, {name: np.array([[each[name] for each in drawn]]) for name in drawn[0]})
    variables = {name: ((*one_chain, *dims), values) for name, (dims, values) in labelled.items()}
    tree["prior"] = xr.Dataset(
        variables, one_chain | {dim: design.coords[dim] for dims, _ in labelled.values() for dim in dims}
    )

    kept = {name: np.nan_to_num(posterior.variables[name].values) for name in drawn[0]}
    densities = log_priors(design, kept, rng)
    tree["log_prior"] = xr.Dataset({name: (tuple(sample), each) for name, each in densities.items()}, sample)
    if "log_likelihood" in tree:
        return tree
    if 8 * posterior.count(None) * len(design.group) > BUDGET_BYTES:
        warn("log_likelihood is left out, as it exceeds the memory budget; add_log_likelihood adds it anyway")
        return tree
    return add_log_likelihood(tree)


def _replicates(
    design: Design, draws: Iterable[Values], coords: dict[str, np.ndarray], rng: np.random.Generator
) -> xr.Dataset:
    """New outcomes in the observed cells, under each draw."""
    shape, roles = (
        tuple(map(len, coords.values())),
        [side.role for side in design.model.sides if side.role != ENGAGEMENT],
    )
    arrays = {role: np.empty((*shape, len(design.data.cells[role.name])), np.float32) for role in roles}
    for at, draw in zip(np.ndindex(shape), draws, strict=True):
        with np.errstate(over="ignore"):  # a wide prior reaches far
            cells = drawn_cells(design, draw, rng).cells
            for role, array in arrays.items():
                array[at] = cells[role.name].value
    return xr.Dataset(
        {role.outcome: ((*coords, f"{role.outcome}_cell"), each) for role, each in arrays.items()}, coords
    )
