"""The marginal engine: its integrals, its verdict, and results that summarise their persons."""

import arviz as az
import family_cases
import numpy as np
import pandas as pd
import pytest
import structure_cases
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from support import ITEMS, LONG, STRUCTURES, assert_same_posterior, simulated, start_draw, structure

import bugsgen
from bugsgen.analysis.loo import leave_one_out
from bugsgen.analysis.marginal import _moves
from bugsgen.analysis.posterior import Posterior
from bugsgen.engines.marginal.likelihood import Likelihood
from bugsgen.engines.progress import Stages
from bugsgen.likelihood.conditionals import Conditionals
from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.lattice import lattice_size
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.rules import Rule, node_count, turn

MARGINAL = {"engine": "marginal", "seed": 1, "progress": False}


@given(size=st.integers(1, 8), level=st.integers(0, 4), seed=st.integers(0, 99))
def test_a_rule_has_the_normals_moments_up_to_the_third(size, level, seed):
    rng = np.random.default_rng(seed)
    rule = Rule(size, level, 3, rng)
    nodes, weights = rule.nodes(turn(rng, size), 3)[..., 2], np.exp(rule.log_weights[:, 0])
    assert len(nodes) == node_count(size, level)
    assert weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(nodes.T * weights @ nodes, np.eye(size), atol=1e-9)
    np.testing.assert_allclose(weights @ (nodes @ rng.standard_normal(size)) ** 3, 0, atol=1e-8)


def test_the_finest_rule_that_compare_may_ask_for_is_whole():
    rule = Rule(1, 11, 1, np.random.default_rng(1))
    assert np.exp(rule.log_weights[:, 0]) @ rule.nodes(np.eye(1), 1)[:, 0, 0] ** 4 == pytest.approx(3)


def by_quadrature(frame, values):
    """The log-likelihood of one ability and one speed, on a fine grid over both."""
    theta, tau = np.meshgrid(np.linspace(-7, 7, 71), np.linspace(-3, 3, 121), indexing="ij")
    prior = stats.multivariate_normal(cov=values["Sigma_person"]).pdf(np.dstack([theta, tau])) * 0.2 * 0.05
    chances = stats.logistic.cdf(theta[:, :1, None] + values["d"])
    responses = np.nansum(stats.bernoulli.logpmf(frame[ITEMS].to_numpy(), chances), axis=-1)
    log_times = np.log(frame.filter(like="_time").to_numpy())
    times = stats.norm.logpdf(log_times, values["xi"] - tau[0, :, None, None], 1 / values["omega"])
    return np.log(np.einsum("ap,as,sp->p", np.exp(responses), prior, np.exp(np.nansum(times, axis=-1)))).sum()


@pytest.mark.parametrize("persons", [150, 1100])
def test_the_likelihood_and_its_gradient_are_those_of_quadrature(persons):
    frame = simulated(persons=persons)
    design = design_for(structure("ua_us"), frame)
    assert bool(lattice_size(design)) == (persons == 1100)
    likelihood = Likelihood(design, 1, Stages("", shown=False))
    chunks = likelihood.chunks(np.ones(persons), np.ones(persons, bool))
    laid = likelihood.points.of(np, start_draw(design))
    likelihood.adapt(chunks, laid)
    point, direction = 1.05 * laid, np.random.default_rng(1).normal(0, 1e-4, len(laid))
    (value,), (gradient,) = likelihood.at(chunks, likelihood.first_level + 1, point[None])
    here, ahead, behind = (
        by_quadrature(frame, likelihood.points.values(np, point + step * direction)) for step in (0, 1, -1)
    )
    assert value == pytest.approx(here, abs=0.01)
    assert gradient @ direction == pytest.approx((ahead - behind) / 2, rel=2e-3)


@pytest.mark.parametrize("slope", [0.7, 4])
def test_shared_nodes_give_each_persons_moments_with_gaps_and_ordered_scores(slope):
    rng, steps = np.random.default_rng(2), np.array([-1.5, 0, 1])
    d, theta = np.linspace(-2, 2, 30), np.linspace(-9, 9, 1801)
    scores = (rng.logistic(slope * rng.standard_t(4, (1200, 1)) + d)[..., None] > steps).sum(axis=-1)
    is_seen = rng.random(scores.shape) < np.linspace(0.1, 1, 1200)[:, None]
    frame = pd.DataFrame(np.where(is_seen, scores, np.nan)).add_prefix("i")
    design = design_for(bugsgen.parse("accuracy ~ graded"), frame)
    assert lattice_size(design)
    values = start_draw(design) | {"Sigma_person": np.eye(1), "a": np.full((30, 1), slope)}
    (panel,) = design.everyone.panels[design.model.sides[0].role]
    linear, *offsets = panel.arguments(np, values, {panel.role: theta[:, None, None]})
    above = [1 + 0 * linear, *(stats.logistic.cdf(linear + each) for each in offsets), 0 * linear]
    logs = sum(
        np.log((above[k] - above[k + 1])[..., 0].clip(1e-300)) @ (is_seen & (scores == k)).T for k in range(4)
    )
    shares = softmax(logs - theta[:, None] ** 2 / 2, axis=0)
    mean, sd, *_ = Conditionals(design.everyone, values, rng).statistics([values])[:, 0]
    np.testing.assert_allclose(mean, theta @ shares, atol=2e-3)
    np.testing.assert_allclose(sd, np.sqrt(theta**2 @ shares - mean**2), rtol=0.01)


