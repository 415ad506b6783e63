"""The suite that families pass, over every structure and covariate of cells."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from nuts_density import density_gaps
from scipy import stats
from structure_cases import (
    CASES,
    HEAD,
    as_table,
    case,
    log_likelihood,
    log_population,
    log_priors,
    predictor,
    table,
)
from support import (
    LONG,
    as_reported,
    assert_same_posterior,
    marked_cases,
    recovered,
    result_from,
    start_draw,
    true_covariance,
)
from test_targets import execute, require, stanc

import bugsgen
from bugsgen.analysis.marginal import marginal_log_likelihood
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.summaries import TABLES, Tables
from bugsgen.language.writer import standalone
from bugsgen.likelihood import grid
from bugsgen.likelihood.preparation import design_for
from bugsgen.structures import STRUCTURES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_case = pytest.mark.parametrize("name", CASES)
marked = partial(marked_cases, CASES)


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


@marked(quick=("varying",), telling=CASES)
def test_the_nuts_density_is_the_models_after_a_change_of_variables(name, monkeypatch):
    check_density(name, 0.05, monkeypatch)


@pytest.mark.slow
@pytest.mark.telling
@pytest.mark.parametrize("missing", [0, 0.3])
def test_so_is_that_with_covariates_of_complete_and_of_sparse_cells(missing, monkeypatch):
    monkeypatch.setattr(grid, "_SPARSE_BELOW", 2 if missing else 0)
    check_density("varying", missing, monkeypatch)


def check_density(name, missing, monkeypatch):
    model, frame = case(name, persons=8, missing=missing)
    design = design_for(model, frame)

    def log_joint(draw):
        cells = log_likelihood(name, frame, as_reported(design, draw)).sum()
        return (
            cells + log_population(name, frame, draw, design.coords) + log_priors(name, frame, draw, design)
        )

    assert np.ptp(density_gaps(design, log_joint, monkeypatch)) < 1e-3


_Q, _CELLS = (
    "qmatrix Q { a: i1 .. i5; b: i5 .. i8; c: i9 .. i12 }\n",
    "regress accuracy on mode, varying(x)\n",
)
WITH_OTHER_FAMILIES = {
    "partial_credit": _CELLS + "accuracy ~ partial_credit; group by sex; dif d[i2] by sex",
    "sequential": _CELLS + "accuracy ~ sequential(slopes=true); structure theta ~ growth",
    "graded": _Q + _CELLS + "accuracy ~ graded(Q); accuracy[i3] ~ poisson(Q); structure theta ~ bifactor",
    "nominal": "accuracy ~ nominal; structure theta ~ growth; time ~ gamma",
    "threepl": _Q + "accuracy ~ threepl(Q); time ~ lognormal(Q); fix a[i1] = 1",
    "noncompensatory": _Q + "accuracy ~ noncompensatory(Q, slopes=true); structure theta ~ higher_order",
}


@pytest.mark.parametrize("family", WITH_OTHER_FAMILIES)
def test_other_families_combine_with_them_in_every_form_of_code(tmp_path, family):
    require("jags")
    frame = table("growth")
    if family not in ("threepl", "noncompensatory"):
        frame["response"] += frame["time"] > 60
    model = bugsgen.parse(f"{HEAD}occasions by wave\n{WITH_OTHER_FAMILIES[family]}")
    for tuned in (False, True):
        folder = tmp_path / str(tuned)
        bugsgen.generate(model, tuned=tuned, output=folder, data=frame, chains=1, burnin=20, draws=10, seed=1)
        execute(folder, "jags")
        assert np.isfinite(bugsgen.summary(bugsgen.collect(folder))["mean"]).all()
    bugsgen.generate(model, "stan", output=tmp_path / "stan", data=frame)
    assert stanc(tmp_path / "stan/model.stan") == (0, "")


@marked(telling=("growth",))
def test_the_engines_agree_on_data_that_the_model_does_not_fit(name):
    model, frame = case(name, persons=80 if "group by" in CASES[name] else 40, misfit=True)
    assert_same_posterior(*(bugsgen.fit(model, frame, **keys) for keys in LONG.values()))


@marked(quick=("growth_groups", "varying", "testlet"))
def test_every_table_comes_from_a_saved_result(name, tmp_path):
    model, frame = case(name)
    bugsgen.save_result(result_from(design_for(model, frame)), tmp_path / "fit.nc")
    tables = Tables(Posterior(bugsgen.load_result(tmp_path / "fit.nc")))
    assert all(len(tables[table]) for table in TABLES if table != "classification")
    assert np.isfinite(tables["parameters"][["mean", "r_hat"]]).all(axis=None)
    again = bugsgen.score(tmp_path / "fit.nc", frame[frame["id"] < 4])
    assert list(again.columns) == [*tables["persons"].columns, "using"]
    assert list(again.index) == ["1", "2", "3"]


@pytest.mark.parametrize("name", ["occasions_higher_order", "varying_slopes"])
def test_the_marginal_likelihood_of_times_is_the_normal_that_the_reported_moments_imply(name):
    model, frame = case(name, persons=6)
    result = result_from(design_for(model, frame))
    draw = {key: each.values[0, 0] for key, each in result["posterior"].data_vars.items()}
    found, shape = marginal_log_likelihood(Posterior(result)).values[0, 0], draw["tau"].shape
    for person, cells in frame.dropna(subset="time").groupby("id"):
        units = [np.zeros(shape[1:]), *np.eye(draw["tau"][0].size).reshape(-1, *shape[1:])]
        at = [predictor(name, "time", cells, draw | {"tau": np.broadcast_to(each, shape)}) for each in units]
        (item, at_zero), weights = at[0], np.array([each - at[0][1] for _, each in at[1:]]).T
        group = ((person - 1) % 2,) if model.groups else ()
        covariance = weights @ draw["Sigma_person"][group] @ weights.T + np.diag(draw["omega"][item] ** -2)
        law = stats.multivariate_normal(at_zero + weights @ draw["mu_person"][group].ravel(), covariance)
        assert found[person - 1] == pytest.approx(law.logpdf(np.log(cells["time"])), abs=1e-4)


TRUE_VALUES = {
    "a": "lognormal(0.1, sd=0.2)",
    "phi": "lognormal(0, sd=0.2)",
    "omega": "lognormal(0.6, sd=0.2)",
    "shape": "lognormal(1, sd=0.2)",
    "mu_xi": "4",
    "loading_theta": "lognormal(0, sd=0.1)",
    "loading_tau": "lognormal(0, sd=0.1)",
    "sigma_theta": "0.6",
    "sigma_tau": "0.25",
    "mu_theta_slope": "0.2",
    "mu_tau_slope": "0.05",
}
COVARIATES = {"ses": "normal(10, sd=1)", "sex": "F, M", "x": "5, 5.5, 6, 6.5, 7", "mode": "paper, screen"}


def experiment(name, persons):
    """The case's settled model, with a true value for everything that it has."""
    settled = design_for(*case(name))
    model, population = settled.model, settled.population
    lines = [f"{key} = {TRUE_VALUES.get(key, 'normal(0.2, sd=0.2)')}" for key in settled.layout.independent]
    lines += [f"var({key}) = {0.8 if key == 'd' else 0.2}" for key in model.hierarchy]
    lines += ["cor(d, xi) = -0.3"] * (len(model.hierarchy) == 2)
    usual = np.array([1 if "theta" in label else 0.4 for label in population.labels]) / population.reaches
    spreads = usual[population.factors]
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
    for side in read.cells:
        ours, theirs = (as_table(data, side).sort_index() for data in (read, drawn.data))
        pd.testing.assert_frame_equal(ours, theirs[ours.columns])


