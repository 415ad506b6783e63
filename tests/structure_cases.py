"""Every structure and covariate of cells on one small design, with a density written by hand over SciPy."""

import numpy as np
import pandas as pd
from scipy import special, stats
from support import log_prior_of

import bugsgen

ITEMS = [f"i{number}" for number in range(1, 13)]
WAVES = np.array([2, 3, 6])
THIRDS = np.repeat(np.eye(3), 4, axis=0)
TESTLETS = np.c_[np.ones(12), THIRDS[:, :2]]  # the last four items are in none

HEAD = "items i1 .. i12\ndata { person = id; item = item; time_unit = seconds }\n"
_Q = "qmatrix Q { a: i1 .. i4; b: i5 .. i8; c: i9 .. i12 }\n"
_S = "qmatrix S { a: i1 .. i4; b: i5 .. i8 }\n"
_PLAIN, _WAVES = "accuracy ~ rasch; time ~ lognormal\n", "occasions by wave\n"
CASES = {
    "higher_order": _Q + "accuracy ~ rasch(Q); time ~ lognormal(Q); structure tau ~ higher_order",
    "higher_order_groups": _Q
    + "accuracy ~ twopl(Q); time ~ lognormal(Q); group by sex; regress theta on ses\n"
    "structure theta ~ higher_order; structure tau ~ higher_order",
    "testlet": _S + "accuracy ~ rasch(S); time ~ lognormal(S); regress theta on ses; group by sex\n"
    "structure theta ~ bifactor; structure tau ~ bifactor",
    "bifactor": _S + "accuracy ~ twopl(S); time ~ lognormal; structure theta ~ bifactor",
    "occasions": _WAVES + "accuracy ~ twopl; time ~ lognormal",
    "occasions_higher_order": _WAVES + _Q + "time ~ lognormal(Q); structure tau ~ higher_order; prior paper",
    "growth": _WAVES + _PLAIN + "structure theta ~ growth; structure tau ~ growth",
    "growth_groups": _WAVES + "accuracy ~ twopl; time ~ lognormal; structure theta ~ growth\n"
    "group by sex; regress theta on ses; fix xi[i5] = 4",
    "cells": _PLAIN + "regress accuracy on x, mode; regress time on x",
    "varying": _PLAIN + "regress accuracy on varying(x); regress time on mode, varying(position), varying(x)",
    "varying_slopes": _WAVES
    + "time ~ lognormal(slopes=true); regress time on varying(position); group by sex",
    "censored": _WAVES + "accuracy ~ rasch; time ~ weibull(limit=100); regress time on varying(x)",
}


