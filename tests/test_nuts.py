import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import (
    ITEMS,
    LONG,
    STRUCTURES,
    assert_same_posterior,
    log_likelihood,
    log_prior_of,
    simulated,
    structure,
)

import bugsgen
from bugsgen.analysis.convergence import Standard, diagnose
from bugsgen.engines import running, store
from bugsgen.engines.fitting import sample
from bugsgen.engines.nuts import chain, compiling
from bugsgen.engines.nuts.sampler import Density
from bugsgen.engines.processes import InProcess
from bugsgen.likelihood import grid
from bugsgen.likelihood.preparation import design_for
from bugsgen.likelihood.starts import starts
from bugsgen.model.keys import SampleKeys

pytestmark = pytest.mark.filterwarnings("ignore::bugsgen.ConvergenceWarning")


def log_joint(name, frame, draw):
    """The model's log density by SciPy, over the variables that `free` lists."""
    model = structure(name)
    persons = np.hstack([draw[side.role.trait] for side in model.sides])
    items = np.column_stack([draw[key] - draw[f"mu_{key}"] for key in model.hierarchy])
    total = log_likelihood(name, frame, draw)
    for rows, key in ((persons, "Sigma_person"), (items, "Sigma_item")):
        total += stats.multivariate_normal(cov=draw[key]).logpdf(rows).sum()
    return total + sum(log_prior_of(prior, draw[key]) for key, prior in model.priors.items())


def free(draw):
    parts = [
        value[np.tril_indices(len(value))] if "Sigma" in key else value.ravel() for key, value in draw.items()
    ]
    return jax.numpy.concatenate(parts)


