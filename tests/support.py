"""Small models, simulated data and an independent likelihood that the tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import bugsgen
from bugsgen.analysis.convergence import Standard, judge
from bugsgen.likelihood.starts import starts
from bugsgen.results import build_result

ROOT = Path(__file__).parent.parent
ITEMS = [f"i{number}" for number in range(1, 8)]
BETWEEN = np.array([[1, 0]] * 4 + [[0, 1]] * 3)
WITHIN = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 0], [0, 0, 1]])
ONE = np.ones((7, 1))

_ITEMS = "items i1 .. i7\ndata { time_unit = seconds }\n"
_B = "qmatrix B { a: i1 .. i4; b: i5 .. i7 }\n"
_W = "qmatrix W { x: i1, i4, i6; y: i2, i4, i5; z: i3, i5, i7 }\n"
_PRIORS = """
prior mu_d ~ normal(-0.5, sd=0.5)
prior mu_xi ~ normal(3, precision=4)
prior omega ~ lognormal(0.5, sd=0.4)
prior Sigma_item ~ inv_wishart([[2, -0.3], [-0.3, 0.5]], df=5)
prior Sigma_person ~ inv_wishart(1.5, df=7)
"""
# Each structure's text, and its Q-matrices for accuracy and for time, written out again by hand.
STRUCTURES = {
    "ua_us": (_ITEMS + "accuracy ~ rasch; time ~ lognormal", ONE, ONE),
    "ma_us": (_ITEMS + _B + "accuracy ~ rasch(B); time ~ lognormal", BETWEEN, ONE),
    "ma_ms": (_ITEMS + _B + "accuracy ~ rasch(B); time ~ lognormal(B)", BETWEEN, BETWEEN),
    "crossed": (_ITEMS + _B + _W + "accuracy ~ rasch(B); time ~ lognormal(W)", BETWEEN, WITHIN),
    "within": (_ITEMS + _W + "accuracy ~ rasch(W)", WITHIN, None),
    "accuracy": (_ITEMS + "accuracy ~ rasch", ONE, None),
    "times": (_ITEMS + _B + "time ~ lognormal(B)", None, BETWEEN),
    "one_speed": (_ITEMS + "time ~ lognormal", None, ONE),
    "priors": (_ITEMS + _B + "accuracy ~ rasch(B); time ~ lognormal" + _PRIORS, BETWEEN, ONE),
}


def structure(name):
    return bugsgen.parse(STRUCTURES[name][0])


def simulated(persons=30, missing=0.1, seed=0):
    """A wide table of responses and times in seconds."""
    rng = np.random.default_rng(seed)
    correlation = [[1, 0.6, -0.3, -0.3], [0.6, 1, -0.3, -0.3], [-0.3, -0.3, 1, 0.5], [-0.3, -0.3, 0.5, 1]]
    traits = rng.multivariate_normal(np.zeros(4), correlation, persons)
    responses = rng.logistic(traits[:, :2] @ BETWEEN.T + np.linspace(-1, 1, 7)) > 0
    times = np.exp(rng.normal(np.linspace(4.5, 3.5, 7) - 0.5 * traits[:, 2:] @ BETWEEN.T, 0.5))
    frame = pd.DataFrame(np.hstack([responses, times]), columns=ITEMS + [f"{item}_time" for item in ITEMS])
    return frame.mask(rng.random(frame.shape) < missing)


def log_likelihood(name, frame, draw):
    """SciPy's log-likelihood of one draw, from the table itself."""
    _, q_accuracy, q_time = STRUCTURES[name]
    total = 0.0
    if q_accuracy is not None:
        chance = special.expit(draw["theta"] @ q_accuracy.T + draw["d"])
        total += np.nansum(stats.bernoulli.logpmf(frame[ITEMS].to_numpy(), chance))
    if q_time is not None:
        log_times = np.log(frame.filter(like="_time").to_numpy())
        total += np.nansum(
            stats.norm.logpdf(log_times, draw["xi"] - draw["tau"] @ q_time.T, 1 / draw["omega"])
        )
    return total


def assert_same_posterior(first, second):
    """Two summaries agree: means within a quarter of an SD plus Monte Carlo error, and SDs likewise."""
    first = first.loc[second.index]
    gap = (first["mean"] - second["mean"]).abs()
    allowed = second["sd"] / 4 + 3 * np.hypot(first["mcse"], second["mcse"])
    assert (gap < allowed).all(), (gap / allowed).nlargest(5)
    # Sigma_item has so heavy a tail, with a handful of items, that its SD is barely estimable.
    ratio = np.log(first["sd"] / second["sd"]).abs()[~second.index.str.startswith("Sigma_item")]
    allowed = (0.1 + 3 * np.sqrt(1 / first["ess_bulk"] + 1 / second["ess_bulk"]))[ratio.index]
    assert (ratio < allowed).all(), (ratio / allowed).nlargest(5)


def start_draw(design, seed=1):
    """A starting point as a whole draw, with no parameter at a special value."""
    (start,), model, rng = starts(design, 1, seed), design.model, np.random.default_rng(seed)
    draw = {side.role.trait: start.person[:, model.span(side)] for side in model.sides} | start.values
    for name, variable in design.layout.independent.items():
        if name.startswith(("beta_t", "dif_", "mu_person")):
            draw[name] = variable.assemble(np, rng.normal(0, 0.4, variable.free.sum()))
    for name in model.located:
        variable = design.layout.item_variables[name]
        values = design.item_means(draw, name) + np.linspace(-0.3, 0.3, len(variable.free))
        draw[name] = variable.assemble(np, values[variable.free])
    draw |= {"Sigma_item": start.item_covariance} if model.hierarchy else {}
    return draw | {"Sigma_person": np.broadcast_to(start.person_covariance, design.shapes["Sigma_person"])}


def result_from(design, spread=0.05):
    """A result without sampling: draws scattered around a starting point."""
    rng = np.random.default_rng(1)
    draws = {
        name: value * np.exp(-abs(rng.normal(0, spread, (2, 30, *[1] * np.ndim(value)))))  # still in range
        for name, value in start_draw(design).items()
    }
    draws["Sigma_person"] += np.eye(len(design.model.traits)) * rng.uniform(
        0, spread, draws["Sigma_person"].shape
    )
    if "Sigma_item" in draws:
        draws["Sigma_item"] += np.eye(len(design.model.hierarchy)) * rng.uniform(0, spread, (2, 30, 1, 1))
    facts = {
        "engine": "none",
        "form": "none",
        "code": "",
        "seed": 1,
        "burnin": 0,
        "thin": 1,
        "stopped": "draws",
    }
    return judge(build_result(design, draws, **facts), Standard(1))
