"""Attributes and classes on a small design, with a likelihood over SciPy that goes profile by profile."""

import itertools

import numpy as np
import pandas as pd
from scipy import special, stats
from support import log_prior_of

import bugsgen

ITEMS = [f"i{number}" for number in range(1, 10)]
TIMES = [f"{item}_time" for item in ITEMS]
Q = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 2 + [[1, 1, 0], [0, 1, 1], [1, 1, 1]])
TANGLED = np.array([[1, 0, 0]] * 3 + [[1, 1, 0]] * 3 + [[0, 0, 1]] * 3)  # b is never needed without a


def _statement(q):
    return "qmatrix Q { a b c; " + "; ".join(" ".join(map(str, row)) for row in q) + " }\n"


HEAD, _Q = "items i1 .. i9\ndata { time_unit = seconds }\n", _statement(Q)
CASES = {
    "dina": _Q + "accuracy ~ dina(Q); time ~ lognormal",
    "dino": _Q + "accuracy ~ dino(Q); time ~ lognormal(Q); structure alpha ~ saturated; fix slip[i2] = 0.1",
    "lcdm": _Q + "accuracy ~ lcdm(Q)",
    "additive": _Q + "accuracy ~ lcdm(Q, order=1); time ~ weibull; dependence on residual; group by sex",
    "tangled": _statement(TANGLED) + "accuracy ~ dina(Q)",
    "classes": "accuracy ~ rasch; time ~ lognormal; classes 2",
    "sloped_classes": "accuracy ~ twopl; classes 3",
}


def table(name, persons=40, missing=0.08, seed=0):
    """Scores and times from no model in particular, of persons who are of three kinds."""
    rng, kind = (
        np.random.default_rng(seed),
        np.resize([0, 0, 0, 1, 1, 2] if "3" in CASES[name][-2:] else [0, 0, 1], persons),
    )
    ability, speed = rng.multivariate_normal([0, 0], [[1, -0.3], [-0.3, 1]], persons).T[..., None]
    if "classes" in name:
        logits = (
            0.7 * ability
            + 2.5
            * np.array(
                [
                    [1, 1, 1, -1, -1, -1, 1, -1, 1],
                    [-1, -1, 1, 1, 1, 1, -1, 1, -1],
                    [1, -1, -1, -1, 1, -1, -1, 1, 1],
                ]
            )[kind]
        )
    else:
        logits = 4 * (rng.logistic(1.5 * ability, size=(persons, 3)) > 0) @ (Q.T / Q.sum(axis=1)) - 2
    times = np.exp(4 - 0.4 * speed + 0.4 * (kind == 1)[:, None] + 0.4 * rng.standard_t(6, (persons, 9)))
    frame = pd.DataFrame(np.hstack([rng.logistic(logits) > 0, times]), columns=ITEMS + TIMES)
    return frame.mask(rng.random(frame.shape) < missing).assign(sex=np.resize(["F", "M"], persons))


def case(name, **keys):
    return bugsgen.parse(HEAD + CASES[name]), table(name, **keys)


def _time_law(name, draw):
    mean = draw["xi"] - (draw["tau"] @ Q.T if name == "dino" else draw["tau"])
    return (
        stats.gumbel_l(mean, 1 / draw["shape"]) if name == "additive" else stats.norm(mean, 1 / draw["omega"])
    )


def chances(name, frame, draw, profile):
    """Of a right answer, as (person, item), for profiles as (person, entry)."""
    q = TANGLED if name == "tangled" else Q
    if "classes" in name:
        return special.expit(draw["theta"] * np.ravel(draw.get("a", 1)) + profile @ draw["d"].T)
    if "guess" in draw:
        is_able = profile @ q.T >= (1 if name == "dino" else q.sum(axis=1))
        return np.where(is_able, 1 - draw["slip"], draw["guess"])
    terms = [[0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]][: draw["effect"].shape[1]]
    logits = (
        draw["d"]
        + np.array([profile[:, term].prod(axis=1) for term in terms]).T @ np.nan_to_num(draw["effect"]).T
    )
    if name == "additive":
        law = _time_law(name, draw)
        logits = logits + draw["dependence"] * np.nan_to_num(
            (np.log(frame[TIMES].to_numpy()) - law.mean()) / law.std()
        )
    return special.expit(logits)


