"""Persons' abilities and speeds: of those who were fitted, and of new ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bugsgen.analysis.cohorts import over_cohorts
from bugsgen.analysis.mastery import mastery
from bugsgen.analysis.posterior import PARAMETER_DRAWS, Posterior
from bugsgen.data.newcomers import read_newcomers, responses_alone
from bugsgen.data.reader import Tabular
from bugsgen.errors import ModelError, unknown
from bugsgen.language.syntax import number
from bugsgen.likelihood.conditionals import STATISTICS, Conditionals
from bugsgen.likelihood.design import Cohort, Design
from bugsgen.likelihood.persons import Partition
from bugsgen.likelihood.rules import node_count
from bugsgen.model.family import ACCURACY
from bugsgen.model.priors import spell
from bugsgen.results import Result, opened

USING = "all", "accuracy"


def score(
    result: Result,
    data: Tabular | None = None,
    *,
    plausible: int = 0,
    using: str = "all",
    cut: float | Mapping[str, float] | None = None,
    **keys: Any,
) -> pd.DataFrame:
    """Each person's mean, SD, 95% interval and reliability on each trait, and `plausible` values.

    `data`, a DataFrame or a path, holds new persons; it is read by the fit's own data keys, which keyword
    arguments override as for `read_data`. Items or times that it lacks are missing.
    Without it, the persons are those of the fit.

    `using="accuracy"` scores from the responses alone. `cut` adds the probability that an ability exceeds
    it; a dict gives each dimension its own.
    """
    with opened(result) as tree:
        posterior = Posterior(tree)
        design, most = posterior.design, min(posterior.chains * posterior.length, PARAMETER_DRAWS)
        if not 0 <= plausible <= most:
            raise ModelError(f"plausible must be from 0 to {most}")
        if using not in USING:
            raise ModelError(unknown("value of using,", using, USING))
        if (using != "all" or cut is not None) and not design.model.side(ACCURACY):
            raise ModelError("this fit has no accuracy, so neither `using` nor `cut` applies")
        cuts = _cuts(design, cut)
        if data is not None:
            design = Design(
                design.model, read_newcomers(data, design.model, design.data, keys, using != "all")
            )
        elif unused := [key for key, value in keys.items() if value is not None]:
            raise ModelError(f"{unused[0]} would have no effect without the data of new persons")
        elif using != "all":
            if design.model.data.rapid:
                raise ModelError(
                    "times decided which responses this fit kept; give the data file to score from all"
                )
            design = Design(design.model, responses_alone(design.model, design.data))
        if design is posterior.design:
            table = fitted_persons(posterior, plausible)
        else:
            table = _table(posterior, design, person_statistics(posterior, design, plausible))
        for trait, value in cuts.items():
            at = list(table.columns).index(f"{trait}_reliability") + 1
            table.insert(at, f"{trait}_p_over_{spell(value)}", _exceedance(table, trait, value))
        return table.assign(**_provenance(design, plausible))


def _cuts(design: Design, cut: float | Mapping[str, float] | None) -> dict[str, float]:
    """By the label of the trait."""
    if cut is None or not (side := design.model.side(ACCURACY)):
        return {}
    if not side.dimensions:
        raise ModelError("this fit has attributes and no ability; their probabilities need no cut")
    found, positions = dict[str, float](), design.population.trait_positions(side)
    for name, value in (cut if isinstance(cut, Mapping) else dict.fromkeys(side.measured, cut)).items():
        if name not in side.dimensions:
            raise ModelError(unknown("ability", str(name), side.dimensions))
        try:
            found |= {
                design.population.labels[at]: number(value)
                for at in positions[:, side.dimensions.index(name)]
            }
        except ValueError as error:
            raise ModelError(f"cut {error}") from None
    return found


def _exceedance(table: pd.DataFrame, trait: str, cut: float) -> np.ndarray:
    """The trait is taken as middle + b z + c z^2 for a normal z, which has its mean and its interval."""
    mean, lower, upper = (table[f"{trait}_{name}"].to_numpy() for name in ("mean", "q2.5", "q97.5"))
    end = ndtri(0.975)
    b, c = (upper - lower) / (2 * end), ((upper + lower) / 2 - mean) / (end**2 - 1)
    rise = cut - (mean - c)
    return ndtr(-2 * rise / (b + np.sqrt((b**2 + 4 * c * rise).clip(0))))


def _provenance(design: Design, plausible: int) -> dict[str, str]:
    """What the scores rest on, as columns that travel with them."""
    sides = [name for name, cells in design.data.observed.items() if len(cells)]
    used = ", ".join(dict.fromkeys([*sides, *(term.column for term in design.model.person_terms)]))
    return {"using": used} | ({"pv_conditioned_on": used} if plausible else {})


def fitted_persons(posterior: Posterior, plausible: int = 0) -> pd.DataFrame:
    design, rows = posterior.design, len(STATISTICS) + plausible
    if not design.population.labels:
        statistics = np.empty((rows, 0, len(design.group)))
    elif posterior.has_person_draws:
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
    means, averaged = posterior.means, posterior.for_scoring
    draws, entries = list(posterior.draws(PARAMETER_DRAWS, persons=False)), len(design.population.labels)
    chosen = [draws[at] for at in np.linspace(0, len(draws) - 1, plausible).astype(int)]

    def work(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        conditionals = Conditionals(cohort, means, rng)
        return np.array(
            [*conditionals.statistics(averaged), *(conditionals.draw(each)[:entries] for each in chosen)],
            np.float32,
        )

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
        variances.append(np.diag(population.overall(own)[1]) + explained)
    return np.array(variances)


def _table(posterior: Posterior, design: Design, statistics: np.ndarray) -> pd.DataFrame:
    variances = _population_variances(posterior)
    columns: dict[str, np.ndarray] = {}
    for trait, rows, variance in zip(
        design.model.population.labels, statistics.astype(float).swapaxes(0, 1), variances.T, strict=True
    ):
        columns |= {f"{trait}_{name}": row for name, row in zip(STATISTICS, rows, strict=False)}
        columns[f"{trait}_reliability"] = (1 - rows[1] ** 2 / variance[design.group]).clip(0)
        columns |= {f"{trait}_pv{at}": row for at, row in enumerate(rows[len(STATISTICS) :], 1)}
    columns |= mastery(posterior, design) if design.model.profiles else {}
    return pd.DataFrame(columns, pd.Index(design.data.persons, name="person"))


def _variance(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the persons, for whom one column may stand."""
    rows = np.broadcast_to(rows, (len(rows), len(weights)))
    return np.average((rows - np.average(rows, 1, weights, keepdims=True)) ** 2, 1, weights)


def reliabilities(persons: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The share of each trait's variance that the persons' means hold."""
    traits, weights = design.population.labels, design.data.weights
    if not traits:
        return pd.DataFrame()
    between = _variance(np.array([persons[f"{trait}_mean"] for trait in traits]), weights)
    within = np.average([persons[f"{trait}_sd"] ** 2 for trait in traits], 1, weights)
    columns = {"reliability": between / (between + within), "typical_sd": np.sqrt(within)}
    return pd.DataFrame(columns, pd.Index(traits, name="trait"))
