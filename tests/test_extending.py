"""Families that no release has, which use all that a predictor may read."""

import numpy as np
import pytest
from family_cases import table
from scipy import special, stats
from support import BETWEEN, ITEMS, LONG, as_reported, assert_same_posterior, start_draw
from test_targets import execute, require, stanc

import bugsgen
from bugsgen.families import FAMILIES
from bugsgen.families.common import EASINESS, SLOPE
from bugsgen.likelihood.persons import Partition
from bugsgen.likelihood.preparation import design_for
from bugsgen.model.expressions import Applied, Item, Parameter, Trait
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.priors import Normal
from bugsgen.model.response_heads import Bernoulli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
S = Item(Parameter("s", "weight", Normal(0, 0.1)))


@ACCURACY.family
def two_traits():
    return Bernoulli(0.3 * Trait(dimension=2) + Trait(SLOPE) + EASINESS)


@ACCURACY.family
def named_s():
    return Bernoulli(Applied("exp", S) * Trait() + EASINESS)


@ACCURACY.family
def hasty():
    return Bernoulli(Trait() + EASINESS - S * Trait(side=TIME))


@ACCURACY.family
def named_l():
    return Bernoulli(Trait() + EASINESS + Item(Parameter("L", "shift", Normal(0, 1))))


LOGITS = {
    "two_traits": lambda v: v["theta"] @ np.nan_to_num(v["a"]).T + 0.3 * v["theta"][:, [1]] + v["d"],
    "named_s": lambda v: np.exp(v["s"]) * (v["theta"] @ BETWEEN.T) + v["d"],
    "hasty": lambda v: v["theta"] @ BETWEEN.T + v["d"] - v["s"] * v["tau"],
}
every_family = pytest.mark.parametrize("name", LOGITS)


@pytest.fixture(autouse=True)
def declared(monkeypatch):
    for family in (two_traits, named_s, hasty, named_l):
        monkeypatch.setitem(FAMILIES, ("accuracy", family.name), family)


def case(name, persons=40):
    text = "qmatrix Q { a: i1 .. i4; b: i5 .. i7 }; data { time_unit = seconds }; time ~ lognormal\n"
    pinned = "; fix a[i1, i5] = 1" * (name == "two_traits")
    return bugsgen.parse(f"{text}accuracy ~ {name}(Q){pinned}"), table("rasch", persons)


@every_family
def test_the_log_density_is_scipys(name):
    model, frame = case(name)
    design = design_for(model, frame)
    draw = start_draw(design)
    found, times = as_reported(design, draw), np.log(frame.filter(like="_time"))
    responses = stats.bernoulli.logpmf(frame[ITEMS], special.expit(LOGITS[name](found)))
    expected = np.nansum(
        [responses, stats.norm.logpdf(times, found["xi"] - found["tau"], 1 / found["omega"])]
    )
    assert design.deviance(draw) == pytest.approx(-2 * expected, rel=1e-9)


@every_family
@pytest.mark.parametrize(
    ("to", "tuned"),
    [("jags", False), ("jags", True)]
    + [pytest.param(to, False, marks=pytest.mark.slow) for to in ("openbugs", "nimble", "stan")],
)
def test_each_tool_runs_it_with_our_deviance(tmp_path, name, to, tuned):
    require(to)
    model, frame = case(name)
    burnin = 4100 if to == "openbugs" else 100
    bugsgen.generate(model, to, tuned=tuned, output=tmp_path, data=frame, chains=1, burnin=burnin, draws=10)
    execute(tmp_path, to)
    assert np.isfinite(bugsgen.summary(bugsgen.collect(tmp_path))["mean"]).all()


@every_family
def test_stanc_takes_it(tmp_path, name):
    model, frame = case(name)
    bugsgen.generate(model, "stan", output=tmp_path, data=frame)
    assert stanc(tmp_path / "model.stan") == (0, "")


@pytest.mark.slow
@every_family
def test_the_engines_agree(name):
    assert_same_posterior(*(bugsgen.fit(*case(name, persons=60), **keys) for keys in LONG.values()))


def test_speeds_that_accuracy_reads_are_not_integrated_out():
    assert [Partition(case(name)[0]).exact for name in ("named_s", "hasty")] == [1, 0]
    with pytest.raises(bugsgen.ModelError, match="reads tau, so the model needs 'time ~"):
        bugsgen.parse("accuracy ~ hasty")


def test_a_name_that_generated_code_needs_is_refused():
    with pytest.raises(bugsgen.ModelError, match="parameter 'L', a name that generated code needs"):
        bugsgen.generate(bugsgen.parse("accuracy ~ named_l"))
