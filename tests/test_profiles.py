"""The suite that families pass, over attributes and classes; and what is particular to those."""

from functools import partial

import numpy as np
import pytest
from nuts_density import density_gaps
from profile_cases import CASES, HEAD, by_profile, case, chances, log_likelihood, log_prior, table
from scipy import special
from support import (
    ROUGH,
    as_reported,
    assert_same_posterior,
    marked_cases,
    recovered,
    result_from,
    start_draw,
    true_covariance,
)

import bugsgen
from bugsgen.analysis.convergence import PAPER, diagnose
from bugsgen.analysis.marginal import marginal_log_likelihood
from bugsgen.analysis.posterior import Posterior
from bugsgen.language.writer import standalone
from bugsgen.likelihood import grid
from bugsgen.likelihood.conditionals import Conditionals
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.prior import prior_draw
from bugsgen.results import build_result

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_case = pytest.mark.parametrize("name", CASES)
marked = partial(marked_cases, CASES)


@every_case
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_log_density_is_scipys_before_and_after_rescaling(name, is_sparse, monkeypatch):
    monkeypatch.setattr(grid, "_SPARSE_BELOW", 2 * is_sparse)
    model, frame = case(name)
    design = design_for(model, frame)
    found = as_reported(design, draw := start_draw(design))
    expected = log_likelihood(name, frame, found, found[model.profiles.name]).sum()
    assert design.deviance(draw) == pytest.approx(-2 * expected, rel=1e-9)


@marked(quick=("lcdm",), telling=("dina", "classes"))
def test_the_nuts_density_is_the_models_after_a_change_of_variables(name, monkeypatch):
    model, frame = case(name, persons=10)
    design = design_for(model, frame)

    def log_joint(draw):
        return special.logsumexp(by_profile(name, frame, draw)[1], axis=0).sum() + log_prior(draw, design)

    assert np.ptp(density_gaps(design, log_joint, monkeypatch)) < 1e-3


@pytest.mark.parametrize("name", ["dina", "lcdm", "tangled", "classes"])
def test_scores_and_the_marginal_likelihood_are_those_of_a_fine_grid(name):
    model, frame = case(name, persons=6)
    design = design_for(model, frame)
    draws = {
        key: np.broadcast_to(value, (1, 50, *np.shape(value))) for key, value in start_draw(design).items()
    }
    result = build_result(design, draws, converged=1)
    draw = {key: np.nan_to_num(each.values[0, 0]) for key, each in result["posterior"].data_vars.items()}
    scores, marginal = bugsgen.score(result), marginal_log_likelihood(Posterior(result)).values[0, 0]
    theta, tau = (
        np.meshgrid(np.arange(-6, 6, 0.2), np.arange(-2, 2, 0.05)) if "tau" in draw else np.zeros((2, 1))
    )
    nodes = {"theta": theta.reshape(-1, 1), "tau": tau.reshape(-1, 1)} if "tau" in draw else {}
    for person in (0, 5):
        profiles, terms = by_profile(name, frame.iloc[[person] * theta.size], draw | nodes)
        assert marginal[person] == pytest.approx(
            special.logsumexp(terms) + np.log(0.01 if nodes else 1), abs=0.005
        )
        expected = special.softmax(special.logsumexp(terms, axis=1)) @ profiles
        assert scores.filter(regex=r"\]_p$").iloc[person].tolist() == pytest.approx(expected, abs=0.005)


def test_a_narrow_class_beside_a_wide_one_is_integrated_as_well():
    rng, variances, shares = np.random.default_rng(1), np.array([6, 0.003]), np.array([0.6, 0.4])
    d, right = rng.normal(size=(10, 2)), 1 * (rng.random((30, 10)) < 0.6)
    design = design_for(bugsgen.parse("accuracy ~ rasch; classes 2"), right)
    values = {"d": d, "Sigma_person": variances[:, None, None], "class_share": shares}
    z, weights = special.roots_hermitenorm(201)
    theta = np.sqrt(variances)[:, None] * z  # (class, node)
    logits = theta[..., None] + d.T[:, None]
    terms = np.exp(special.log_expit(logits) @ right.T + special.log_expit(-logits) @ (1 - right).T)
    terms *= (shares[:, None] * weights / weights.sum())[..., None]
    conditionals, totals = Conditionals(design.everyone, values, rng), terms.sum(axis=(0, 1))
    chances = conditionals.averaged("profile_chances", [values])
    np.testing.assert_allclose(chances, terms.sum(axis=1) / totals, atol=1e-3)
    means = conditionals.statistics([values])[0, 0]
    np.testing.assert_allclose(means, (terms * theta[..., None]).sum(axis=(0, 1)) / totals, atol=2e-3)


