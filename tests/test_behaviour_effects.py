"""Dependence, engagement and omission, on data that NumPy draws with and without their effect."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bugsgen

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
PERSONS, ITEMS = 800, [f"i{at + 1}" for at in range(16)]
D, XI = np.linspace(-0.5, 2, 16), np.resize([3.6, 4.4, 4.0], 16)
TRUE = pd.Series(
    [*D, *XI, -0.4],
    [
        *(f"{name}[{item}]" for name in ("d", "xi") for item in ITEMS),
        "Cor_person[theta[general], tau[general]]",
    ],
)
STATEMENTS = {
    "engagement": "engagement ~ rasch",
    "dependence": "dependence on residual",
    "omission": "omission ~ rasch",
}


def drawn(effect):
    """A table, and which of its cells are guesses."""
    rng, shape = np.random.default_rng(1), (PERSONS, 16)
    correlation = [[1, -0.4, 0.6], [-0.4, 1, -0.3], [0.6, -0.3, 1]]
    ability, speed, effort = rng.multivariate_normal(np.zeros(3), correlation, PERSONS).T[..., None]
    z, is_guess = rng.standard_normal(shape), np.zeros(shape, bool)
    right = 1.0 * (rng.logistic(ability + D + 0.6 * z * (effect == "dependence")) > 0)
    log_times = XI - 0.35 * speed + 0.45 * z
    if effect == "engagement":
        is_guess = rng.logistic(2.9 + 1.5 * effort, size=shape) < 0
        right[is_guess], log_times[is_guess] = (
            rng.random(is_guess.sum()) < 0.25,
            rng.normal(1.8, 0.6, is_guess.sum()),
        )
    # Without the effect, items are omitted at random.
    right[rng.logistic(-1.5 - 2.5 * effort if effect == "omission" else -3, size=shape) > 0] = 9
    return pd.DataFrame(
        np.c_[right, np.exp(log_times)], columns=ITEMS + [f"{item}_time" for item in ITEMS]
    ), is_guess


def fit(frame, statement=""):
    text = f"accuracy ~ rasch; time ~ lognormal; data {{ time_unit = seconds; omitted = 9 }}; {statement}"
    result = bugsgen.fit(bugsgen.parse(text), frame, engine="nuts", seed=1, max_minutes=5, progress=False)
    print(statement, result.attrs["diagnosis"], round(result.attrs["cpu_seconds"]))
    assert result.attrs["converged"]
    return result


def errors(result):
    """In posterior SDs."""
    table = bugsgen.summary(result).loc[TRUE.index]
    return (table["mean"] - TRUE) / table["sd"]


@pytest.mark.parametrize(
    "effect", [pytest.param("engagement", marks=pytest.mark.telling), "dependence", "omission"]
)
def test_it_gives_back_what_the_plain_model_misses(effect):
    frame, is_guess = drawn(effect)
    plain, own = fit(frame), fit(frame, STATEMENTS[effect])
    missed, found, table = errors(plain), errors(own), bugsgen.summary(own)
    print(
        {
            "plain": missed.abs().max(),
            "own": found.abs().max(),
            "correlations": (missed.iloc[-1], found.iloc[-1]),
        }
    )
    assert found.abs().max() < 3.5
    assert (found**2).mean() < (missed**2).mean()
    if effect == "dependence":
        assert table["mean"]["mu_dependence"] == pytest.approx(0.6, abs=3 * table["sd"]["mu_dependence"])
        assert bugsgen.compare({"plain": plain, "own": own}).index[0] == "own"
    if effect == "omission":
        assert table["mean"]["Cor_person[theta[general], nu[general]]"] == pytest.approx(-0.6, abs=0.1)
    if effect == "engagement":
        chances = bugsgen.summary(own, "cells")["p_rapid"].dropna()
        truth = pd.DataFrame(is_guess, map(str, range(1, PERSONS + 1)), ITEMS).stack()[chances.index]
        area = stats.mannwhitneyu(chances[truth], chances[~truth]).statistic / truth.sum() / (~truth).sum()
        print({"guessed": truth.mean(), "auc": area})
        assert area > 0.95
        assert abs(missed.iloc[-1]) > 3.5


@pytest.mark.parametrize("effect", STATEMENTS)
def test_without_the_effect_it_finds_none_and_leaves_the_rest_alone(effect):
    frame, _ = drawn(None)
    own = fit(frame, STATEMENTS[effect])
    table = bugsgen.summary(own)
    print(shift := (errors(own) - errors(fit(frame))).abs().max())
    assert shift < 0.3
    if effect == "engagement":
        print(share := bugsgen.summary(own, "cells")["p_rapid"].mean())
        assert share < 0.002
    else:
        row = table.loc[
            "mu_dependence" if effect == "dependence" else "Cor_person[theta[general], nu[general]]"
        ]
        assert abs(row["mean"]) < 3 * row["sd"]