@pytest.mark.slow
@every_case
def test_a_study_recovers_the_true_values(name, tmp_path):
    # With fewer persons, the prior shrinks these cases' weak traits; docs/structures.md says how far.
    persons = 3000 if name in ("testlet", "varying", "varying_slopes") else 400
    model, seed = bugsgen.parse(experiment(name, persons)), list(CASES).index(name)
    coverage, correlations = recovered(model, tmp_path, replications=4, draws=300, seed=seed)
    assert coverage["person"] == pytest.approx(0.95, abs=0.02)
    assert coverage.min() >= 0.8
    assert (correlations > 0.25).all()


_SHAPES = """
qmatrix Q { a: i1 .. i5; b: i6 .. i10; c: i11 .. i15; e: i16 .. i20 }
model one { time ~ lognormal }
model correlated { time ~ lognormal(Q) }
model higher_order { time ~ lognormal(Q); structure tau ~ higher_order }
model bifactor { time ~ lognormal(Q, slopes=true); structure tau ~ bifactor }
model varying { time ~ lognormal; regress time on varying(position) }
"""
_COURSES = """
items i1 .. i6; time ~ lognormal; occasions by wave, levels = [0, 1, 2, 3, 4]
model occasions { }
model growth { structure tau ~ growth }
"""
GENERATORS = {
    "correlated": (
        _SHAPES,
        "var(tau) = 0.2; cor(tau, tau) = 0.2; cor(tau[a], tau[b]) = 0.8; cor(tau[c], tau[e]) = 0.8",
    ),
    "higher_order": (_SHAPES, "loading_tau = 0.3, 0.4, 0.5, 0.2; sigma_tau = 0.25"),
    "bifactor": (_SHAPES, "var(tau[general]) = 0.2; sigma_tau = 0.3; phi = normal(0.8, sd=0.4)"),
    "varying": (_SHAPES, "var(tau) = 0.2; cor(tau, tau) = -0.3"),
    "occasions": (_COURSES, "var(tau) = 0.2; cor(tau, tau) = 0.6; mu_person = 0.3, 0, 0.4, 0.1"),
    "growth": (_COURSES, "Sigma_factor = [[0.2, 0], [0, 0.01]]; mu_tau_slope = 0.1; sigma_tau = 0.15"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERATORS)
def test_compare_picks_the_structure_that_generated_the_data(name):
    models, truth = GENERATORS[name]
    text = f"{models}simulate {{ persons = 400; mu_xi = 4; var(xi) = 0.2; omega = 2; {truth} }}"
    data, keys = bugsgen.simulate(bugsgen.parse(text, name), seed=1).data, {"chains": 2, "draws": 300}
    rivals = re.findall(r"model (\w+)", models)
    fits = [
        bugsgen.fit(bugsgen.parse(text, each), data, engine="nuts", seed=1, progress=False, **keys)
        for each in rivals
    ]
    table = bugsgen.compare(fits)
    print(table[["elpd_diff", "se_diff", "integration_error"]])
    assert table.index[0] == name


TOGETHER = {
    "waves": "occasions by wave; accuracy ~ sequential(categories=3); time ~ gamma; engagement ~ rasch\n"
    "omission ~ rasch; dependence on residual; structure theta ~ growth",
    "testlets": _Q + "accuracy ~ partial_credit(Q); time ~ box_cox(Q, slopes=true); engagement ~ rasch(Q)\n"
    "structure theta ~ bifactor; dependence on log_time; regress time on varying(x); fix mu_rapid = 1",
    "shifts": "accuracy ~ threepl; time ~ lognormal(limit=90); dependence on log_time; group by sex\n"
    "dif dependence[i2] by sex; fix dependence[i1] = 0.2; fix xi[i3] = 4; engagement ~ rasch",
    "attributes": _Q + "accuracy ~ lcdm(Q); accuracy[i1, i5] ~ dina(Q); time ~ lognormal; omission ~ rasch\n"
    "engagement ~ rasch; regress theta on ses; fix effect[i2] = 1",
    "classes": "accuracy ~ graded; time ~ lognormal; classes 2; dependence on residual\n"
    "regress theta on ses; omission ~ rasch; regress accuracy on x",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TOGETHER)
def test_the_statements_combine_in_every_engine(tmp_path, name):
    require("jags")
    frame = table("growth" if name == "waves" else "cells", misfit=True)
    frame["response"] += (frame["time"] > 60) * (name in ("waves", "testlets", "classes"))
    frame.loc[::17, "response"] = 9
    model = bugsgen.parse(f"{HEAD}data {{ omitted = 9 }}\n{TOGETHER[name]}")
    for tuned in (False, True):
        folder = tmp_path / str(tuned)
        bugsgen.generate(model, tuned=tuned, output=folder, data=frame, chains=1, burnin=20, draws=10, seed=1)
        execute(folder, "jags")
        assert np.isfinite(bugsgen.summary(result := bugsgen.collect(folder))["mean"]).all()
    assert bugsgen.score(result, frame[frame["id"] < 3], using="accuracy").notna().all(axis=None)
    if name != "attributes":
        bugsgen.generate(model, "stan", output=tmp_path / "stan", data=frame)
        assert stanc(tmp_path / "stan/model.stan") == (0, "")
    result = bugsgen.fit(model, frame, engine="nuts", chains=1, burnin=30, draws=10, seed=1, progress=False)
    assert "Findings" in bugsgen.report(result)
