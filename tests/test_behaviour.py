"""The suite that families pass, over dependence, engagement, omission, box_cox and times in parts."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from behaviour_cases import CASES, ITEMS, case, cell_terms, log_likelihood, log_prior, omission_terms
from nuts_density import density_gaps
from structure_cases import as_table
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
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.summaries import TABLES, Tables
from bugsgen.engines.jags import JagsChain, Monitors
from bugsgen.language.writer import standalone
from bugsgen.likelihood import grid
from bugsgen.likelihood.persons import Partition
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.starts import starts
from bugsgen.targets.bugs import Literal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_case = pytest.mark.parametrize("name", CASES)
MIXTURES = [name for name, text in CASES.items() if "engagement ~" in text]
marked = partial(marked_cases, CASES)


def away_from_zero(design):
    draw = start_draw(design)
    if "dependence" in design.model.hierarchy:
        draw["dependence"] = np.linspace(-0.3, 0.5, 8)
    return draw | {key: np.full(draw[key].shape, 0.3) for key in draw if key.startswith(("beta_", "power"))}


@every_case
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_log_density_is_scipys(name, is_sparse, monkeypatch):
    monkeypatch.setattr(grid, "_SPARSE_BELOW", 2 * is_sparse)
    model, frame = case(name, persons=12)
    design = design_for(model, frame)
    draw = away_from_zero(design)
    expected = log_likelihood(name, frame, as_reported(design, draw)).sum()
    assert design.deviance(draw) == pytest.approx(-2 * expected, rel=1e-9)


@pytest.mark.parametrize("power", [-0.4, 0.0, 1e-4, 0.3])
def test_box_cox_samples_have_its_moments_and_residuals(power):
    head = bugsgen.parse("time ~ box_cox(centre=50)").sides[0].blocks[0].head
    arguments = [np.full(40_000, each) for each in (3.6, 6.0, power)]
    drawn, (mean, variance) = head.sample(np.random.default_rng(1), *arguments), head.moments(np, *arguments)
    assert (drawn.mean(), drawn.var()) == pytest.approx((mean[0], variance[0]), rel=0.03)
    points = np.linspace(-3, 10, 40_000)
    assert np.trapezoid(np.exp(head.log_density(np, points, *arguments)), points) == pytest.approx(
        1, abs=1e-4
    )


def test_speeds_integrate_exactly_only_where_no_other_cell_reads_them():
    exact = {name for name in CASES if Partition(case(name)[0]).exact}
    assert exact == {"omission"}


@marked(quick=("log_time",), telling=("everything", "parts"))
def test_the_nuts_density_is_the_models_after_a_change_of_variables(name, monkeypatch):
    model, frame = case(name, persons=8)
    design = design_for(model, frame)

    def log_joint(draw):
        return log_likelihood(name, frame, as_reported(design, draw)).sum() + log_prior(frame, draw, design)

    assert np.ptp(density_gaps(design, log_joint, monkeypatch)) < 1e-3


@pytest.mark.parametrize("name", MIXTURES)
def test_given_its_indicators_jags_has_scipys_deviance(name):
    """collect can check a mixture only roughly, since no run saves the indicators."""
    model, frame = case(name)
    code = Literal(design := design_for(model, frame))
    monitors = Monitors({**design.shapes, "E": (30, 8), "deviance": ()})
    chain = JagsChain(
        code.code(), code.data(), code.inits(starts(design, 1, 1)[0]), 1, monitors=monitors, glm=False
    )
    chain.warm_up(20)
    last = {key: each[-1] for key, each in chain.sample(2, 1)[0].items()}
    draw, is_engaged = as_reported(design, last), last["E"][frame["id"] - 1, frame["item"].map(ITEMS.index)]
    engaged, guessed, _ = cell_terms(name, frame, draw)
    expected = -2 * (np.where(is_engaged == 0, guessed, engaged) + omission_terms(frame, draw)).sum()
    assert 0 < (is_engaged == 0).sum() < 120
    assert (last["deviance"] - expected + 100) % 200 == pytest.approx(
        100, abs=1e-6
    )  # the zeros trick adds 200s
    assert last["mu_rapid"] < last["xi"].min()


@marked()
def test_the_engines_agree_on_data_that_the_model_does_not_fit(name):
    model, frame = case(name, persons=30 if "group by" in CASES[name] else 20)
    assert_same_posterior(*(bugsgen.fit(model, frame, **keys) for keys in ROUGH.values()), error=0.1)


@marked(quick=("everything",))
def test_every_table_and_the_report_come_from_a_saved_result(name, tmp_path):
    model, frame = case(name)
    bugsgen.save_result(result_from(design_for(model, frame)), tmp_path / "fit.nc")
    tables = Tables(Posterior(bugsgen.load_result(tmp_path / "fit.nc")))
    assert all(len(tables[table]) for table in TABLES if table != "classification")
    assert np.isfinite(tables["item_fit"]["z"]).all()
    again = bugsgen.score(tmp_path / "fit.nc", frame[frame["id"] < 4])
    assert list(again.columns) == [*tables["persons"].columns, "using"]
    assert np.isfinite(bugsgen.compare(tmp_path / "fit.nc")["elpd_loo"]).all()


TRUE_VALUES = {
    **dict.fromkeys(["a", "phi"], "lognormal(0.1, sd=0.2)"),
    **{"omega": "lognormal(0.7, sd=0.2)", "shape": "lognormal(1, sd=0.2)", "gap": "1.5", "power": "0.25"},
    **{"mu_xi": "4", "xi_part": "normal(3.5, sd=0.4)", "mu_dependence": "0.3", "mu_o": "-2"},
    **{"mu_e": "2.5", "chance": "0.25", "mu_rapid": "1.2", "sd_rapid": "0.5"},
}
COVARIATES = {"ses": "normal(10, sd=1)", "sex": "F, M", "x": "5, 5.5, 6, 6.5, 7"}


def experiment(name, persons):
    """The case's settled model, with a true value for everything that it has."""
    settled = design_for(*case(name))
    model, values = (
        settled.model,
        TRUE_VALUES | {"mu_d": {"roskam": "-3.7", "log_time": "-1.2"}.get(name, "0")},
    )
    free = [key for key, each in settled.layout.independent.items() if each.free.any()]
    lines = [f"{key} = {values.get(key, 'normal(0.2, sd=0.2)')}" for key in free]
    variances = [{"xi": 0.15, "dependence": 0.04}.get(key, 0.6) for key in model.hierarchy]
    spreads = [0.4 if "tau" in label else 1 for label in model.population.labels]
    lines += [f"Sigma_item = {np.diag(variances).tolist()}"]
    lines.append(true_covariance(settled, spreads))
    used = {term.column for term in model.person_terms + model.all_cell_terms}
    lines += [f"covariate({key}) = {value}" for key, value in COVARIATES.items() if key in used]
    return standalone(model) + f"simulate {{ persons = {persons}; missing = 0.1; {'; '.join(lines)} }}"


@every_case
@pytest.mark.parametrize("is_long", [False, True])
def test_simulated_data_are_read_back_and_suit_the_model(name, is_long, tmp_path):
    text = experiment(name, 20)
    model = bugsgen.parse(text if is_long else text.replace('item = "item"', ""))
    drawn = bugsgen.simulate(model, seed=1, output=tmp_path / "s.csv")
    read = design_for(bugsgen.load(tmp_path / "s.model.irt"), None).data
    for side in read.observed:
        ours, theirs = (as_table(data, side).sort_index() for data in (read, drawn.data))
        pd.testing.assert_frame_equal(ours, theirs[ours.columns])


@pytest.mark.slow
@every_case
def test_a_study_recovers_the_true_values(name, tmp_path):
    model, seed = bugsgen.parse(experiment(name, 600)), list(CASES).index(name)
    coverage, correlations = recovered(model, tmp_path, replications=3, draws=250, seed=seed)
    assert coverage["person"] == pytest.approx(0.95, abs=0.025)
    assert coverage.min() >= 0.8
    assert (correlations > 0.4).all()
