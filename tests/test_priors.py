"""The default priors and the paper's: what they are, and that the defaults hold on any scale."""

import numpy as np
import pandas as pd
import pytest
from family_cases import case, table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import ITEMS, log_huang_wand, structure
from test_targets import execute, require

import bugsgen
from bugsgen.engines.nuts.covariance import Covariance, unconstrain
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.starts import starts
from bugsgen.model.priors import HuangWand, stated
from bugsgen.targets.tools import TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::bugsgen.ConvergenceWarning")
JOINT = "items i1 .. i7; accuracy ~ twopl; time ~ lognormal; regress theta on ses\n"
QUICK = {"chains": 2, "seed": 1, "progress": False}


def statements(text, name=None):
    return [stated(*pair) for pair in bugsgen.parse(text, name).priors.items()]


def test_the_defaults_and_the_papers():
    assert statements(JOINT) == [
        "mu_d ~ normal(0, var=25)",
        "mu_xi ~ normal(4, var=25)",
        "relative(a) ~ normal(1, var=1)",
        "omega^-1 ~ half_t(1, df=3)",
        "per_sd(beta_theta) ~ normal(0, var=6.25)",
        "Sigma_person ~ huang_wand([0.7, 0.2], nu=2)",
        "Sigma_item ~ huang_wand([2.5, 1], nu=2)",
    ]
    assert statements(JOINT + "prior paper") == [
        "mu_d ~ normal(0, var=2)",
        "mu_xi ~ normal(4.3, var=2)",
        "relative(a) ~ lognormal(0, var=0.25)",
        "omega^-2 ~ inv_gamma(1, scale=1)",
        "beta_theta ~ normal(0, var=100)",
        "Sigma_person ~ inv_wishart(identity, df=2)",
        "Sigma_item ~ inv_wishart(identity, df=2)",
    ]


def test_a_line_overrides_the_set_and_a_block_the_file():
    text = JOINT + "prior paper; prior mu_d ~ normal(1, sd=1); model old {}; model new { prior default }"
    for name, others in (("old", JOINT + "prior paper"), ("new", JOINT)):
        assert statements(text, name) == ["mu_d ~ normal(1, var=1)", *statements(others)[1:]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prior papers", "did you mean 'paper'"),
        ("prior paper; prior default", "already given"),
        ("prior Sigma_person ~ huang_wand([1, 2, 3])", "a list of 2"),
        ("prior Sigma_person ~ huang_wand(1, nu=0.5)", "at least 1"),
        ("prior omega^-1 ~ half_t(1)", "needs its df"),
        ("prior per_sd(mu_d) ~ normal(0, sd=1)", "goes on mu_d, not on per_sd"),
        ("prior a ~ lognormal(0, sd=0.01)", r"governs only their ratios.*write relative\(a\)"),
    ],
)
def test_a_mistake_has_its_place_and_cause(line, cause):
    with pytest.raises(bugsgen.ModelError, match=rf"^<text>:2:\d+: .*{cause}"):
        bugsgen.generate(bugsgen.parse(JOINT + line))


def test_beside_a_fixed_slope_a_prior_governs_the_reported_ones():
    model = bugsgen.parse("items i1 .. i7; accuracy ~ twopl; fix a[i1] = 1; prior a ~ normal(0.6, sd=0.01)")
    found = bugsgen.summary(bugsgen.fit(model, table("twopl"), burnin=50, draws=50, **QUICK), "items")
    np.testing.assert_allclose(found["a[general]"], [1] + 6 * [0.6], atol=0.01)


@pytest.mark.parametrize("to", TARGETS)
def test_the_header_names_the_priors(to):
    for name, title in {
        "ua_us": "the paper's",
        "ma_us": "bugsgen's defaults",
        "priors": "as the model",
    }.items():
        header = bugsgen.generate(structure(name), to).split("{\n")[0]
        assert f"Priors ({title}" in header
        assert all(stated(*pair) in header for pair in structure(name).priors.items())


@given(st.integers(1, 5), st.floats(1, 6), st.integers(0, 1000))
def test_the_huang_wand_density_is_its_mixture(order, nu, seed):
    rng = np.random.default_rng(seed)
    prior, gaps = HuangWand(tuple(rng.uniform(0.2, 3, order)), nu), []
    for _ in range(3):
        matrix = np.atleast_2d(stats.wishart(order + 2, np.eye(order)).rvs(random_state=rng))
        ours = prior.log_kernel(np, np.linalg.inv(matrix), np.linalg.slogdet(matrix)[1])
        gaps.append(ours - log_huang_wand(matrix, prior.scale, nu, rng.uniform(0.1, 3, order)))
    assert np.ptp(gaps) < 1e-8