def test_one_far_person_changes_nobody_elses_score():
    frame = simulated(persons=1100).assign(x=[1e9, *np.linspace(-1, 1, 1099)])
    design = design_for(bugsgen.parse(STRUCTURES["ua_us"][0] + "\nregress theta on x"), frame)
    design.covariates["theta"] = frame[["x"]].to_numpy()
    values, rng = start_draw(design) | {"beta_theta": np.full((1, 1), 0.5)}, np.random.default_rng(1)
    everyone = Cohort(design, np.arange(1100), 0)
    with np.errstate(all="ignore"):
        with_far, without = (
            Conditionals(each, values, rng).statistics([values])[:2, 0, -1099:]
            for each in (everyone, everyone.of(np.arange(1, 1100), 0))
        )
    np.testing.assert_allclose(with_far, without, atol=2e-3)


@pytest.mark.parametrize("name", family_cases.CASES)
def test_a_table_at_shared_nodes_gives_what_each_persons_own_cells_do(name):
    design = design_for(*family_cases.case(name))
    cohort, side = design.everyone, design.model.sides[0]
    own = cohort.own(start_draw(design))
    shared = np.random.default_rng(1).normal(size=(3, len(side.dimensions), 1))
    by_table, by_cell = (
        cohort.log_likelihood(np, side, own, {side.role: each}) for each in (shared, shared.repeat(40, -1))
    )
    np.testing.assert_allclose(by_table, by_cell, rtol=1e-6)


def test_nodes_find_each_person_where_the_likelihood_has_a_wall():
    """Far from its mode a Weibull's log density falls exponentially, and two speeds add up on some items."""
    model = bugsgen.parse(
        "qmatrix Q { a: i1 .. i7; b: i6 .. i12 }; time ~ weibull(Q)\n"
        "simulate { persons = 400; xi = 4; shape = 3; var(tau) = 0.25; cor(tau, tau) = 0.6 }"
    )
    design = design_for(model, bugsgen.simulate(model, seed=1).data)
    values = {"xi": np.full(12, 4.0), "shape": np.full(12, 3.0), "Sigma_person": 0.15 + 0.1 * np.eye(2)}
    rng = np.random.default_rng(1)
    rule, conditionals = Rule(2, 2, 400, rng), Conditionals(design.everyone, values, rng)
    found = conditionals.under(values).log_marginal(rule.nodes(np.eye(2), 400), rule.log_weights)
    assert found.min() > -40  # twelve log times of SD 0.4


@pytest.fixture(scope="module")
def large():
    """Too many persons for their draws to be kept, with their true traits."""
    rng = np.random.default_rng(3)
    traits = rng.multivariate_normal([0, 0], [[1.5, -0.3], [-0.3, 0.25]], 5200)
    responses = rng.logistic(traits[:, :1] + np.linspace(-1, 1, 7)) > 0
    times = np.exp(rng.normal(np.linspace(4.5, 3.5, 7) - traits[:, 1:], 0.5))
    frame = pd.DataFrame(np.hstack([responses, times]), columns=ITEMS + [f"{item}_time" for item in ITEMS])
    return bugsgen.fit(structure("ua_us"), frame, **MARGINAL), frame, traits


def test_a_large_fit_gives_back_the_true_values_and_says_how_close_it_is(large):
    result, _, traits = large
    assert (result.attrs["converged"], result.attrs["form"]) == (1, "quadratic")
    assert "the integrals may move a mean by 0.0" in result.attrs["diagnosis"]
    true = {"d[i1]": -1, "xi[i7]": 3.5, "omega[i3]": 2, "Sigma_person[theta[general], theta[general]]": 1.5}
    true["Sigma_person[theta[general], tau[general]]"] = -0.3
    table = bugsgen.summary(result).loc[list(true)]
    assert (abs(table["mean"] - pd.Series(true)) < 3 * table["sd"]).all()
    assert table["sd"]["xi[i7]"] == pytest.approx(np.sqrt(0.5 / 5200), rel=0.1)
    assert "theta" not in result["posterior"]
    scores = bugsgen.score(result)
    for trait, values in zip(("theta[general]", "tau[general]"), traits.T, strict=True):
        is_covered = (scores[f"{trait}_q2.5"] < values) & (values < scores[f"{trait}_q97.5"])
        assert is_covered.mean() == pytest.approx(0.95, abs=0.012)