@pytest.mark.parametrize(
    ("name", "layout"),
    [(name, "gaps") for name in ("crossed", "within", "one_speed")]
    + [("priors", "complete"), ("times", "complete"), ("ma_ms", "sparse")],
)
@jax.enable_x64(True)
def test_the_density_is_the_models_after_a_change_of_variables(name, layout, monkeypatch):
    """This covers the collapsed speeds, their redrawing, every Jacobian, and the single precision."""
    monkeypatch.setattr(grid, "_SPARSE_BELOW", 2 if layout == "sparse" else 0)
    model, frame = structure(name), simulated(persons=9, missing=0 if layout == "complete" else 0.3)
    design = design_for(model, frame)
    points = starts(design, 4, seed=1)
    density = Density(design, points[0])

    def variables(both):
        return density.expand(both[: density.size], both[density.size :].reshape(density.redrawn_shape))

    @jax.jit
    def evaluate(both):
        return (
            density.log_density(both[: density.size]),
            variables(both),
            jax.jacfwd(lambda x: free(variables(x)))(both),
        )

    gaps = []
    for start in points:
        rng = np.random.default_rng(start.seed)
        noise = rng.standard_normal(density.redrawn_shape).ravel()
        position = density.position(start) + rng.normal(0, 0.25, density.size)
        ours, draw, jacobian = jax.device_get(evaluate(np.concatenate([position, noise])))
        gaps.append(ours - noise @ noise / 2 - log_joint(name, frame, draw) - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(gaps) < 1e-4


def fit(**keys):
    keys = {"engine": "nuts", "chains": 2, "seed": 1, "progress": False} | keys
    return bugsgen.fit(structure("ma_us"), simulated(persons=40, missing=0), **keys)


@pytest.fixture(scope="module")
def result():
    return fit(draws=2500)


@pytest.mark.slow
@pytest.mark.telling
def test_it_gives_the_result_that_jags_does_with_sample_stats(result):
    jags = fit(engine="jags", ess=LONG["jags"]["ess"])
    assert_same_posterior(result, jags)
    assert {key: value.dims for key, value in result["posterior"].items()} == {
        key: value.dims for key, value in jags["posterior"].items()
    }
    assert set(result["sample_stats"].data_vars) == {"diverging", "n_steps", "step_size", "energy", "lp"}
    assert result["sample_stats"]["n_steps"].shape == (2, 2500)


def test_draws_depend_on_the_seed_alone(result, monkeypatch):
    monkeypatch.setattr(running, "_BLOCK_SECONDS", 0)
    again = fit(draws=20, chains=1)
    for group in ("posterior", "sample_stats"):
        for name, values in again[group].items():
            np.testing.assert_array_equal(values[0], result[group][name][0, :20])


def test_fits_of_one_design_share_their_machine_code(monkeypatch):
    monkeypatch.setattr(compiling, "_compiled", {})
    keys = SampleKeys(engine="nuts", chains=1, burnin=100, draws=50, seed=1)
    for seed, factor in ((1, 1), (2, 20)):
        frame = simulated(seed=seed)
        frame[[f"{item}_time" for item in ITEMS]] *= factor
        posterior = sample(design_for(structure("ua_us"), frame), keys, InProcess)["posterior"]
        # Code that had kept the first fit's data would give the first fit's times again.
        expected = np.log(frame.filter(like="_time")).mean()
        np.testing.assert_allclose(posterior["xi"].mean(("chain", "draw")), expected, atol=0.3)
    assert len(compiling._compiled) == 2  # the gradient, and a position's variables


def test_a_fit_in_this_process_leaves_its_jax_settings_alone():
    script = """
import jax, bugsgen, numpy as np, pandas as pd
from bugsgen.engines.fitting import InProcess, SampleKeys, design_for, sample
before = dict(jax.config.values)
design = design_for(bugsgen.parse("accuracy ~ rasch"), pd.DataFrame(np.eye(4), columns=list("abcd")))
sample(design, SampleKeys("nuts", 1, 20, 8), InProcess)
print(dict(jax.config.values) == before)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "True\n"


def test_a_few_large_counts_do_not_throw_the_start_far_out():
    rng = np.random.default_rng(1)
    counts = pd.DataFrame(rng.poisson(np.exp(rng.normal(0.5, 1.6, (300, 1))), (300, 7)), columns=ITEMS)
    design = design_for(bugsgen.parse("accuracy ~ poisson"), counts)
    (start,) = starts(design, 1, seed=1)
    density = Density(design, start)
    assert density.log_density(density.position(start)) > -20 * counts.size


def test_a_divergence_counts_against_convergence(result):
    marked = result.copy(deep=True)
    marked["sample_stats"]["diverging"][:] = False
    assert diagnose(marked, Standard(50)).converged
    marked["sample_stats"]["diverging"][1, 5] = True
    assert str(diagnose(marked, Standard(50))).startswith("Not converged: 1 draws followed a divergence")


def test_thinning_the_store_loses_no_divergence():
    kept = store.Store(4, 1, {})
    kept.add([{"diverging": np.array([1, 0, 0, 0])}])
    kept.halve()
    assert kept.draws(0)["diverging"].tolist() == [[1, 0]]


def test_a_chain_runs_on_past_the_end_of_a_nutpie_run(monkeypatch):
    monkeypatch.setattr(chain, "_RESERVED_NUMBERS", 0)
    normal = chain.Chain(lambda x: (-0.5 * x @ x, -x), np.ones(2), warm_up=50, seed=1, acceptance=0.8)
    # Two whole runs, so that no thread is left waiting.
    draws = np.array([normal.step() for _ in range(50 + 2000)])[50:]
    np.testing.assert_allclose(normal.stats()["lp"], -0.5 * (draws**2).sum(axis=1))
    assert stats.kstest(draws[::4, 0], "norm").pvalue > 1e-3


def test_an_error_inside_a_chain_is_raised():
    with pytest.raises(Exception, match="no gradient"):
        chain.Chain(lambda _: int("no gradient"), np.ones(2), warm_up=50, seed=1, acceptance=0.8).step()


def test_without_the_extra_it_gives_the_install_command(monkeypatch):
    monkeypatch.setattr("bugsgen.engines.nuts.job.find_spec", lambda _: None)
    with pytest.raises(bugsgen.EngineError, match=r"pip install .*\[nuts\].*Intel Mac"):
        fit()


def test_an_unconverged_jags_fit_points_here():
    assert "--engine nuts" in fit(engine="jags", burnin=0, draws=10).attrs["diagnosis"]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(STRUCTURES) - {"ua_us", "ma_us"}))
def test_the_engines_agree_with_missing_cells(name):
    model, frame = structure(name), simulated(persons=40, missing=0.2)
    assert_same_posterior(*(bugsgen.fit(model, frame, **keys) for keys in LONG.values()))