def log_likelihood(name, frame, draw, profile):
    """Each person's, given their traits and their profile."""
    total = np.nansum(
        stats.bernoulli.logpmf(frame[ITEMS].to_numpy(), chances(name, frame, draw, profile)), axis=1
    )
    if "tau" in draw:
        total += np.nansum(_time_law(name, draw).logpdf(np.log(frame[TIMES].to_numpy())), axis=1)
    return total


def by_profile(name, frame, draw):
    """The profiles; and the log of each one's chance, times the density of the person's traits and cells."""
    count, traits = (
        len(frame),
        np.hstack([np.empty((len(frame), 0)), *(draw[key] for key in ("theta", "tau") if key in draw)]),
    )
    if "classes" in name:
        profiles, means = np.eye(len(draw["class_share"])), draw.get("mu_person", np.zeros((3, 1)))
        laws = zip(draw["class_share"], means - means.mean(axis=0), draw["Sigma_person"], strict=True)
        priors = [np.log(share) + stats.multivariate_normal(*law).logpdf(traits) for share, *law in laws]
    else:
        profiles = np.array(list(itertools.product([0, 1], repeat=3)))[:, ::-1]
        if "theta" in draw:
            has = special.expit(draw["theta"] * draw["loading_alpha"] + draw["intercept_alpha"])
            priors = np.array([stats.bernoulli.logpmf(each, has).sum(axis=1) for each in profiles])
        elif name == "tangled":
            priors = np.log(draw["profile_share"][[0, 1, 0, 2, 3, 4, 3, 5]] / [2, 1, 2, 1, 2, 1, 2, 1])[
                :, None
            ]
        else:
            priors = np.log(draw["profile_share"])[:, None]
        if traits.size:
            group, order = (frame["sex"] == "M").to_numpy() * int(name == "additive"), traits.shape[1]
            means, covariances = (
                draw.get("mu_person", np.zeros(order)).reshape(-1, order),
                draw["Sigma_person"].reshape(-1, order, order),
            )
            priors = priors + [
                stats.multivariate_normal(means[g], covariances[g]).logpdf(row)
                for g, row in zip(group, traits, strict=True)
            ]
    cells = [log_likelihood(name, frame, draw, np.tile(each, (count, 1))) for each in profiles]
    return profiles, np.add(priors, cells)


def log_prior(draw, design):
    """That of the item and population parameters, as they are reported."""
    model, total = design.model, 0.0
    for key, variable in design.layout.independent.items():
        value = draw[key]
        if key == "slip":
            value = value / (1 - draw["guess"])
            total -= np.log(1 - draw["guess"])[variable.free].sum()
        if key == "effect" and value.shape[1] == 7:
            a, b, c, ab, ac, bc, abc = value.T
            last = abc + np.min([a + ab + ac, b + ab + bc, c + ac + bc], axis=0)
            value = np.c_[a, b, c, ab + np.minimum(a, b), ac + np.minimum(a, c), bc + np.minimum(b, c), last]
        total += log_prior_of(model.priors[key], value[variable.free])
    for key in draw.keys() & {"Sigma_person", "Sigma_item"}:
        total += sum(
            log_prior_of(model.priors[key], each) for each in draw[key].reshape(-1, *draw[key].shape[-2:])
        )
    if model.hierarchy:
        items = draw["hierarchy"].T - [draw[f"mu_{key}"] for key in model.hierarchy]
        total += stats.multivariate_normal(cov=draw["Sigma_item"]).logpdf(items).sum()
    return total
