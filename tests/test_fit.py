import time

import arviz as az
import matplotlib
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, simulated, structure

import bugsgen
from bugsgen.analysis.convergence import PAPER, diagnose
from bugsgen.engines import running, store
from bugsgen.engines.processes import ChainProcesses

pytestmark = pytest.mark.filterwarnings("ignore::bugsgen.ConvergenceWarning")


def fit(**keys):
    return bugsgen.fit(structure("ma_us"), simulated(), **{"chains": 2, "seed": 3, "progress": False} | keys)


@pytest.fixture(scope="module")
def result():
    return fit()


def test_the_result_has_the_documented_names(result):
    posterior = result["posterior"]
    assert {name: variable.dims[2:] for name, variable in posterior.data_vars.items()} == {
        "theta": ("person", "ability"),
        "tau": ("person", "speed"),
        **dict.fromkeys(["d", "xi", "omega"], ("item",)),
        **dict.fromkeys(["mu_d", "mu_xi"], ()),
        **dict.fromkeys(["Sigma_person", "Cor_person"], ("trait", "trait2")),
        **dict.fromkeys(["Sigma_item", "Cor_item"], ("item_param", "item_param2")),
    }
    assert list(posterior["trait"].values) == ["theta[a]", "theta[b]", "tau[general]"]
    assert bugsgen.parse(result.attrs["model"]).sides == structure("ma_us").sides
    assert result.attrs["code"] == bugsgen.generate(structure("ma_us"), tuned=True)


def test_it_stops_converged_by_arvizs_own_account(result):
    theirs = az.summary(result, var_names=["~theta", "~tau"], round_to="none", ci_prob=0.95)
    assert (result.attrs["stopped"], result.attrs["converged"]) == ("converged", 1)
    assert theirs["r_hat"].max() < 1.05
    assert theirs["ess_bulk"].min() >= 100
    ours = bugsgen.summary(result)
    shared = ours.index.intersection(theirs.index)
    assert len(shared) == 3 * 7 + 2 + 6 + 3 + 3 + 1
    columns = ["mean", "sd", "eti95_lb", "eti95_ub", "mcse_mean", "ess_bulk", "r_hat"]
    np.testing.assert_allclose(
        ours.loc[shared, :"r_hat"], theirs.loc[shared, columns].astype(float), rtol=2e-3
    )
    by_default = az.summary(result, var_names=["~theta", "~tau"], round_to="none")["ess_tail"]
    np.testing.assert_allclose(ours["ess_tail"][shared], by_default[shared].astype(float))
    assert by_default.min() >= 100
    assert result.attrs["diagnosis"].startswith("Converged to the paper's standard (R-hat < 1.05, bulk and")


def test_arviz_plots_it_as_it_is(result):
    matplotlib.use("agg")
    assert az.plot_trace(result, var_names=["mu_d", "Sigma_item"]).viz["figure"].item().axes


def test_a_saved_result_comes_back_whole(result, tmp_path):
    bugsgen.save_result(result, tmp_path / "fit.nc")
    xr.testing.assert_identical(bugsgen.load_result(tmp_path / "fit.nc"), result)


def test_a_result_of_format_1_still_opens():
    saved = bugsgen.load_result(ROOT / "tests/fixtures/format1.nc")
    assert saved.groups == ("/", "/posterior", "/observed_data", "/constant_data")
    assert bugsgen.parse(saved.attrs["model"]).population.labels == list(saved["posterior"]["trait"].values)
    assert bugsgen.summary(saved).loc["mu_d", "mean"] == pytest.approx(
        saved["posterior"]["mu_d"].values.mean()
    )
    # As version 0.3 gave them.
    assert bugsgen.summary(saved, "criteria")["value"]["conditional_dic"] == pytest.approx(167.810954)
    assert bugsgen.summary(saved, "reliability")["typical_sd"]["tau[general]"] == pytest.approx(
        0.367827, abs=1e-6
    )


def test_nan_is_a_failure(result):
    broken = result.copy(deep=True)
    broken["posterior"]["d"][0, 0, 2] = np.nan
    assert "Worst: d[i3] (R-hat nan" in str(diagnose(broken, PAPER))


def test_draws_depend_on_the_seed_alone(monkeypatch):
    two = fit(burnin=60, draws=40, thin=3)["posterior"].dataset
    monkeypatch.setattr(running, "_BLOCK_SECONDS", 0)  # as on a far slower machine
    one = fit(burnin=60, draws=120, chains=1)["posterior"].dataset
    assert (two.sizes["chain"], two.sizes["draw"]) == (2, 40)
    for name in two.data_vars:
        np.testing.assert_array_equal(two[name][0], one[name][0, 2::3])
    assert not np.allclose(two["d"][0], two["d"][1])


def test_a_run_beyond_the_memory_budget_is_thinned(monkeypatch):
    monkeypatch.setattr(store, "BUDGET_BYTES", 0)
    with pytest.warns(UserWarning, match="one in 2"):
        thinned = fit(burnin=0, draws=800)
    assert (thinned["posterior"].sizes["draw"], thinned.attrs["thin"]) == (400, 2)


def test_max_minutes_ends_the_run_with_a_warning():
    with pytest.warns(bugsgen.ConvergenceWarning, match="Not converged"):
        late = fit(burnin=10**8, max_minutes=0.01)
    assert (late.attrs["stopped"], late.attrs["converged"]) == ("max_minutes", 0)


@given(st.lists(st.integers(1, 8), min_size=1, max_size=12))
def test_the_store_keeps_variables_paired_and_evenly_spaced(counts):
    kept = store.Store(8, 1, {"theta": ("person",)})
    for count in counts:
        if kept.count == kept.room:
            kept.halve()
        iterations = kept.iterations + kept.stride * np.arange(1, min(count, kept.room - kept.count) + 1)
        kept.add([{"theta": iterations, "d": iterations}])
    for draws in kept.draws(0).values():
        assert draws[0].tolist() == list(range(kept.stride, kept.iterations + 1, kept.stride))


def test_without_pyjags_fit_says_what_to_do(monkeypatch):
    monkeypatch.setattr("bugsgen.engines.jags.find_spec", lambda _: None)
    with pytest.raises(bugsgen.EngineError, match=r"--engine nuts.*WSL"):
        fit()


def test_a_sampler_that_grows_large_keeps_its_process():
    class Growing:
        def grow(self):
            self.memory = np.ones(50_000_000)
            time.sleep(1.1)  # loky looks at a worker's size once a second

        def size(self):
            return self.memory.nbytes

    with ChainProcesses(1) as processes:
        processes.start([Growing])
        processes.call("grow")
        assert processes.call("size") == [400_000_000]
