"""When a fit is called converged, what it does before it gives up, and how its numbers are printed."""

import re
import time

import arviz as az
import numpy as np
import pandas as pd
import pytest
from family_cases import table
from hypothesis import given
from hypothesis import strategies as st
from support import ITEMS, result_from, simulated, structure

import bugsgen
from bugsgen.analysis.convergence import ARVIZ, PAPER, Standard, diagnose, persons_have_mixed
from bugsgen.engines import progress, running
from bugsgen.engines.engine import Job
from bugsgen.engines.nuts import job as nuts
from bugsgen.likelihood.preparation import design_for
from bugsgen.reporting.formats import as_latex, spelled

pytestmark = pytest.mark.filterwarnings("ignore::bugsgen.ConvergenceWarning")


def fit(**keys):
    keys = {"engine": "nuts", "seed": 1, "progress": False} | keys
    return bugsgen.fit(structure("ma_us"), simulated(persons=80), **keys)


@pytest.fixture(scope="module")
def result():
    return fit()


def test_nuts_stops_where_arviz_finds_no_problem(result):
    assert result.attrs["diagnosis"].startswith("Converged to ArviZ's standard (R-hat < 1.01")
    assert not az.diagnose(result, show_diagnostics=False)
    assert diagnose(result, ARVIZ).labels == bugsgen.summary(result).index.tolist()


def test_a_correlation_that_mixes_badly_fails_alone(result):
    slow = result.copy(deep=True)
    draws = slow["posterior"]["Cor_person"].values
    draws[..., 0, 1] = draws[..., 0, 1][:, np.arange(draws.shape[1]) // 100]
    assert re.search(r"1 of \d+ parameters miss the paper's.*Worst: Cor_person", str(diagnose(slow, PAPER)))


def test_a_tail_that_mixes_badly_fails_alone(result):
    slow = result.copy(deep=True)
    for chain in slow["posterior"]["mu_d"].values:
        # The lowest draws come in two spells, around the others in a random order.
        ordered, spell = np.sort(chain), len(chain) // 32
        low, rest = ordered[: 2 * spell], np.random.default_rng(1).permutation(ordered[2 * spell :])
        chain[:] = np.concatenate([low[::2], rest, low[1::2]])
    found = diagnose(slow, PAPER)
    at = found.labels.index("mu_d")
    assert found.tail[at] < found.bulk[at]
    assert at in diagnose(slow, Standard(int(found.bulk[at]))).failing


def test_one_person_who_has_not_mixed_is_found(result):
    stuck = result.copy(deep=True)
    assert persons_have_mixed(stuck, ARVIZ)
    stuck["posterior"]["theta"][0, :, 17, 1] *= 1.6
    assert not persons_have_mixed(stuck, ARVIZ)


def test_after_a_divergence_nuts_tries_shorter_steps(monkeypatch):
    def divergences(*acceptances):
        monkeypatch.setattr(nuts, "_ACCEPTANCES", acceptances)
        found = fit(chains=1, burnin=100, draws=100)
        return int(found["sample_stats"]["diverging"].sum()), found.attrs["burnin"]

    assert divergences(0.05)[0] > 0
    assert divergences(0.05, 0.95) == (0, 300)


@pytest.mark.parametrize(
    ("seconds", "note"),
    [(0.5, "take roughly 9 minutes; use nuts"), (5, "run until max_minutes (60)"), (0.01, "")],
)
def test_a_slow_run_says_how_long_it_will_take(monkeypatch, capsys, seconds, note):
    monkeypatch.setattr(progress, "_FORECAST_AFTER", 0)
    job = Job([], 0, {}, slow_advice="use nuts", iteration_seconds=seconds)
    with progress.Watch("m", job, 1000, 3600, shown=True):
        time.sleep(0.2)  # as if it were still compiling
    printed = capsys.readouterr().err
    assert note in printed
    assert printed.count("Note:") == bool(note)


def test_a_jags_fit_gives_that_forecast_from_its_own_pace(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_FORECAST_AFTER", 0)
    monkeypatch.setattr(running, "_FIRST_CHECK", 10)
    fit(engine="jags", chains=1, ess=20_000, max_minutes=0.03, progress=True)
    assert re.search("Note: this fit will .*--engine nuts", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("mean", "sd", "printed"),
    [
        (2.8e-05, 4.4e-06, ["2.80e-05", "4.4e-06"]),
        (0.01234, 0.00123, ["0.0123", "0.0012"]),
        (0.5678, 0.0951, ["0.568", "0.095"]),
        (50.7321, 12.34, ["50.7", "12.3"]),
        (123456.7, 4321.9, ["123457", "4322"]),
    ],
)
def test_digits_follow_the_sd_row_by_row(mean, sd, printed):
    frame = pd.DataFrame({"mean": [mean, 1e5], "sd": [sd, 1]})
    assert spelled(frame)[2][0] == spelled(frame.set_axis(["d", "d_sd"], axis=1))[2][0] == printed
    assert " & ".join(f"{{{cell}}}" for cell in printed) in as_latex(frame)


@given(st.floats(-1e3, 1e3), st.floats(-12, 6))
def test_rounding_never_costs_a_twentieth_of_the_sd(z, exponent):
    sd = 10**exponent
    mean, spread = map(float, spelled(pd.DataFrame({"mean": [z * sd], "sd": [sd]}))[2][0])
    assert max(abs(mean - z * sd), abs(spread - sd)) <= 0.0501 * sd


def test_reliability_is_against_the_variance_that_covariates_explain_too():
    frame = table("rasch", persons=50)[[*ITEMS, "ses"]]
    result = result_from(design_for(bugsgen.parse("accuracy ~ rasch; regress theta on ses"), frame))
    result["posterior"]["beta_theta"][:] = 2
    variance = result["posterior"]["Sigma_person"].values.mean() + 4 * frame["ses"].var(ddof=0)
    for scores in (bugsgen.score(result), bugsgen.score(result, frame[:1])):
        expected = 1 - scores["theta[general]_sd"] ** 2 / variance
        np.testing.assert_allclose(scores["theta[general]_reliability"], expected)
