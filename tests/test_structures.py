"""The suite that families pass, over every structure and covariate of cells."""

import numpy as np
import pytest
from nuts_density import density_gaps
from structure_cases import CASES, case, log_likelihood, log_population, log_priors
from support import LONG, as_reported, assert_same_posterior, result_from, start_draw
from test_targets import execute, require, stanc

import bugsgen
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.summaries import TABLES, Tables
from bugsgen.language.writer import standalone
from bugsgen.likelihood import grid
from bugsgen.likelihood.preparation import design_for
from bugsgen.structures import STRUCTURES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_case = pytest.mark.parametrize("name", CASES)


def marked(*, quick=(), telling=()):
    """Every case, of which those that are not quick are slow."""
    slow = {name: [pytest.mark.slow] + [pytest.mark.telling] * (name in telling) for name in CASES}
    return pytest.mark.parametrize(
        "name", [pytest.param(name, marks=() if name in quick else slow[name]) for name in CASES]
    )


def test_every_structure_has_a_case():
    assert set(STRUCTURES) <= set(CASES)


@every_case
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_log_density_is_scipys_before_and_after_rescaling(name, is_sparse, monkeypatch):
    monkeypatch.setattr(grid, "_SPARSE_BELOW", 2 * is_sparse)
    model, frame = case(name)
    design = design_for(model, frame)
    draw = start_draw(design)
    assert design.deviance(draw) == pytest.approx(
        -2 * log_likelihood(name, frame, as_reported(design, draw)).sum()
    )


@every_case
def test_rescaling_and_turning_keep_the_populations_density_but_for_a_jacobian(name):
    model, frame = case(name)
    design = design_for(model, frame)
    draw, jacobians = start_draw(design), []
    for key in draw.keys() & {"a", "loading_theta", "loading_tau"}:
        draw[key] = -draw[key]
    for size in (1, 2):  # the same parameters, with other persons
        draw |= {key: size * draw[key] for key in design.population.holders}
        found = as_reported(design, draw)
        before, after = (
            log_population(
                name, frame, {key: np.nan_to_num(value) for key, value in each.items()}, design.coords
            )
            for each in (draw, found)
        )
        jacobians.append(after - before)
    assert jacobians[0] == pytest.approx(jacobians[1], abs=1e-6)
    assert all(np.nansum(found[key]) > 0 for key in draw.keys() & {"a", "loading_theta", "loading_tau"})


@marked(quick=("varying", "growth_groups"), telling=CASES)
def test_the_nuts_density_is_the_models_after_a_change_of_variables(name, monkeypatch):
    model, frame = case(name, persons=8, missing=0.05)
    design = design_for(model, frame)

    def log_joint(draw):
        cells = log_likelihood(name, frame, as_reported(design, draw)).sum()
        return (
            cells + log_population(name, frame, draw, design.coords) + log_priors(name, frame, draw, design)
        )

    assert np.ptp(density_gaps(design, log_joint, monkeypatch)) < 1e-3


@every_case
def test_the_standalone_text_is_the_settled_model(name):
    settled = design_for(*case(name)).model
    again = bugsgen.parse(standalone(settled))
    assert (again.occasions, again.regressions, again.priors) == (
        settled.occasions,
        settled.regressions,
        settled.priors,
    )
    assert standalone(again) == standalone(settled)
    assert bugsgen.generate(again) == bugsgen.generate(settled)


@every_case
def test_stanc_takes_it_without_a_warning(tmp_path, name):
    model, frame = case(name)
    bugsgen.generate(model, "stan", output=tmp_path, data=frame)
    assert stanc(tmp_path / "model.stan") == (0, "")


def collected(folder, name, to, tuned=False, data=None, **lengths):
    """collect accepts a run only if the tool's deviance is ours."""
    require(to)
    model, frame = data or case(name)
    bugsgen.generate(model, to, tuned=tuned, output=folder, data=frame, chains=1, seed=1, **lengths)
    execute(folder, to)
    return bugsgen.collect(folder)


@every_case
@pytest.mark.parametrize("tuned", [False, True])
def test_jags_runs_it_with_our_deviance(tmp_path, name, tuned, monkeypatch):
    monkeypatch.setattr("bugsgen.targets.tuned._ROW", 50)
    result = collected(tmp_path, name, "jags", tuned, burnin=20, draws=10)
    assert np.isfinite(bugsgen.summary(result)["mean"]).all()


@pytest.mark.slow
@every_case
@pytest.mark.parametrize("to", ["openbugs", "nimble", "stan"])
def test_the_other_tools_run_it_with_our_deviance(tmp_path, name, to):
    result = collected(tmp_path, name, to, burnin=4100 if to == "openbugs" else 100, draws=10)
    assert np.isfinite(bugsgen.summary(result)["mean"]).all()


@marked(telling=("growth", "varying"))
def test_the_engines_agree_on_data_that_the_model_does_not_fit(name):
    model, frame = case(name, persons=80, misfit=True)
    assert_same_posterior(*(bugsgen.fit(model, frame, **keys) for keys in LONG.values()))


@marked(quick=("growth_groups", "varying", "testlet"), telling=CASES)
def test_every_table_comes_from_a_saved_result(name, tmp_path):
    model, frame = case(name)
    bugsgen.save_result(result_from(design_for(model, frame)), tmp_path / "fit.nc")
    tables = Tables(Posterior(bugsgen.load_result(tmp_path / "fit.nc")))
    assert all(len(tables[table]) for table in TABLES)
    assert np.isfinite(tables["parameters"][["mean", "r_hat"]]).all(axis=None)
    again = bugsgen.score(tmp_path / "fit.nc", frame[frame["id"] < 4])
    assert list(again.columns) == list(tables["persons"].columns)
    assert list(again.index) == ["1", "2", "3"]
