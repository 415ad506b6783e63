"""Persons' abilities and speeds: of those who were fitted, and of new ones."""

from typing import Any

import numpy as np
import pandas as pd

from bugsgen.analysis.cohorts import over_cohorts
from bugsgen.analysis.posterior import Posterior
from bugsgen.data.newcomers import read_newcomers
from bugsgen.data.reader import Tabular
from bugsgen.errors import ModelError
from bugsgen.likelihood.conditionals import STATISTICS, Conditionals
from bugsgen.likelihood.design import Cohort, Design
from bugsgen.likelihood.persons import Partition
from bugsgen.likelihood.rules import node_count
from bugsgen.results import Result, opened

_PARAMETER_DRAWS = 64
_WELL_KNOWN = (
    2000  # persons behind each item and group, from which on their uncertainty adds under 1% to an SD
)


def score(result: Result, data: Tabular | None = None, *, plausible: int = 0, **keys: Any) -> pd.DataFrame:
    """Each person's mean, SD, 95% interval and reliability on each trait, and `plausible` values.

    `data`, a DataFrame or a path, holds new persons; it is read by the fit's own data keys, which keyword
    arguments override as for `read_data`. Items or times that it lacks are missing.
    Without it, the persons are those of the fit.
    """
    with opened(result) as tree:
        posterior = Posterior(tree)
        most = min(posterior.chains * posterior.length, _PARAMETER_DRAWS)
        if not 0 <= plausible <= most:
            raise ModelError(f"plausible must be from 0 to {most}")
        if data is not None:
            model, fitted = posterior.design.model, posterior.design.data
            design = Design(model, read_newcomers(data, model, fitted, keys))
            return _table(posterior, design, person_statistics(posterior, design, plausible))
        if unused := [key for key, value in keys.items() if value is not None]:
            raise ModelError(f"{unused[0]} would have no effect without the data of new persons")
        return fitted_persons(posterior, plausible)


def fitted_persons(posterior: Posterior, plausible: int = 0) -> pd.DataFrame:
    design, rows = posterior.design, len(STATISTICS) + plausible
    if posterior.has_person_draws:
        statistics = np.concatenate(
            [_statistics(each, plausible) for each in posterior.person_chunks()], axis=-1
        )
    elif (kept := posterior.result.children.get("persons")) and rows <= kept.sizes["statistic"]:
        by_trait = {name: kept.dataset[name][:rows].values for name in design.population.person_dims}
        statistics = design.population.joined(by_trait).mT
    else:
        statistics = person_statistics(posterior, design, plausible)
    return _table(posterior, design, statistics)


def person_statistics(posterior: Posterior, design: Design, plausible: int) -> np.ndarray:
    """As (statistic or plausible value, entry, person), for the persons of any design of the fitted model.

    Draws of the parameters carry the items' uncertainty; these persons do not change them.
    """
    means, draws = posterior.means, list(posterior.draws(_PARAMETER_DRAWS, persons=False))
    averaged = [means] if posterior.design.peer_counts.min() >= _WELL_KNOWN else draws
    chosen = [draws[at] for at in np.linspace(0, len(draws) - 1, plausible).astype(int)]

    def work(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        conditionals = Conditionals(cohort, means, rng)
        return np.array([*conditionals.statistics(averaged), *map(conditionals.draw, chosen)], np.float32)

    return over_cohorts(design, node_count(Partition(design.model).remaining, 2), work, posterior.seed)


def _statistics(draws: np.ndarray, plausible: int) -> np.ndarray:
    """From (draw, trait, person). A plausible value is one whole draw, so its traits go together."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(draws, 0, -1)), axis=-1)
    moments = ordered.mean(axis=-1, dtype=float), ordered.std(axis=-1, ddof=len(draws) > 1, dtype=float)
    ends = np.quantile(ordered, [0.025, 0.975], axis=-1, overwrite_input=True)
    return np.array([*moments, *ends, *draws[np.linspace(0, len(draws) - 1, plausible).astype(int)]])


def _population_variances(posterior: Posterior) -> np.ndarray:
    """As (group, trait): the residual variance, and what the covariates explain among the fitted persons."""
    population, variances = posterior.design.population, []
    for cohort in posterior.design.cohorts:
        own = cohort.own(posterior.means)
        explained = _variance(cohort.means(own), posterior.design.data.weights[cohort.persons])
        variances.append(np.diag(population.covariance(own)) + explained)
    return np.array(variances)


def _table(posterior: Posterior, design: Design, statistics: np.ndarray) -> pd.DataFrame:
    variances = _population_variances(posterior)
    columns: dict[str, np.ndarray] = {}
    for trait, rows, variance in zip(
        design.model.population.labels, statistics.astype(float).swapaxes(0, 1), variances.T, strict=True
    ):
        columns |= {f"{trait}_{name}": row for name, row in zip(STATISTICS, rows, strict=False)}
        columns[f"{trait}_reliability"] = (1 - rows[1] ** 2 / variance[design.group]).clip(0)
        columns |= {f"{trait}_pv{number}": row for number, row in enumerate(rows[len(STATISTICS) :], 1)}
    return pd.DataFrame(columns, pd.Index(design.data.persons, name="person"))


def _variance(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the persons, for whom one column may stand."""
    rows = np.broadcast_to(rows, (len(rows), len(weights)))
    return np.average((rows - np.average(rows, 1, weights, keepdims=True)) ** 2, 1, weights)


def reliabilities(persons: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The share of each trait's variance that the persons' means hold."""
    traits, weights = design.population.labels, design.data.weights
    between = _variance(np.array([persons[f"{trait}_mean"] for trait in traits]), weights)
    within = np.average([persons[f"{trait}_sd"] ** 2 for trait in traits], 1, weights)
    columns = {"reliability": between / (between + within), "typical_sd": np.sqrt(within)}
    return pd.DataFrame(columns, pd.Index(traits, name="trait"))
