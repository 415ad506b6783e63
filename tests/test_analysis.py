"""Each statistic against an independent computation."""

import shutil
import subprocess

import arviz as az
import numpy as np
import pytest
from family_cases import CASES, FEATURES, case, log_likelihood, table
from numpy.polynomial.hermite_e import hermegauss
from scipy import special, stats
from support import ITEMS, result_from, simulated, structure
from support import log_likelihood as plain_log_likelihood

import bugsgen
from bugsgen.analysis.convergence import psrf
from bugsgen.analysis.curves import item_curves
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.summaries import TABLES, Tables
from bugsgen.likelihood.preparation import design_for
from bugsgen.results import open_result

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(name, frame=None, **keys):
    keys = {"chains": 2, "burnin": 200, "draws": 200, "seed": 1, "progress": False} | keys
    result = bugsgen.fit(structure(name), simulated(persons=60) if frame is None else frame, **keys)
    result.attrs["name"] = name
    return result


@pytest.fixture(scope="module")
def result():
    return fit("ma_us")


@pytest.fixture(scope="module")
def rival():
    return fit("ua_us")


def draw_of(result, chain, at):
    return {
        name: each.values[chain, at].astype(float) for name, each in result["posterior"].data_vars.items()
    }


def every_draw(result):
    return [draw_of(result, *index) for index in np.ndindex(result["posterior"]["mu_d"].shape)]


def on_a_grid(name, frame, draw, design, points):
    """Gauss-Hermite nodes over every trait, speeds too, and each one's term of each person's integral."""
    order = len(design.model.population.labels)
    nodes, weights = hermegauss(points)
    index = np.indices([points] * order).reshape(order, -1).T
    log_weights = np.log(weights / weights.sum())[index].sum(axis=1)
    own = design.everyone.own(draw)
    traits = nodes[index] @ np.linalg.cholesky(own["Sigma_person"]).T + design.everyone.means(own)[:, 0]
    tiled = frame.loc[frame.index.repeat(len(traits))]
    sides = {
        side.role.trait: np.tile(traits[:, design.population.positions(side)], (len(frame), 1))
        for side in design.model.sides
    }
    with np.errstate(divide="ignore"):
        return traits, log_likelihood(name, tiled, draw | sides).reshape(len(frame), -1) + log_weights


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("nominal", 80),
        ("rating_scale", 60),
        ("sequential", 100),
        ("weibull", 100),
        ("gamma", 100),
        ("threepl", 42),
    ],
)
def test_the_marginal_likelihood_is_that_of_brute_force_quadrature(name, points):
    design = design_for(*case(name, persons=20))
    tree = bugsgen.add_log_likelihood(result_from(design))
    expected = special.logsumexp(
        on_a_grid(name, table(name, persons=20)[:4], draw_of(tree, 1, 3), design, points)[1], axis=1
    )
    np.testing.assert_allclose(tree["log_likelihood"]["marginal"][1, 3, :4], expected, atol=0.01)
    assert tree["log_likelihood"].attrs["integration_error"] < 20 * 0.01  # of the sum over persons


def test_speeds_alone_are_integrated_exactly_with_groups_and_covariates():
    text = (
        "items i1 .. i7; time ~ lognormal(slopes=true); group by sex; regress tau on ses; dif xi[i2] by sex"
    )
    frame, model = table("groups"), bugsgen.parse(text)
    tree = bugsgen.add_log_likelihood(
        result_from(design_for(model, bugsgen.read_data(frame, model, time_unit="seconds")))
    )
    draw, log_times = draw_of(tree, 0, 5), np.log(frame.filter(like="_time").to_numpy())
    for person in range(4):
        group, seen, phi = person % 2, ~np.isnan(log_times[person]), draw["phi"][:, 0]
        speed = (
            draw["mu_person"][group, 0]
            + draw["beta_tau"][0, 0] * (frame["ses"] - frame["ses"].mean())[person]
        )
        mean = draw["xi"] + np.nan_to_num(draw["dif_xi"][:, group]) - phi * speed
        covariance = draw["Sigma_person"][group, 0, 0] * np.outer(phi, phi) + np.diag(draw["omega"] ** -2)
        expected = stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(
            log_times[person, seen]
        )
        assert tree["log_likelihood"]["marginal"][0, 5, person] == pytest.approx(expected)


def test_a_group_of_new_persons_without_responses_is_scored_from_its_times():
    result, frame = result_from(design_for(*case("groups"))), table("groups", seed=5)[:4]
    frame.loc[frame["sex"] == "F", ITEMS] = np.nan
    sd = bugsgen.score(result, frame)["theta[general]_sd"].to_numpy()
    assert sd[::2].min() > sd[1::2].max()


