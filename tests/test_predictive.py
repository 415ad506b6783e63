"""Draws from the prior, predictive draws, and the ArviZ calls that take them."""

import numpy as np
import pytest
from behaviour_cases import case
from scipy import special, stats
from support import ITEMS, log_prior_of, result_from, simulated, structure

import bugsgen
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.prior import _before_rescaling, log_priors, prior_draw
from bugsgen.model.scales import in_units
from bugsgen.studies import predictive

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def result():
    return bugsgen.add_predictive(
        result_from(design_for(structure("priors"), simulated(missing=0))), draws=500
    )


def test_the_prior_group_has_the_stated_priors(result):
    prior = result["prior"]
    laws = {
        stats.norm(-0.5, 0.5): prior["mu_d"],
        stats.lognorm(0.4, scale=np.exp(0.5)): prior["omega"],
        stats.invgamma(2.5, scale=0.75): prior["Sigma_person"][..., 1, 1],
    }
    assert all(stats.kstest(draws.values.ravel(), law.cdf).pvalue > 0.001 for law, draws in laws.items())
    times = result["prior_predictive"]["logT"].values[0].mean(axis=1)
    assert np.corrcoef(times, prior["xi"].values[0].mean(axis=1))[0, 1] > 0.95


def test_posterior_predictive_draws_follow_their_own_draw(result):
    draws, found = result["posterior"], result["posterior_predictive"]
    person, item = (result["constant_data"][f"Y_{kind}"].values for kind in ("person", "item"))
    z = (found["logT"] - (draws["xi"].values[..., item] - draws["tau"].values[:, :, person, 0])) * draws[
        "omega"
    ].values[..., item]
    assert stats.kstest(z.values.ravel(), "norm").pvalue > 0.001
    chance = special.expit(draws["theta"].values[:, :, person, 1 * (item > 3)] + draws["d"].values[..., item])
    assert abs(float(((found["Y"] - chance) * (chance - 0.5)).mean())) < 0.003


def test_log_prior_is_scipys_but_for_a_constant(result):
    priors = structure("priors").priors
    assert set(result["log_prior"]) == set(priors)
    for name, prior in priors.items():
        expected = [log_prior_of(prior, draw) for draw in result["posterior"][name].values[0]]
        assert np.ptp(result["log_prior"][name].values[0] - expected) < 1e-9


def test_the_unit_that_results_drop_is_drawn_back():
    """Draws from the prior, rescaled as results are and then given a unit, are draws from the prior."""
    text = "items i1 .. i7; accuracy ~ twopl; time ~ lognormal; prior paper; data { time_unit = seconds }"
    design, rng = design_for(bugsgen.parse(text), simulated()), np.random.default_rng(1)
    drawn = [prior_draw(design, rng) for _ in range(1500)]
    raw = {name: np.array([[each[name] for each in drawn]]) for name in drawn[0]}
    rescaled = in_units(np, design.layout.scales, np.diagonal(raw["Sigma_person"], axis1=2, axis2=3), raw)
    back = _before_rescaling(design, rescaled, design.layout.scales[0], rng)
    assert stats.kstest(np.log(back["a"][0, :, 2, 0]), stats.norm(0, 0.5).cdf).pvalue > 0.001
    assert stats.ks_2samp(*(np.log(each["a"][0]).mean(axis=(1, 2)) for each in (back, raw))).pvalue > 0.001
    assert np.isfinite(log_priors(design, rescaled, rng)["a"]).all()


def test_the_budget_thins_the_draws_and_a_mixture_is_saved_with_them(monkeypatch, tmp_path):
    monkeypatch.setattr(predictive, "BUDGET_BYTES", 80_000)
    bugsgen.save_result(
        bugsgen.add_predictive(result_from(design_for(*case("everything")))), tmp_path / "m.nc"
    )
    saved = bugsgen.load_result(tmp_path / "m.nc")
    assert (
        0
        < sum(each.nbytes for name in ("prior", "posterior") for each in saved[f"{name}_predictive"].values())
        < 80_000
    )
    assert set(saved["posterior_predictive"]) == set(saved["observed_data"]) == {"Y", "logT", "O"}
    assert (saved["prior"]["mu_rapid"] < saved["prior"]["xi"].min("item")).all()


def test_simulate_draws_what_is_not_stated_from_the_prior(tmp_path, cli):
    text = "items i1 .. i7; accuracy ~ twopl; time ~ lognormal; prior mu_xi ~ normal(2, sd=0.01)\n"
    (tmp_path / "m.irt").write_text(text + "simulate { persons = 20; omega = 3 }")
    assert "no true value is stated" in cli("simulate", tmp_path / "m.irt", "-o", tmp_path / "s.csv").stderr
    assert cli("simulate", tmp_path / "m.irt", "-o", tmp_path / "s.csv", "--from-prior").exit_code == 0
    first, second = (
        bugsgen.simulate(tmp_path / "m.irt", seed=seed, from_prior=True).truth for seed in (1, 2)
    )
    assert first["mu_xi"] == pytest.approx(2, abs=0.04)
    assert all(first[f"omega[{item}]"] == 3 and first[f"d[{item}]"] != second[f"d[{item}]"] for item in ITEMS)
