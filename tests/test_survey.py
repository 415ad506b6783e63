"""Survey designs: reading them, and the estimates and errors that they give."""

import numpy as np
import pandas as pd
import pytest
from support import simulated

import bugsgen
from bugsgen.data.survey import Tally

TEXT = "items i1 .. i7; time ~ lognormal; data { time_unit = seconds; %s }"
REPLICATED = 'weight = w; replicate_weights = "rw{n}"; replicate_scale = 0.05'


def surveyed(persons=40):
    rng = np.random.default_rng(2)
    weights = rng.uniform(5, 50, persons)
    replicates = {f"rw{n + 1}": weights * rng.choice([0.5, 1.5], persons) for n in range(12)}
    return simulated(persons, missing=0).assign(w=weights, school=np.arange(persons) // 4, **replicates)


@pytest.mark.parametrize("keys", ["weight = w", "weight = w; cluster = school", REPLICATED])
def test_the_variance_of_a_weighted_sum_is_the_textbooks(keys):
    frame, vectors = surveyed(), np.random.default_rng(1).normal(1, 1, (40, 3))
    survey = bugsgen.read_data(frame, bugsgen.parse(TEXT % keys)).survey
    tally = Tally(survey, 3)
    for persons in np.split(np.random.default_rng(1).permutation(40), 4):
        tally.add(persons, vectors[persons].T)
    unit = frame["w"].mean()
    if "replicate" in keys:
        totals = frame.filter(like="rw").to_numpy().T @ vectors - frame["w"].to_numpy() @ vectors
        expected = 0.05 * totals.T @ totals / unit**2
    else:
        terms = pd.DataFrame(vectors * frame[["w"]].to_numpy() / unit)
        totals = terms.groupby(frame["school"]).sum() if "cluster" in keys else terms
        expected = len(totals) * totals.cov()
    np.testing.assert_allclose(tally.variance(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("keys", "changes", "cause"),
    [
        ("weight = w", {"w": [1.0] * 39 + [-1]}, "is not a weight"),
        ("weight = w", {"w": [1.0] * 39 + [None]}, "is not a weight"),
        ("weight = w", {"w": 0}, "fewer than 10 persons have a weight"),
        ("weight = weights", {}, "weights"),
        ("cluster = school", {"school": [1, 2] * 20}, "names 2 clusters"),
        ('weight = w; replicate_weights = "rw{n}"', {}, "needs the data key replicate_scale"),
        (REPLICATED.replace("rw{", "r{"), {}, "0 columns are named like"),
        (REPLICATED, {"rw3": 1.5}, "not factors"),
        (REPLICATED + "; cluster = school", {}, "leave cluster out"),
    ],
)
def test_a_wrong_design_is_refused(keys, changes, cause):
    with pytest.raises(bugsgen.BugsgenError, match=cause):
        bugsgen.read_data(surveyed().assign(**changes), bugsgen.parse(TEXT % keys))


@pytest.mark.parametrize("engine", ["jags", "nuts"])
def test_other_engines_refuse_weights_and_name_the_one_that_takes_them(engine):
    with pytest.raises(bugsgen.ModelError, match="--engine marginal"):
        bugsgen.fit(bugsgen.parse(TEXT % "weight = w"), surveyed(), engine=engine)


def test_generated_code_refuses_weights():
    with pytest.raises(bugsgen.ModelError, match="--engine marginal"):
        bugsgen.generate(bugsgen.parse(TEXT % "weight = w"))


def estimates(keys, frame):
    model = bugsgen.parse(TEXT.replace("time ~", "accuracy ~ rasch; time ~") % keys)
    result = bugsgen.fit(model, frame, engine="marginal", ess=1500, seed=1, progress=False)
    return bugsgen.summary(result).filter(regex=r"^(d|xi|omega|Sigma_person)\[", axis=0)


@pytest.mark.slow
@pytest.mark.telling
def test_whole_weights_give_the_estimates_that_counts_give():
    frame = simulated(1500)
    frame["w"] = 1 + 3 * (frame["i1"] == 1) + (frame["i2_time"] > 70)
    weighted, counted, plain = (estimates(keys, frame) for keys in ("weight = w", "count = w", ""))
    assert (abs(weighted["mean"] - counted["mean"]) / weighted["sd"]).max() < 0.25
    assert (abs(plain["mean"] - counted["mean"]) / weighted["sd"]).max() > 5


@pytest.mark.slow
@pytest.mark.telling
def test_copies_within_a_cluster_add_no_certainty():
    frame = simulated(800).assign(school=np.arange(800))
    once, copied = (estimates("cluster = school", pd.concat([frame] * n, ignore_index=True)) for n in (1, 4))
    np.testing.assert_allclose(copied["sd"], once["sd"], rtol=0.12)
    # A time's intensity is about the mean of its logs, whose error is known.
    assert copied["sd"]["xi[i1]"] == pytest.approx(np.log(frame["i1_time"]).sem(), rel=0.1)
