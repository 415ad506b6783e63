"""Persons' abilities and speeds: of those who were fitted, and of new ones."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bugsgen.analysis.posterior import Posterior, over_cohorts
from bugsgen.data.newcomers import read_newcomers
from bugsgen.data.reader import Tabular
from bugsgen.errors import ModelError
from bugsgen.likelihood.design import Cohort, Design
from bugsgen.likelihood.integration import Proposal
from bugsgen.likelihood.persons import Partition, Persons
from bugsgen.results import Result, opened

_STATISTICS = ("mean", "sd", "q2.5", "q97.5")
_PARAMETER_DRAWS, _NODES, _DRAWS_EACH = 64, 64, 16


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
            return _new_persons(
                posterior, Design(model, read_newcomers(data, model, fitted, keys)), plausible
            )
        if unused := [key for key, value in keys.items() if value is not None]:
            raise ModelError(f"{unused[0]} would have no effect without the data of new persons")
        return fitted_persons(posterior, plausible)


def fitted_persons(posterior: Posterior, plausible: int = 0) -> pd.DataFrame:
    statistics = [_statistics(draws, plausible) for draws in posterior.person_chunks()]
    return _table(posterior, posterior.design, np.concatenate(statistics, axis=-1))


def _new_persons(posterior: Posterior, design: Design, plausible: int) -> pd.DataFrame:
    """Draws of the parameters carry the items' uncertainty; the new persons do not change them."""
    draws = list(posterior.draws(_PARAMETER_DRAWS, persons=False))
    means, partition = posterior.means, Partition(design.model)

    def work(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        under = partial(Persons, np, cohort, partition)
        proposal = Proposal(under(means), rng)
        traits = [proposal.draws(under(draw), _NODES, _DRAWS_EACH) for draw in draws]
        return _statistics(np.concatenate(traits), plausible)

    return _table(posterior, design, over_cohorts(design, _NODES, work))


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
        variances.append(np.diag(population.covariance(own)) + cohort.means(own).var(axis=1))
    return np.array(variances)


def _table(posterior: Posterior, design: Design, statistics: np.ndarray) -> pd.DataFrame:
    variances = _population_variances(posterior)
    columns: dict[str, np.ndarray] = {}
    for trait, rows, variance in zip(
        design.model.population.labels, statistics.swapaxes(0, 1), variances.T, strict=True
    ):
        columns |= {f"{trait}_{name}": row for name, row in zip(_STATISTICS, rows, strict=False)}
        columns[f"{trait}_reliability"] = (1 - rows[1] ** 2 / variance[design.group]).clip(0)
        columns |= {f"{trait}_pv{number}": row for number, row in enumerate(rows[len(_STATISTICS) :], 1)}
    return pd.DataFrame(columns, pd.Index(design.data.persons, name="person"))


def reliabilities(persons: pd.DataFrame, traits: list[str]) -> pd.DataFrame:
    """The share of each trait's variance that the persons' means hold."""
    between = np.array([persons[f"{trait}_mean"].var(ddof=0) for trait in traits])
    within = np.array([(persons[f"{trait}_sd"] ** 2).mean() for trait in traits])
    columns = {"reliability": between / (between + within), "typical_sd": np.sqrt(within)}
    return pd.DataFrame(columns, pd.Index(traits, name="trait"))