@pytest.mark.parametrize("name", ["sequential", "weibull"])
def test_new_persons_get_the_posterior_of_brute_force_quadrature(name):
    design, frame = design_for(*case(name)), table(name, seed=5)[:3]
    tree = result_from(design, spread=0)
    scores = bugsgen.score(tree, frame, plausible=2)
    traits, terms = on_a_grid(name, frame, draw_of(tree, 0, 0), design, 100)
    weights = special.softmax(terms, axis=1)
    means = weights @ traits
    sd = np.sqrt(weights @ traits**2 - means**2)
    assert (abs(scores.filter(like="_mean") - means) < 0.12 * sd).all(axis=None)
    np.testing.assert_allclose(scores.filter(like="_sd"), sd, rtol=0.1)
    assert scores.filter(like="_pv").shape == (3, 4)


def test_scoring_the_fitted_persons_again_gives_their_own_posterior(result):
    own, again = bugsgen.score(result), bugsgen.score(result, simulated(persons=60))
    np.testing.assert_allclose(
        own["tau[general]_mean"], result["posterior"]["tau"].mean(("chain", "draw"))[:, 0], atol=1e-5
    )
    np.testing.assert_allclose(
        own["theta[b]_q97.5"],
        np.quantile(result["posterior"]["theta"][..., 1], 0.975, axis=(0, 1)),
        atol=1e-5,
    )
    gaps = (own.filter(like="_mean") - again.filter(like="_mean")) / own.filter(like="_sd").to_numpy()
    assert (gaps.abs().mean() < 0.15).all()


def test_scoring_reuses_the_stored_coding_and_centres():
    model, frame = case("covariates")[0], table("covariates")
    coded = frame.assign(
        **{item: frame[item].map({0: "N", 1: "Y"}) for item in ITEMS}, **frame.filter(like="_time") * 1000
    )
    data = bugsgen.read_data(coded, model, item_file=FEATURES, scores={"N": 0, "Y": 1}, time_unit="ms")
    tree = result_from(design_for(model, data), spread=0)
    rich = coded["ses"] > 10.5
    everyone, few = bugsgen.score(tree, coded)[rich.to_numpy()], bugsgen.score(tree, coded[rich])
    np.testing.assert_allclose(few.filter(like="_mean"), everyone.filter(like="_mean"), atol=0.1)
    with pytest.raises(bugsgen.DataError, match="not among the levels"):
        bugsgen.score(tree, coded.assign(sex="X"))


def test_the_criteria_follow_the_papers_formulas(result):
    deviance = -2 * np.array(
        [plain_log_likelihood("ma_us", simulated(persons=60), draw) for draw in every_draw(result)]
    )
    count, ours = 3 * 7 + 2 + 6 + 3, bugsgen.summary(result, "criteria")
    expected = deviance.mean() + np.array([0, count, (np.log(60) - 1) * count, deviance.var(ddof=1) / 2])
    np.testing.assert_allclose(ours["value"], expected, rtol=1e-6)
    assert ours["mcse"]["conditional_aic"] == pytest.approx(float(az.mcse(deviance.reshape(2, -1))), rel=1e-3)


def test_the_papers_p_values_and_the_residual_statistics(result):
    frame, rows, sizes = simulated(persons=60), [], []
    for draw in every_draw(result):
        chance = special.expit(draw["theta"][:, [0, 0, 0, 0, 1, 1, 1]] + draw["d"])
        response = frame[ITEMS].to_numpy() - chance
        time = np.log(frame.filter(like="_time").to_numpy()) - draw["xi"] + draw["tau"]
        squares = np.nansum((draw["omega"] * time) ** 2)
        rows.append(
            [
                np.nansum(response**2 / (chance * (1 - chance))),
                squares,
                stats.chi2.sf(squares, np.isfinite(time).sum()),
            ]
        )
        seen, both = np.isfinite(response[:, 0]), np.isfinite(response[:, 0] * time[:, 0])
        x, y = response[both, 0], time[both, 0]
        pair = np.nanmean(time[:, 0] * time[:, 1]) / np.sqrt(np.nanmean(time[:, :2] ** 2, axis=0).prod())
        sizes.append(
            [
                np.nansum(response[:, 0] ** 2) / (chance * (1 - chance))[seen, 0].sum(),
                x @ y / np.sqrt((x @ x) * (y @ y)),
                pair,
            ]
        )
    accuracy, time, p_time = np.mean(rows, axis=0)
    whole = bugsgen.summary(result, "ppp")
    np.testing.assert_allclose(whole["observed"], [accuracy, time], rtol=1e-5)
    assert whole["ppp"]["time"] == pytest.approx(p_time, abs=0.08)
    first = bugsgen.summary(result, "item_fit").loc["i1"].set_index(["side", "check"])["value"]
    pair = (
        bugsgen.summary(result, "item_pairs")
        .loc["i1"]
        .set_index(["item2", "side"])["correlation"]["i2", "time"]
    )
    np.testing.assert_allclose(
        [first["accuracy", "infit"], first["both", "dependence"], pair], np.mean(sizes, axis=0), atol=1e-4
    )


