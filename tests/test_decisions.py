"""Person fit, the table of cells, scores from accuracy alone, and everyday use."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import ITEMS, result_from, simulated, structure

import bugsgen
from bugsgen.analysis import checks
from bugsgen.likelihood.preparation import design_for
from bugsgen.results import build_result

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TIMES = [f"{item}_time" for item in ITEMS]
D, XI, SIGMA = np.linspace(-1, 1.5, 7), np.linspace(4.5, 3.5, 7), np.array([[1.2, -0.25], [-0.25, 0.16]])
FAMILIES = {
    "lognormal": ("rasch", "lognormal", "omega = 2"),
    "censored": ("graded(categories=3)", "weibull(limit=90)", "shape = 2; a = 1; gap = 1.5"),
    "counts": ("poisson", "gamma", "shape = 3"),
}


def known(frame_or_data, name="lognormal"):
    """A result whose every draw is the true values, and so whose persons are drawn when they are needed."""
    accuracy, time, _ = FAMILIES[name]
    text = f"items i1 .. i7; accuracy ~ {accuracy}; time ~ {time}; data {{ time_unit = seconds }}"
    design = design_for(bugsgen.parse(text), frame_or_data)
    values = {"d": D, "xi": XI, "mu_d": 0, "mu_xi": 4, "Sigma_item": np.eye(2), "Sigma_person": SIGMA}
    values |= {"omega": 2, "shape": 2 if name == "censored" else 3, "a": 1, "gap": 1.5}
    draws = {
        key: np.full((2, 40, *design.shapes[key]), values[key], float)
        for key in design.shapes.keys() & values
    }
    return build_result(design, draws, converged=1, seed=1)


def drawn(name, persons):
    accuracy, time, own = FAMILIES[name]
    truth = (
        f"persons = {persons}; d = {D.tolist()}; xi = {XI.tolist()}; Sigma_person = {SIGMA.tolist()}; {own}"
    )
    text = f"items i1 .. i7; accuracy ~ {accuracy}; time ~ {time}; simulate {{ {truth}; missing = 0.1 }}"
    return bugsgen.simulate(bugsgen.parse(text), seed=1).table


@pytest.mark.parametrize("name", FAMILIES)
def test_each_person_statistic_holds_its_level_on_data_from_the_model(name):
    table = bugsgen.summary(known(drawn(name, 4000), name), "person_fit", level=0.1)
    rates = table.filter(like="flagged_").mean()
    print(rates, table.filter(regex="^z_").std())
    assert list(rates.index.str.removeprefix("flagged_")) == [
        "accuracy",
        "time",
        "speed",
        "quick_right",
        "preknowledge",
    ]
    assert rates.between(0.05, 0.12).all()
    assert (table.filter(regex="^p_") < 0.01).mean().max() < 0.016


def test_z_speed_and_z_time_are_the_mean_and_the_scatter_of_the_log_times():
    frame = simulated(300, missing=0)
    frame[ITEMS] = frame[ITEMS].where(
        frame.index.to_series() < 2, axis=0
    )  # so that speed rests on times alone
    table, departures = bugsgen.summary(known(frame), "person_fit")[2:], (XI - np.log(frame[TIMES]))[2:]
    speed = departures.mean(axis=1) / np.sqrt(0.16 + 0.25 / 7)
    assert np.sqrt(np.mean((table["z_speed"] - speed.to_numpy()) ** 2)) < 0.08
    scatter = stats.norm.ppf(stats.chi2(6).cdf(6 * departures.var(axis=1) / 0.25))
    assert np.corrcoef(table["z_time"], scatter)[0, 1] > 0.97
    assert table["z_accuracy"].isna().all()


def test_the_table_of_cells_has_each_cells_residuals():
    frame = simulated()
    result = result_from(design_for(structure("ua_us"), frame))
    draws, table = result["posterior"], bugsgen.summary(result, "cells")
    chance = special.expit((draws["theta"].squeeze() + draws["d"]).values)
    mean = (-draws["tau"].squeeze() + draws["xi"]).values
    expected = {
        "z_response": ((frame[ITEMS].to_numpy() - chance) / np.sqrt(chance * (1 - chance))).mean(axis=(0, 1)),
        "z_time": ((np.log(frame[TIMES].to_numpy()) - mean) * draws["omega"].values[:, :, None]).mean(
            axis=(0, 1)
        ),
        "time": frame[TIMES],
    }
    for column, values in expected.items():
        found = table[column].unstack().loc[draws["person"].values, ITEMS]
        np.testing.assert_allclose(found, values, atol=1e-4, rtol=1e-5)


def posterior_of_ability(frame):
    """By quadrature, from the responses alone."""
    points, y = np.linspace(-7, 7, 1401), frame[ITEMS].to_numpy()[:, None]
    terms = np.nansum(stats.bernoulli.logpmf(y, special.expit(points[:, None] + D)), axis=2)
    return points, special.softmax(terms + stats.norm.logpdf(points, 0, np.sqrt(1.2)), axis=1)


def test_scores_from_accuracy_alone_are_the_eap_and_ignore_the_times():
    frame = simulated(60)
    result, (points, weights) = known(frame), posterior_of_ability(frame)
    table = bugsgen.score(result, using="accuracy", cut=0.4)
    np.testing.assert_allclose(table["theta[general]_mean"], weights @ points, atol=0.002)
    np.testing.assert_allclose(table["theta[general]_p_over_0.4"], weights @ (points > 0.4001), atol=0.012)
    slower = frame.assign(**(2 * frame[TIMES]))
    for other in (slower, frame[ITEMS]):
        pd.testing.assert_frame_equal(bugsgen.score(result, other, using="accuracy", cut=0.4), table)
    moved = bugsgen.score(result, slower, plausible=1)
    assert (moved["theta[general]_mean"] - bugsgen.score(result)["theta[general]_mean"]).mean() > 0.3
    assert (set(table["using"]), set(moved["pv_conditioned_on"])) == ({"accuracy"}, {"accuracy, time"})


def test_the_command_line_takes_a_cut_for_each_ability_and_a_level(folder, cli):
    bugsgen.save_result(result_from(design_for(structure("ma_ms"), simulated())), "m.nc")
    header = cli("score", "m.nc", "--using", "accuracy", "--cut", "b=-0.5").stdout.partition("\n")[0]
    assert [name for name in header.split(",") if "over" in name] == ["theta[b]_p_over_-0.5"]
    assert "unknown ability 'c'" in cli("score", "m.nc", "--cut", "c=1").stderr
    assert cli("score", "m.nc", "--cut", "high").exit_code == 2
    assert "probability" in cli("summary", "m.nc", "--table", "person_fit", "--level", 5).stderr
    assert "no effect" in cli("summary", "m.nc", "--level", 0.1).stderr
    assert "conditional_aic" not in cli("compare", "m.nc").stdout
    assert "conditional_aic" in cli("compare", "m.nc", "--conditional").stdout


def test_a_check_works_out_only_its_own_table(monkeypatch):
    monkeypatch.setattr(checks, "_of_pairs", None)
    result = result_from(design_for(structure("ua_us"), simulated()))
    assert all(len(bugsgen.summary(result, name)) for name in ("item_fit", "ppp", "person_fit"))


def test_fit_prints_a_screenful(folder, cli):
    ran = cli("fit", "m.irt", "-o", ".", "--chains", 1, "--burnin", 10, "--draws", 10)
    assert len(ran.stdout.splitlines()) <= 24
    assert "Cor_person[theta[a], tau[a]]" in ran.stdout
    assert "prints all 50 rows" in ran.stderr


def test_compare_takes_fits_by_name():
    fits = {name: result_from(design_for(structure(name), simulated())) for name in ("ua_us", "ma_us")}
    assert sorted(bugsgen.compare(fits).index) == sorted(fits)


@pytest.mark.parametrize(
    ("name", "arguments", "keys"),
    [
        ("fit", ["m.irt"], {}),
        ("fit", [structure("ua_us"), {"i1": [0, 1]}], {}),
        ("fit", [structure("ua_us"), simulated()], {"chains": "many"}),
        ("check", [None], {}),
        ("parse", [None], {}),
        ("load", [3], {}),
        ("generate", [structure("ua_us"), ["jags"]], {}),
        ("read_data", [structure("ua_us"), simulated()], {}),
        ("summary", [structure("ua_us")], {}),
        ("summary", [], {}),
        ("compare", [[3]], {}),
        ("compare", [{"a": None}], {}),
        ("score", ["m.nc"], {"plausible": "5"}),
        ("report", [simulated()], {}),
        ("save_result", [simulated(), "m.nc"], {}),
        ("add_predictive", [3], {}),
        ("simulate", [3], {}),
        ("study", [structure("ua_us"), 3], {}),
        ("collect", [None], {}),
        ("run", [3], {}),
    ],
)
def test_a_wrong_type_gives_a_bugsgen_error(name, arguments, keys):
    with pytest.raises(bugsgen.BugsgenError):
        getattr(bugsgen, name)(*arguments, **keys)


def test_the_public_functions_can_be_sent_to_other_processes():
    assert pickle.loads(pickle.dumps(bugsgen.fit)) is bugsgen.fit
