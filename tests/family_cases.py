"""Every family and structure on one small design, with a likelihood written by hand over SciPy."""

import numpy as np
import pandas as pd
from scipy import special, stats
from support import BETWEEN, ITEMS, WITHIN

import bugsgen

_B = "qmatrix Q { a: i1 .. i4; b: i5 .. i7 }\n"
_W = "qmatrix Q { x: i1, i4, i6; y: i2, i4, i5; z: i3, i5, i7 }\n"
_HEAD = "items i1 .. i7\ndata { time_unit = seconds }\n"
_TIME = "\ntime ~ lognormal"
# Each case's statements, and the highest score of its items.
CASES = {
    "rasch": (_B + "accuracy ~ rasch(Q, link=probit)" + _TIME, 1),
    "twopl": (_W + "accuracy ~ twopl(Q); time ~ lognormal(Q, slopes=true)", 1),
    "threepl": (_B + "accuracy ~ threepl(Q)" + _TIME, 1),
    "fourpl": ("accuracy ~ fourpl(link=probit)" + _TIME, 1),
    "graded": (_B + "accuracy ~ graded(Q)" + _TIME, 3),
    "partial_credit": ("accuracy ~ partial_credit" + _TIME, 3),
    "rating_scale": (_B + "accuracy ~ rating_scale(Q)", 3),
    "generalized_partial_credit": (_B + "accuracy ~ generalized_partial_credit(Q)" + _TIME, 2),
    "sequential": ("accuracy ~ sequential(slopes=true)" + _TIME, 3),
    "nominal": ("accuracy ~ nominal", 2),
    "noncompensatory": (_W + "accuracy ~ noncompensatory(Q)" + _TIME, 1),
    "binomial": ("accuracy ~ binomial(trials=3)" + _TIME, 3),
    "many_trials": ("accuracy ~ binomial(trials=30)", 30),
    "poisson": ("accuracy ~ poisson" + _TIME, 3),
    "lognormal": (_B + "accuracy ~ rasch; time ~ lognormal(Q, slopes=true, limit=100)", 1),
    "weibull": ("accuracy ~ rasch; time ~ weibull(limit=100)", 1),
    "gamma": (_B + "time ~ gamma(Q, limit=150)", 1),
    "mixed": (
        _B + "accuracy ~ rasch(Q); accuracy[i5, i6] ~ graded(Q, link=probit); accuracy[i7] ~ twopl(Q)\n"
        "time ~ lognormal; time[i1, i2] ~ weibull",
        [1, 1, 1, 1, 2, 3, 1],
    ),
    "anchored": (
        _B + "accuracy ~ twopl(Q); time ~ lognormal\n"
        "fix d[i1, i2] = -0.5; fix a[i1] = 1.2; fix xi[i3] = 4; fix omega[i4] = 2",
        1,
    ),
    "calibrated": ("accuracy ~ rasch; time ~ lognormal; fix d = 0.3", 1),
    "paper": ("accuracy ~ twopl; time ~ lognormal; regress theta on ses; prior paper", 1),
    "one_item": (
        "qmatrix Q { a: i1 .. i6; b: i7 }; accuracy ~ rasch(Q); time ~ lognormal\n"
        "group by sex, ref = M; regress theta on ses",
        1,
    ),
    "covariates": (
        _B + "accuracy ~ twopl(Q); time ~ lognormal\nregress theta on ses, factor(sex, ref=M)\n"
        "regress tau on ses; regress d on words, residual = none; regress xi on words, kind",
        1,
    ),
    "groups": (
        "accuracy ~ twopl; time ~ lognormal; group by sex, ref = M; regress tau on ses\n"
        "dif d[i3, i7] by sex; dif xi[i2] by sex",
        1,
    ),
}
FEATURES = pd.DataFrame({"item": ITEMS, "words": [3, 1, 2, 5, 4, 2, 1], "kind": list("uvuvvuu")})


def table(name, persons=40, missing=0.1, seed=0, misfit=False):
    """Plausible scores and times, from no model in particular. `misfit` adds outliers and overdispersion."""
    rng, top = np.random.default_rng(seed), np.broadcast_to(CASES[name][1], 7)
    ses, ability, speed = rng.multivariate_normal([0, 0, 0], 0.3 + 0.7 * np.eye(3), persons).T[..., None]
    latent = pd.DataFrame(rng.logistic(1.5 * ability, size=(persons, 7))).rank(pct=True).to_numpy()
    scores = np.minimum(latent * (top + 1), top) // 1
    times = np.exp(rng.normal(np.linspace(4.5, 3.5, 7) - 0.4 * speed, 0.5))
    if misfit:
        wild = rng.random(scores.shape) < 0.06
        scores = np.where(wild, top * (ability < 0), scores)
        if name == "poisson":
            scores = rng.poisson(15 * np.exp(0.4 * ability) * rng.gamma(1.5, 1 / 1.5, scores.shape))
        times = times * np.where(rng.random(times.shape) < 0.04, rng.choice([0.05, 8], times.shape), 1)
    frame = pd.DataFrame(np.hstack([scores, times]), columns=ITEMS + [f"{item}_time" for item in ITEMS])
    frame = frame.mask(rng.random(frame.shape) < missing)
    return frame.assign(ses=10 + ses, sex=np.resize(["F", "M"], persons))