@pytest.mark.parametrize("name", ["dina", "lcdm"])
def test_one_more_attribute_never_lowers_a_chance(name):
    design, rng = design_for(*case(name)), np.random.default_rng(1)
    profiles = design.model.profiles.patterns
    for _ in range(30):
        draw = design.layout.with_ties(np, prior_draw(design, rng)) | {"d": np.zeros(9)}
        for k in np.eye(3):
            before, after = (chances(name, None, draw, each) for each in (profiles, np.maximum(profiles, k)))
            assert (after >= before - 1e-12).all()


def test_profiles_that_no_item_tells_apart_are_named_and_reported_together():
    model, frame = case("tangled")
    assert "alpha: no item tells 000, 010 apart" in bugsgen.check(model, frame)
    result = result_from(design_for(model, frame))
    labels = ["000|010", "100", "110", "001|011", "101", "111"]
    assert result["posterior"]["profile"].values.tolist() == labels
    assert set(bugsgen.score(result)["likeliest"]) <= set(labels)
    assert "no item tells" not in bugsgen.check(bugsgen.parse(model.source.replace("dina", "lcdm")), frame)


def test_swapped_classes_are_reconciled_and_different_modes_fail_the_verdict():
    design, rng = design_for(*case("classes")), np.random.default_rng(1)
    draw = start_draw(design) | {"class_share": np.array([0.3, 0.7])}
    draws = {
        key: value * np.exp(rng.normal(0, 0.01, (2, 400, *[1] * np.ndim(value))))
        for key, value in draw.items()
    }
    for key in ("Sigma_person", "mu_person"):
        draws[key] = draws[key] * (1 + np.eye(2) * rng.uniform(0, 0.1, draws[key].shape)) + (
            key == "mu_person"
        ) * rng.normal(0, 0.01, draws[key].shape)
    before = build_result(design, draws)
    for key, dims in design.layout.dims.items():
        if "class" in dims:
            draws[key][1] = np.flip(draws[key][1], 1 + dims.index("class"))
    after = build_result(design, draws)
    assert after["posterior"].equals(before["posterior"])
    assert after["posterior"]["class_share"].mean(("chain", "draw")).values == pytest.approx(
        [0.7, 0.3], abs=0.01
    )
    assert diagnose(after, PAPER).converged
    draws["d"][1, :, :2] = np.flip(draws["d"][1, :, :2], -1)
    assert not diagnose(build_result(design, draws), PAPER).converged


_WIDE = "qmatrix Q { " + "; ".join(f"k{k}: i{k}" for k in range(1, 10)) + " }\n"
_PLAIN = CASES["lcdm"].replace("accuracy ~ lcdm(Q)", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (_WIDE + "accuracy ~ dina(Q)", "512 profiles; the most is 8 attributes"),
        ("accuracy ~ dina", "name the Q-matrix of attributes"),
        (_PLAIN + "accuracy ~ dina(Q); accuracy[i1] ~ rasch(Q)", "only one has attributes"),
        (_PLAIN + "accuracy ~ rasch(Q); structure alpha ~ saturated", "structure takes only theta"),
        (_PLAIN + "accuracy ~ dina(Q); structure theta ~ bifactor", "structure takes only alpha"),
        (_PLAIN + "accuracy ~ dina(Q); group by sex", "only under structure alpha ~ higher_order"),
        (_PLAIN + "accuracy ~ dina(Q); time ~ lognormal; dependence on residual", "dina does not have"),
        (_PLAIN + "accuracy ~ dina(Q); classes 2", "attributes cannot go with classes"),
        (_PLAIN + "accuracy ~ dina(Q); prior slip ~ beta(1, 4)", r"share\(slip\)"),
        ("accuracy ~ rasch; classes 1", "from 2 to 6"),
        ("time ~ lognormal; classes 2", "classes differ in d"),
        ("accuracy ~ rasch; classes 2; fix d[i1] = 0", "cannot go with fixed locations"),
        ("accuracy ~ rasch; classes 2; sample { engine = marginal }", "several modes"),
    ],
)
def test_what_has_no_meaning_is_refused(text, message):
    with pytest.raises(bugsgen.BugsgenError, match=message):
        bugsgen.fit(bugsgen.parse(HEAD + text), table("dina"))


def test_attributes_may_have_dependent_columns_though_dimensions_may_not():
    text = "qmatrix Q { a: i1, i2; b: i3, i4; c: i1 .. i4 }\n"
    assert "no item tells" in bugsgen.check(bugsgen.parse(text + "accuracy ~ dina(Q)"))
    with pytest.raises(bugsgen.ModelError, match="columns are dependent"):
        bugsgen.parse(text + "accuracy ~ dina(Q); time ~ lognormal(Q)")