def test_a_covariance_comes_back_from_its_coordinates():
    matrix = stats.wishart(6, np.eye(4)).rvs(random_state=1)
    np.testing.assert_allclose(Covariance(unconstrain(matrix)).matrix, matrix, atol=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "to",
    ["jags", "tuned"]
    + [
        pytest.param(to, marks=[pytest.mark.slow, pytest.mark.telling])
        for to in ("openbugs", "nimble", "stan")
    ],
)
def test_an_item_without_cells_keeps_its_priors_in_every_tool(tmp_path, to):
    tool = to.replace("tuned", "jags")
    require(tool)
    frame = table("fourpl", persons=8).assign(i7=np.nan, i7_time=np.nan)
    model = bugsgen.parse("items i1 .. i7; data { time_unit = seconds }; accuracy ~ fourpl; time ~ lognormal")
    lengths = {"chains": 1, "burnin": 4100 if to == "openbugs" else 500, "draws": 400, "thin": 10, "seed": 1}
    bugsgen.generate(model, tool, tuned=to == "tuned", output=tmp_path, data=frame, **lengths)
    execute(tmp_path, tool)
    item = bugsgen.collect(tmp_path)["posterior"].sel(item="i7", chain=0)
    assert stats.kstest(item["c"], stats.beta(5, 17).cdf).pvalue > 1e-3
    assert stats.kstest(item["u"], stats.beta(19, 2).cdf).pvalue > 1e-3
    assert stats.kstest(2 * stats.t(3).cdf(1 / item["omega"]) - 1, "uniform").pvalue > 1e-3


@pytest.mark.slow
@pytest.mark.telling
def test_speeds_that_vary_little_keep_their_high_correlation():
    rng = np.random.default_rng(3)
    speeds = 0.17 * rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 400)
    frame = pd.DataFrame(np.exp(rng.normal(3 - speeds.repeat(6, axis=1), 0.4)))
    frame.columns = [f"i{at}_time" for at in range(1, 13)]
    text = "qmatrix Q { a: i1 .. i6; b: i7 .. i12 }; data { time_unit = seconds }; time ~ lognormal(Q)\n"
    default, paper = (
        bugsgen.summary(bugsgen.fit(bugsgen.parse(text + line), frame, engine="nuts", ess=200, **QUICK)).loc[
            "Cor_person[tau[a], tau[b]]"
        ]
        for line in ("", "prior paper")
    )
    assert paper["q97.5"] < 0.75 < default["mean"]
    assert default["q2.5"] < 0.9 < default["q97.5"]


@pytest.mark.parametrize("engine", ["jags", pytest.param("nuts", marks=pytest.mark.slow)])
def test_a_covariates_unit_changes_nothing_else(engine):
    model, frame = (
        bugsgen.parse("items i1 .. i7; accuracy ~ rasch; regress theta on ses"),
        table("rasch", 150),
    )
    keys = QUICK | {"engine": engine, "burnin": 150, "draws": 400}
    plain, small = (
        bugsgen.summary(bugsgen.fit(model, frame.assign(ses=frame["ses"] / unit), **keys))
        for unit in (1, 1e4)
    )
    small.loc["beta_theta[ses, general]", ["mean", "sd"]] /= 1e4
    assert plain["mean"]["beta_theta[ses, general]"] > 2 * plain["sd"]["beta_theta[ses, general]"]
    assert ((small["mean"] - plain["mean"]).abs() < 0.3 * plain["sd"]).all()


def keyed(signs, persons=400):
    rng = np.random.default_rng(2)
    right = rng.logistic(np.outer(rng.normal(size=persons), 1.4 * np.array(signs)) + 0.3) > 0
    return pd.DataFrame(right.astype(int), columns=ITEMS)


@pytest.mark.parametrize("engine", [pytest.param("jags", marks=pytest.mark.slow), "nuts"])
def test_a_miskeyed_item_gets_a_negative_slope_and_is_named(engine):
    with pytest.warns(UserWarning, match=r"a negative slope on i3 \(a = -1\.\d+\): such"):
        result = bugsgen.fit(
            bugsgen.parse("accuracy ~ twopl"), keyed([1, 1, -1, 1, 1, 1, 1]), engine=engine, ess=50, **QUICK
        )
    slopes = bugsgen.summary(result).filter(regex=r"^a\[", axis=0)
    assert (abs(slopes["mean"] - 1.4 * np.array([1, 1, -1, 1, 1, 1, 1])) < 3 * slopes["sd"]).all()


@pytest.mark.parametrize(("line", "direction"), [("", 1), ("fix a[i1] = -1", -1), ("fix a[i2] = 1", -1)])
def test_all_chains_start_with_the_signs_that_most_items_or_a_fixed_one_give(line, direction):
    signs = np.array([1, -1, 1, -1, 1, -1, 1])
    design = design_for(bugsgen.parse(f"accuracy ~ twopl; {line}"), keyed(signs))
    for start in starts(design, 4, seed=1):
        assert np.sign(start.values["a"][:, 0]).tolist() == (direction * signs).tolist()


def test_equal_times_are_refused_unless_the_prior_bounds_their_spread():
    model, frame = case("rasch")[0], table("rasch").assign(i2_time=30)
    with pytest.raises(bugsgen.DataError, match="every time on item 'i2' is 30 s"):
        bugsgen.check(model, frame)
    bounded = bugsgen.parse(model.source + "\nprior omega^-2 ~ inv_gamma(1, 1)")
    assert "everyone has the same time on i2" in bugsgen.check(bounded, frame)