def table(name, persons=30, missing=0.1, seed=0, misfit=False):
    """A long table from no model in particular. On occasions, the items rotate. `misfit` adds outliers."""
    rng, waves = np.random.default_rng(seed), 3 if _WAVES in CASES[name] else 1
    person, wave, item = np.indices((persons, waves, 12)).reshape(3, -1)
    ses, ability, speed = rng.multivariate_normal([0, 0, 0], 0.3 + 0.7 * np.eye(3), persons)[person].T
    own = rng.normal(0, 0.8, (2, persons, waves, 3))[:, person, wave, item // 4]
    x = rng.uniform(5, 7, len(item))
    change = rng.normal(0.2, 0.4, (2, persons))[:, person] * (WAVES[wave] - 2 + x - 6)
    right = rng.logistic(1.2 * ability + own[0] + change[0] + 0.15 * (5 - item)) > 0
    seconds = np.exp(rng.normal(4.4 - 0.06 * item - 0.4 * (speed + own[1] + change[1]), 0.5))
    if misfit:
        right = np.where(rng.random(len(item)) < 0.04, ability < 0, right)
        seconds *= np.where(rng.random(len(item)) < 0.03, rng.choice([0.1, 5], len(item)), 1)
    cells = {"id": person + 1, "wave": WAVES[wave], "item": np.array(ITEMS)[item]}
    outcomes = pd.DataFrame({"response": 1.0 * right, "time": seconds})
    covariates = {"x": x, "mode": rng.choice(["paper", "screen"], len(x)), "ses": 10 + ses}
    frame = pd.DataFrame(cells | covariates | {"sex": np.array(["F", "M"])[person % 2]})
    frame = frame.join(outcomes.mask(rng.random(outcomes.shape) < missing))
    return frame[(item % 4 != wave) | (waves == 1) | (missing == 0)].reset_index(drop=True)


def case(name, **keys):
    return bugsgen.parse(HEAD + CASES[name]), table(name, **keys)


def as_table(data, side):
    """A side's cells, by their labels."""
    cells = data.cells[side]
    labels = {"id": np.array(data.persons)[cells.person], "item": np.array(data.items)[cells.item]}
    labels |= {"wave": np.array(data.occasions)[cells.occasion]} if data.occasions else {}
    return pd.DataFrame(
        {"value": cells.value, **cells.columns}, pd.MultiIndex.from_frame(pd.DataFrame(labels))
    )


def _columns(name, side, cells):
    """The columns with a shared coefficient, and those with one for each person."""
    centred, on_screen = cells["x"] - cells["x"].mean(), 1.0 * (cells["mode"] == "screen")
    from_least, position = cells["x"] - cells["x"].min(), cells["item"].map(ITEMS.index) / 11
    found = {
        ("cells", "accuracy"): ([centred, on_screen], []),
        ("cells", "time"): ([centred], []),
        ("varying", "accuracy"): ([centred], [from_least]),
        ("varying", "time"): ([on_screen, centred], [position, from_least]),
        ("varying_slopes", "time"): ([], [position]),
        ("censored", "time"): ([centred], [from_least]),
    }.get((name, side), ([], []))
    return [np.reshape(each, (-1, len(cells))).T for each in found]


def predictor(name, side, cells, draw):
    trait, slopes, location, sign = {"accuracy": ("theta", "a", "d", 1), "time": ("tau", "phi", "xi", -1)}[
        side
    ]
    item, person = cells["item"].map(ITEMS.index).to_numpy(), cells["id"].to_numpy() - 1
    traits = draw[trait][person]
    if traits.ndim == 3:
        traits = traits[np.arange(len(cells)), np.searchsorted(WAVES, cells["wave"])]
    shared, varying = _columns(name, side, cells)
    q = (
        np.ones((12, 1))
        if traits.shape[1] - varying.shape[1] == 1
        else TESTLETS
        if _S in CASES[name]
        else THIRDS
    )
    loadings = q * np.nan_to_num(draw.get(slopes, q))[:, : q.shape[1]]
    weights = np.c_[loadings[item], varying]
    effects = shared @ draw.get(f"beta_{side}", np.zeros(0))
    return item, draw[location][item] + effects + sign * (weights * traits).sum(axis=1)


def log_likelihood(name, frame, draw):
    """Each person's. Times have the density of their logs."""
    total = np.zeros(frame["id"].max())
    if "theta" in draw:
        cells = frame.dropna(subset="response")
        chance = special.expit(predictor(name, "accuracy", cells, draw)[1])
        np.add.at(total, cells["id"] - 1, stats.bernoulli.logpmf(cells["response"], chance))
    cells = frame.dropna(subset="time")
    (item, mean), seconds = predictor(name, "time", cells, draw), cells["time"].to_numpy()
    if name == "censored":
        law = stats.weibull_min(draw["shape"][item], scale=np.exp(mean))
        terms = np.where(seconds >= 100, law.logsf(100), law.logpdf(seconds) + np.log(seconds))
    else:
        terms = stats.norm.logpdf(np.log(seconds), mean, 1 / draw["omega"][item])
    np.add.at(total, cells["id"] - 1, terms)
    return total


def log_population(name, frame, draw, coords):
    """That of everyone's traits and hidden factors, one person at a time."""
    text, persons, total = CASES[name], frame.groupby("id").first(), 0.0
    waves = [f"{wave}, " for wave in WAVES] if _WAVES in text else [""]
    for n, (ses, sex) in enumerate(zip(persons["ses"] - persons["ses"].mean(), persons["sex"], strict=True)):

        def own(key, group=int(sex == "M")):
            return draw[key][group] if "group by" in text else draw[key]

        factors = {}  # their departures, by label
        for trait, dim in (("theta", "ability"), ("tau", "speed")):
            if trait not in draw:
                continue
            values, names = draw[trait][n].reshape(len(waves), -1), coords[dim]
            means = np.zeros(values.shape) + ses * draw.get(f"beta_{trait}", [0])[0]
            if "mu_person" in draw:
                at = [coords["trait"].index(f"{trait}[{each}]") for each in names]
                means += own("mu_person").reshape(len(waves), -1)[:, at]
            labels = np.array([[f"{trait}[{wave}{each}]" for each in names] for wave in waves])
            errors = None
            if f"{trait} ~ higher_order" in text:
                general = np.atleast_1d(draw[f"{trait}_general"][n])
                errors = values - means - np.outer(general, draw[f"loading_{trait}"])
                named = [f"{trait}_general[{wave}]" for wave in WAVES] if waves[0] else [f"{trait}_general"]
                factors |= dict(zip(named, general, strict=True))
            elif f"{trait} ~ bifactor" in text:
                errors = values[:, 1:]
                factors |= dict(zip(labels[:, 0], (values - means)[:, 0], strict=True))
            elif f"{trait} ~ growth" in text:
                level, slope = draw[f"{trait}_level"][n], draw[f"{trait}_slope"][n]
                errors = values - level - np.outer(WAVES - WAVES[0], slope)
                factors[f"{trait}_level[general]"] = (level - means[0]).item()
                factors[f"{trait}_slope[general]"] = (slope - own(f"mu_{trait}_slope")).item()
            else:
                factors |= dict(zip(labels.ravel(), (values - means).ravel(), strict=True))
            total += 0 if errors is None else stats.norm.logpdf(errors, 0, own(f"sigma_{trait}")).sum()
        order = coords.get("factor") or coords.get("occasion_trait") or coords["trait"]
        assert len(order) == len(factors)
        covariance = own("Sigma_factor" if "structure" in text else "Sigma_person")
        total += stats.multivariate_normal(cov=covariance).logpdf([factors[label] for label in order])
    return total


def log_priors(name, frame, draw, design):
    """That of the item and population parameters. `hierarchy` holds the items' rows of Sigma_item."""
    model, total = design.model, 0.0
    for key, variable in design.layout.independent.items():
        value = draw[key]
        if key == "beta_theta":
            value = value * frame.groupby("id")["ses"].first().std(ddof=0)
        elif key.startswith("beta_"):
            side = key.removeprefix("beta_")
            cells = frame.dropna(subset="time" if side == "time" else "response")
            value = value * _columns(name, side, cells)[0].std(axis=0)
        total += log_prior_of(model.priors[key], value[variable.free])
    for key in (design.population.matrix, "Sigma_item"):
        total += sum(
            log_prior_of(model.priors[key], each) for each in draw[key].reshape(-1, *draw[key].shape[-2:])
        )
    items = draw["hierarchy"].T - [draw[f"mu_{key}"] for key in model.hierarchy]
    return total + stats.multivariate_normal(cov=draw["Sigma_item"]).logpdf(items).sum()