def test_a_few_draws_move_a_quadratic_as_far_as_all_do_on_average():
    rng = np.random.default_rng(1)

    def at(draws):
        return np.array([[3 * each["x"], -((each["x"] - 5) ** 2)] for each in draws])

    moves = np.array([_moves(at, [{"x": x} for x in rng.normal(5, 2, 4)]) for _ in range(4000)])
    np.testing.assert_allclose(moves[..., 0].mean(axis=1), 0, atol=1e-9)
    assert moves[..., 0].var() == pytest.approx(36, rel=0.04)
    assert moves[..., 1].mean() == pytest.approx(-4, rel=0.04)


@pytest.mark.slow
@pytest.mark.telling
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_few_draws_for_each_cohort_give_the_elpd_that_all_do(large, monkeypatch):
    result = large[0].copy(deep=True)
    result["observed_data"]["logT"].values[:40] += 9  # these persons' weights need smoothing
    monkeypatch.setattr("bugsgen.analysis.cohorts._NUMBERS_IN_CACHE", 2**14)
    dealt = leave_one_out(Posterior(result), 400)
    monkeypatch.undo()
    values = bugsgen.add_log_likelihood(result.isel(draw=slice(None, None, 2)))
    expected = az.loo(values, pointwise=True)
    assert dealt.pointwise[40:].sum() == pytest.approx(expected.elpd_i[40:].sum().item(), abs=1.5)
    np.testing.assert_allclose(dealt.pointwise[40:], expected.elpd_i[40:], atol=0.08)
    assert dealt.unreliable > 20


@pytest.mark.parametrize("count", [5, 7])  # as many as are kept, and more
def test_plausible_values_have_the_populations_covariance(large, count):
    result, _, traits = large
    values = bugsgen.score(result, plausible=count).filter(like=f"_pv{count}")
    np.testing.assert_allclose(values.cov(), np.cov(traits.T), rtol=0.1)


@pytest.mark.slow
@pytest.mark.telling
def test_every_command_takes_a_result_without_draws_of_persons(large, cli, tmp_path):
    result, frame, _ = large
    bugsgen.save_result(result, path := tmp_path / "fit.nc")
    assert cli("report", path, "-o", tmp_path / "page.html", "--tables", tmp_path).exit_code == 0
    tables = {path.stem.removeprefix("model_"): pd.read_csv(path) for path in tmp_path.glob("*.csv")}
    assert tables["ppp"]["ppp"].between(0.05, 0.95).all()
    assert not tables["item_fit"]["flagged"].any()
    assert not tables["item_pairs"]["flagged"].any()
    assert bugsgen.compare(path)["p_loo"].item() == pytest.approx(3 * 7 + 3, rel=0.25)
    again, kept = bugsgen.score(path, frame[:50]), bugsgen.score(path)[:50]
    pd.testing.assert_frame_equal(again, kept, rtol=0, atol=0.03)


def test_with_no_trait_left_to_integrate_the_likelihood_is_a_normals():
    frame = simulated(persons=40, missing=0)
    design = design_for(
        bugsgen.parse("items i1 .. i7; time ~ lognormal; data { time_unit = seconds }"), frame
    )
    likelihood = Likelihood(design, 1, Stages("", shown=False))
    chunks = likelihood.chunks(np.ones(40), np.ones(40, bool))
    likelihood.adapt(chunks, point := likelihood.points.of(np, start_draw(design)))
    values = likelihood.points.values(np, point)
    law = stats.multivariate_normal(values["xi"], values["Sigma_person"] + np.diag(values["omega"] ** -2))
    (found,), _ = likelihood.at(chunks, likelihood.first_level, point[None])
    assert found == pytest.approx(law.logpdf(np.log(frame.filter(like="_time"))).sum())


def test_where_there_is_no_time_to_be_accurate_it_exits_3_and_names_nuts(folder, cli):
    (folder / "m.irt").write_text(
        STRUCTURES["ma_ms"][0].replace("rasch", "twopl") + '; data { file = "data.csv" }'
    )
    ran = cli("fit", "m.irt", "-o", ".", "--engine", "marginal", "--max-minutes", 0.001, "--draws", 20)
    assert ran.exit_code == 3
    assert "Not accurate" in ran.output
    assert "use --engine nuts" in ran.output


CASES = [
    pytest.param(cases, name, id=name, marks=[pytest.mark.telling] * (name == "mixed"))
    for cases in (family_cases, structure_cases)
    for name in cases.CASES
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("cases", "name"), CASES)
def test_it_agrees_with_nuts_on_data_that_the_model_does_not_fit(cases, name):
    model, data = cases.case(name, persons=200, misfit=True)
    length = LONG["nuts"] | {"ess": 900}  # two such runs have the error that the comparison asks for
    nuts, marginal = (bugsgen.fit(model, data, **length | keys) for keys in ({}, MARGINAL))
    print(marginal.attrs["form"], marginal.attrs["diagnosis"])
    assert_same_posterior(nuts, marginal)