@marked()
def test_the_engines_agree_on_data_that_the_model_does_not_fit(name):
    model, frame = case(name, persons=120 if "classes" in name or name == "additive" else 60)
    if model.classes:  # so few persons leave a class's variance near 0, where both engines take an hour
        model = bugsgen.parse(f"{model.source}\nprior Sigma_person ~ inv_wishart(4, df=10)")
    fits = [bugsgen.fit(model, frame, **keys) for keys in ROUGH.values()]
    assert_same_posterior(*fits, error=0.1)
    first, second = (each["posterior"][model.profiles.name].mean(("chain", "draw")) for each in fits)
    assert abs(first - second).max() < 0.15


@marked(quick=("tangled", "classes"))
def test_the_report_and_predictive_draws_come_from_a_saved_result(name, tmp_path):
    model, frame = case(name)
    bugsgen.save_result(result_from(design_for(model, frame)), path := tmp_path / "fit.nc")
    assert "base_rate" in bugsgen.report(path, tables=tmp_path)
    assert list(bugsgen.score(path, frame[:3]).columns) == list(bugsgen.score(path).columns)
    assert np.isfinite(bugsgen.add_predictive(path, draws=5)["log_prior"].to_dataset().to_dataarray()).all()


TRUE_VALUES = {
    **dict.fromkeys(["guess", "slip"], "beta(3, 17)"),
    **{"effect": "lognormal(0.6, sd=0.2)", "loading_alpha": "1.5", "mu_d": "-1.5", "d": "normal(0, sd=2)"},
    **{"omega": "2", "shape": "3", "mu_xi": "4", "a": "lognormal(0, sd=0.1)"},
}


def experiment(name, persons):
    """The case's settled model, with a true value for everything that it has."""
    settled = design_for(*case(name))
    model, lines = settled.model, ["covariate(sex) = F, M"] * (name == "additive")
    for key, variable in settled.layout.independent.items():
        shares = np.arange(2 * variable.free.size, variable.free.size, -1)
        value = (
            (shares / shares.sum()).tolist()
            if key.endswith("_share")
            else TRUE_VALUES.get(key, "normal(0.2, sd=0.3)")
        )
        lines.append(f"{key} = {value}")
    lines += [f"Sigma_item = {(0.15 * np.eye(len(model.hierarchy))).tolist()}"] * bool(model.hierarchy)
    if spreads := [0.4 if "tau" in label else 1 for label in model.population.labels]:
        lines.append(true_covariance(settled, spreads))
    return bugsgen.parse(standalone(model) + f"simulate {{ persons = {persons}; {'; '.join(lines)} }}")


@every_case
def test_simulated_data_are_read_back_and_suit_the_model(name, tmp_path):
    drawn = bugsgen.simulate(experiment(name, 30), seed=1, output=tmp_path / "s.csv")
    for side, cells in design_for(bugsgen.load(tmp_path / "s.model.irt"), None).data.cells.items():
        np.testing.assert_allclose(cells.value, drawn.data.cells[side].value)


@pytest.mark.slow
@every_case
def test_a_study_recovers_the_true_values(name, tmp_path):
    model, seed = experiment(name, 1000), list(CASES).index(name)
    coverage, correlations = recovered(model, tmp_path, replications=3, draws=250, seed=seed)
    assert coverage["person"] >= 0.925
    assert coverage.min() >= 0.8
    assert (correlations > 0.3).all()


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2])
def test_two_classes_are_given_back_and_compare_picks_the_true_number(count):
    rng, persons = np.random.default_rng(1), 1000
    d = np.linspace(-1, 1, 12)[:, None] + np.resize([[0.9, -0.9], [-0.9, 0.9]], (12, 2))
    member = (rng.random(persons) > 0.65) * (count - 1)
    responses = 1 * (rng.logistic(rng.normal(size=(persons, 1)) + d.T[member]) > 0)
    texts = {
        number: "accuracy ~ rasch" + f"; classes {number}" * (number > 1) for number in range(1, count + 2)
    }
    keys = {"engine": "nuts", "seed": 1, "progress": False}
    fits = {
        number: bugsgen.fit(
            bugsgen.parse(text), responses, **keys, **({} if number == count else {"draws": 250})
        )
        for number, text in texts.items()
    }
    print(ranked := bugsgen.compare(fits), fits[count].attrs["diagnosis"])
    # A spare class costs little, so the true number need only be within the manual's two SEs of the best.
    assert ranked["elpd_diff"][str(count)] >= -2 * ranked["se_diff"][str(count)]
    if count == 2:
        assert ranked["elpd_diff"]["1"] < -4 * ranked["se_diff"]["1"]
        assert fits[2].attrs["converged"]
        for key, truth in (("d", d), ("class_share", [0.65, 0.35])):
            draws = fits[2]["posterior"][key]
            assert (
                abs((draws.mean(("chain", "draw")) - np.array(truth)) / draws.std(("chain", "draw"))).max()
                < 3.5
            )
