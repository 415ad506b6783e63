"""Each person's probability of each attribute or class, and how often such a decision is right."""

from typing import Any

import numpy as np
import pandas as pd

from bugsgen.analysis.cohorts import over_cohorts
from bugsgen.analysis.posterior import Posterior
from bugsgen.likelihood.conditionals import Conditionals
from bugsgen.likelihood.design import Cohort, Design
from bugsgen.model.profiles import Profiles

_NODES = 16


def mastery(posterior: Posterior, design: Design) -> dict[str, Any]:
    """Columns for the persons of any design of this model. The rates are those among the fitted persons."""
    profiles = design.model.profiles
    assert profiles
    fitted = _chances(posterior, posterior.design)
    chances = fitted if design is posterior.design else _chances(posterior, design)
    weights, columns = posterior.design.data.weights, dict[str, Any]()
    for label, own, of_fitted in zip(
        _labels(profiles), profiles.patterns.T @ chances, profiles.patterns.T @ fitted, strict=True
    ):
        columns[f"{label}_p"], columns[f"{label}_base_rate"] = own, np.average(of_fitted, weights=weights)
        # If the model holds, a decision by the larger probability is right with that very probability.
        columns[f"{label}_accuracy"] = np.average(np.maximum(of_fitted, 1 - of_fitted), weights=weights)
    by_set = profiles.sets.T @ chances
    return columns | {
        "likeliest": np.array(profiles.labels)[by_set.argmax(axis=0)],
        "likeliest_p": by_set.max(axis=0),
    }


def _labels(profiles: Profiles) -> list[str]:
    return [f"{profiles.name}[{column}]" for column in profiles.columns]


def _chances(posterior: Posterior, design: Design) -> np.ndarray:
    """As (profile, person)."""
    means, draws = posterior.means, posterior.for_scoring

    def work(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        return Conditionals(cohort, means, rng).averaged("profile_chances", draws)

    return over_cohorts(design, _NODES, work, posterior.seed).clip(0, 1)


def classification(persons: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Each attribute's or class's base rate and accuracy; and the accuracy of the likeliest whole profile."""
    if not (profiles := design.model.profiles):
        return pd.DataFrame()
    rows = {
        label: [persons[f"{label}_{name}"].iloc[0] for name in ("base_rate", "accuracy")]
        for label in _labels(profiles)
    }
    rows["likeliest"] = [np.nan, np.average(persons["likeliest_p"], weights=design.data.weights)]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="decision"), ["base_rate", "accuracy"])