def test_psrf_is_codas(tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("no Rscript is on PATH")
    draws = np.random.default_rng(1).normal([[0], [0.3], [-0.4]], [[1], [1.5], [1]], (3, 50))
    np.savetxt(tmp_path / "x", draws.T)
    script = (
        "library(coda); cat(gelman.diag(mcmc.list(lapply(read.table('x'), mcmc)), autoburnin=FALSE)$psrf[1])"
    )
    ran = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True)
    if "no package called" in ran.stderr:
        pytest.skip("R has no coda")
    assert psrf(draws[None])[0] == pytest.approx(float(ran.stdout), rel=1e-6)


def test_compare_is_arvizs_on_the_added_group(result, rival):
    ours = bugsgen.compare(rival, result)
    trees = {each.attrs["name"]: bugsgen.add_log_likelihood(each.copy()) for each in (result, rival)}
    assert list(ours.index) == list(az.compare(trees).index)
    for name, tree in trees.items():
        theirs = az.loo(tree, reff=1)
        np.testing.assert_allclose(
            ours.loc[name, ["elpd_loo", "se", "p_loo"]].astype(float),
            [theirs.elpd, theirs.se, theirs.p],
            rtol=1e-4,
        )


@pytest.mark.parametrize(
    ("name", "frame", "cause"),
    [
        ("ua_us", simulated(60, seed=1), "cells differ"),
        ("ua_us", simulated(61), "persons"),
        ("times", simulated(60), "the other time"),
    ],
)
def test_compare_refuses_other_data(result, name, frame, cause):
    with pytest.raises(bugsgen.DataError, match=cause):
        bugsgen.compare(result, result_from(design_for(structure(name), frame)))


def test_the_item_and_covariance_tables(result):
    estimates, items = bugsgen.summary(result)["mean"], bugsgen.summary(result, "items")
    assert items.loc["i5", "ability"] == "b"
    assert items.loc["i5", ["d", "b", "omega"]].tolist() == pytest.approx(
        [estimates["d[i5]"], -estimates["d[i5]"], estimates["omega[i5]"]]
    )
    matrix = bugsgen.summary(result, "person_covariance")
    assert matrix.iloc[2, 0] == pytest.approx(estimates["Sigma_person[theta[a], tau[general]]"])
    assert matrix.iloc[0, 2] == pytest.approx(estimates["Cor_person[theta[a], tau[general]]"])


def test_information_is_the_textbooks():
    posterior, abilities = Posterior(result_from(design_for(*case("threepl")))), np.linspace(-2, 2, 5)
    a, c, d = posterior.means["a"][0, 0], posterior.means["c"][0], posterior.means["d"][0]
    chance = c + (1 - c) * special.expit(a * abilities + d)
    expected, information = item_curves(posterior, 0, abilities)
    np.testing.assert_allclose(expected[0], chance)
    np.testing.assert_allclose(
        information[0], a**2 * (1 - chance) / chance * ((chance - c) / (1 - c)) ** 2, rtol=1e-3
    )


@pytest.mark.parametrize("name", CASES)
def test_every_family_has_every_table_and_can_be_scored_and_compared(name, tmp_path):
    bugsgen.save_result(result_from(design_for(*case(name))), path := tmp_path / "fit.nc")
    with open_result(path) as saved:
        tables = Tables(Posterior(saved))
        for key in set(TABLES) - {"items", "cells"}:
            assert np.isfinite(tables[key].select_dtypes("number")).all(axis=None), key
        assert len(tables["items"]) == 7
        assert np.isfinite(tables["cells"]).any(axis=1).all()
    assert np.isfinite(bugsgen.score(path, table(name)[:2]).drop(columns="using")).all(axis=None)
    assert np.isfinite(bugsgen.compare(path)["elpd_loo"]).all()