def case(name, **keys):
    text = _HEAD + CASES[name][0]
    if name == "twopl" and keys.get("misfit"):
        # Among outliers, a speed with three items can absorb one item's error, and no engine mixes there.
        text += "\nprior omega ~ lognormal(0.3, sd=0.15)"
    model, frame = bugsgen.parse(text), table(name, **keys)
    return model, bugsgen.read_data(frame, model, item_file=FEATURES)


def _linear(name, draw, trait, slopes):
    two = np.array([[1, 0]] * 6 + [[0, 1]]) if name == "one_item" else BETWEEN
    q = {1: np.ones((7, 1)), 2: two, 3: WITHIN}[draw[trait].shape[1]]
    return draw[trait] @ (q * np.nan_to_num(draw.get(slopes, 1), nan=1)).T


def _chances(family, link, eta, d, draw, item):
    """The probability of each score, as (score, person)."""
    steps = draw["threshold"][item] if "threshold" in draw else np.array([])
    steps = steps[~np.isnan(steps), None]
    if family == "poisson":
        return stats.poisson.pmf(np.arange(50)[:, None], np.exp(eta + d))
    if family == "binomial":
        return stats.binom.pmf(np.arange(4)[:, None], 3, link(eta + d))
    if family == "many_trials":
        return stats.binom.pmf(np.arange(31)[:, None], 30, link(eta + d))
    if family == "nominal":
        slopes = 2 * np.array([0, draw["position"][item, 0], 1])
        return special.softmax(slopes[:, None] * eta + np.r_[0, draw["intercept"][item]][:, None], axis=0)
    if len(steps):
        np.testing.assert_allclose(steps.mean(), d, atol=1e-9)
    if family == "graded":
        np.testing.assert_allclose(-np.diff(steps[:, 0]), draw["gap"][item, 1 : len(steps)])
        return -np.diff(link(eta + steps), axis=0, prepend=1, append=0)
    if family == "sequential":
        return -np.diff(np.cumprod(link(eta + steps), axis=0), axis=0, prepend=1, append=0)
    if len(steps):
        falls = draw["common_spacing"] if family == "rating_scale" else draw["spacing"][item]
        np.testing.assert_allclose(-np.diff(steps[:, 0]), falls[1:], atol=1e-9)
        return special.softmax(np.cumsum(np.vstack([0 * eta, eta + steps]), axis=0), axis=0)
    if family == "noncompensatory":
        right = np.nanprod(link(draw["theta"] + draw["d_part"][item]), axis=1)
    else:
        floor, ceiling = draw.get("c", np.zeros(7))[item], draw.get("u", np.ones(7))[item]
        right = floor + (ceiling - floor) * link(eta + d)
    return np.array([1 - right, right])


def log_likelihood(name, frame, draw):
    """Each person's, from a draw as a result reports it. Times have the density of their logs."""
    text, total, focal = CASES[name][0], np.zeros(len(frame)), (frame["sex"] == "F").to_numpy()

    def location(key, item):
        shift = np.nan_to_num(draw[f"dif_{key}"][item, 1]) if f"dif_{key}" in draw else 0
        return draw[key][item] + shift * focal if key in draw else None

    for at, item in enumerate(ITEMS):
        if "theta" in draw:
            graded = name == "mixed" and item in ("i5", "i6")
            link = special.ndtr if graded or ("probit" in text and name != "mixed") else special.expit
            eta = _linear(name, draw, "theta", "a")[:, at]
            chances = _chances("graded" if graded else name, link, eta, location("d", at), draw, at)
            seen = np.flatnonzero(frame[item].notna())
            total[seen] += np.log(chances[frame[item].to_numpy()[seen].astype(int), seen])
        if "tau" in draw:
            scale = np.exp(location("xi", at) - _linear(name, draw, "tau", "phi")[:, at])
            if np.isfinite(draw.get("omega", np.full(7, np.nan))[at]):
                law = stats.lognorm(1 / draw["omega"][at], scale=scale)
            else:
                law = (stats.gamma if name == "gamma" else stats.weibull_min)(draw["shape"][at], scale=scale)
            seconds, limit = (
                frame[f"{item}_time"].to_numpy(),
                {"lognormal": 100, "weibull": 100, "gamma": 150}.get(name, np.inf),
            )
            total += np.nan_to_num(
                np.where(seconds >= limit, law.logsf(limit), law.logpdf(seconds) + np.log(seconds))
            )
    return total
