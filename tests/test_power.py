"""The checks and the comparison, on data where the truth is known."""

import runpy

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import bugsgen
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.summaries import Tables

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
ITEMS = [f"i{at + 1}" for at in range(16)]
TIMES = [f"{item}_time" for item in ITEMS]
RIGHT = "qmatrix Q { a: i1 .. i8; b: i9 .. i16 }"


def drawn(seed, one_speed=False, persons=400):
    rng, loads = np.random.default_rng(seed), np.arange(16) // 8
    correlation = np.kron([[0.4, -0.3], [-0.3, 0.4]], np.ones((2, 2))) + 0.6 * np.eye(4)
    traits = rng.multivariate_normal(np.zeros(4), correlation, persons)
    responses = rng.logistic(1.3 * traits[:, loads] + rng.normal(0.5, 1, 16)) > 0
    times = np.exp(rng.normal(rng.normal(4, 0.4, 16) - 0.4 * traits[:, 2 + loads * (not one_speed)], 0.5))
    return pd.DataFrame(np.hstack([responses, times]), columns=ITEMS + TIMES)


def fit(frame, qmatrix=RIGHT, speeds="(Q)"):
    text = f"{qmatrix}; accuracy ~ rasch(Q); time ~ lognormal{speeds}; data {{ time_unit = seconds }}"
    keys = {"engine": "nuts", "chains": 2, "burnin": 200, "draws": 250, "seed": 1, "progress": False}
    return bugsgen.fit(bugsgen.parse(text), frame, **keys)


def test_false_alarms_are_at_or_under_their_level():
    rates = []
    for seed in range(20):
        tables = Tables(Posterior(fit(drawn(seed))))
        row = dict(tables["person_fit"].filter(like="flagged").mean())
        for name in ("item_fit", "item_pairs"):
            row |= {f"{name} p": (tables[name]["p"] < 0.05).mean(), name: tables[name]["flagged"].any()}
        rates.append(row)
    print(found := pd.DataFrame(rates).mean())
    assert (found.filter(like="item") <= 0.05).all()
    assert found.filter(like="flagged").between(0.03, 0.06).all()


def test_a_wrong_qmatrix_is_caught_and_ranked_below_the_right_one():
    frame = drawn(1)
    wrong = fit(frame, "qmatrix Q { a: i1 .. i6; b: i7 .. i16 }")
    assert set(bugsgen.summary(wrong, "item_pairs").reset_index().loc[0, ["item", "item2"]]) == {"i7", "i8"}
    assert bugsgen.summary(wrong, "item_pairs")["flagged"].iloc[0]
    last = bugsgen.compare(wrong, fit(frame)).iloc[-1]
    assert (last.name, last["elpd_diff"] < -3 * last["se_diff"]) == ("model (1)", True)


@pytest.mark.parametrize("first", [0, 11], ids=["throughout", "on the last five items"])
def test_rapid_guessers_are_flagged(first):
    frame, rng, shape = drawn(1), np.random.default_rng(2), (20, 16 - first)
    frame.loc[:19, ITEMS[first:]] = 1.0 * (rng.random(shape) < 0.25)
    frame.loc[:19, TIMES[first:]] = rng.lognormal(np.log(4), 0.5, shape)
    flagged = (
        bugsgen.summary(fit(frame), "person_fit")[["flagged_time", "flagged_speed"]].any(axis=1).to_numpy()
    )
    print(flagged[:20].mean(), flagged[20:].mean())
    assert flagged[:20].mean() >= 0.9
    assert flagged[20:].mean() <= 0.1


@pytest.mark.parametrize("seed", range(3))
def test_several_speeds_are_not_preferred_where_there_is_one(seed):
    frame = drawn(seed, one_speed=True)
    table = bugsgen.compare(fit(frame), fit(frame, speeds=""))
    print(table.T)
    assert table["elpd_diff"]["model (2)"] >= -table["se_diff"]["model (2)"]


@pytest.mark.telling
def test_persons_who_knew_some_items_beforehand_are_found():
    # One data set has only 100 such persons, so its share is off by 0.05.
    design, found = runpy.run_path(ROOT / "benchmarks/forensics.py")["preknowledge"], []
    for frame, knew in (design(seed=seed) for seed in (1, 2, 3)):
        table = bugsgen.summary(fit(frame, "qmatrix Q { a: i1 .. i16 }"), "person_fit")
        found.append(table["flagged_preknowledge"].groupby(knew).mean())
    print(shares := sum(found) / len(found))
    assert shares[True] >= 0.6
    assert shares[False] <= 0.05
