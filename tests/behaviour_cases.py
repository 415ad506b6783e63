"""Dependence, guessing, omissions and two time families on a small design, with a likelihood over SciPy."""

import numpy as np
import pandas as pd
from scipy import special, stats
from support import log_prior_of

import bugsgen

ITEMS = [f"i{number}" for number in range(1, 9)]
HALVES = np.repeat(np.eye(2), 4, axis=0)
CROSSED = np.array([[1, 0]] * 3 + [[1, 1]] * 2 + [[0, 1]] * 3)
HEAD = (
    "items i1 .. i8\ndata { person = id; item = item; time_unit = seconds; omitted = 9; not_reached = 8 }\n"
)
_Q, _W = "qmatrix Q { a: i1 .. i4; b: i5 .. i8 }\n", "qmatrix W { a: i1 .. i5; b: i4 .. i8 }\n"
_PLAIN, _GUESS = "accuracy ~ rasch; time ~ lognormal\n", "engagement ~ rasch\n"
CASES = {
    "residual": _Q + "accuracy ~ twopl(Q); time ~ lognormal(Q, slopes=true); dependence on residual",
    "log_time": _PLAIN + "dependence on log_time; regress time on x",
    "roskam": "accuracy ~ rasch; time ~ weibull; dependence on log_time; fix dependence = 1",
    "mixed_times": _PLAIN + "time[i1, i2] ~ gamma; time[i3] ~ weibull(limit=100); dependence on residual",
    "engagement": _PLAIN + _GUESS,
    "graded_guesses": "accuracy ~ graded(categories=3); time ~ weibull(limit=100); fix chance = 0.25\n"
    + _GUESS,
    "omission": _PLAIN + "omission ~ rasch; regress omission on x",
    "box_cox": _Q + "accuracy ~ rasch; time ~ box_cox(Q, centre=50, limit=100)",
    "parts": _W + "accuracy ~ rasch; time ~ noncompensatory(W); dependence on residual",
    "everything": "accuracy ~ twopl; time ~ box_cox(centre=50); omission ~ rasch; dependence on residual\n"
    "group by sex; dif xi[i2] by sex; regress engagement on x; regress zeta on ses\n" + _GUESS,
}


def table(name, persons=30, missing=0.06, seed=0):
    """A long table from no model in particular, with guesses, omissions and cells that lack one outcome."""
    rng = np.random.default_rng(seed)
    person, item = np.indices((persons, 8)).reshape(2, -1)
    ses, ability, speed, effort = rng.multivariate_normal(np.zeros(4), 0.3 + 0.7 * np.eye(4), persons)[
        person
    ].T
    slow = rng.standard_t(6, len(item))
    latent = rng.logistic(1.2 * ability + 0.2 * (4 - item) + 0.4 * slow)
    score = np.digitize(latent, [-0.8, 1] if "graded" in CASES[name] else [0]).astype(float)
    seconds = np.exp(4.3 - 0.08 * item - 0.4 * speed + 0.4 * slow)
    if _GUESS in CASES[name]:
        is_guess = rng.logistic(2 + effort) < 0
        score[is_guess] = rng.random(is_guess.sum()) < 0.3
        seconds[is_guess] = rng.gamma(3, 1.5, is_guess.sum())
    score[rng.logistic(-2.5 - ses) > 0] = 9
    score[(item == 7) & (speed < -1)] = 8
    cells = {"id": person + 1, "item": np.array(ITEMS)[item], "x": rng.uniform(5, 7, len(item))}
    outcomes = pd.DataFrame({"response": score, "time": seconds})
    frame = pd.DataFrame(cells | {"ses": 10 + ses, "sex": np.array(["F", "M"])[person % 2]})
    return frame.join(outcomes.mask(rng.random(outcomes.shape) < missing))


def case(name, **keys):
    return bugsgen.parse(HEAD + CASES[name]), table(name, **keys)


def _effect(frame, draw, side, has_cell):
    """That of x, which is centred over the side's own cells."""
    return draw.get(f"beta_{side}", [0])[0] * (frame["x"] - frame["x"][has_cell].mean()).to_numpy() * has_cell


def _times(name, frame, draw, seconds):
    """For each row: the log density of its log time, its standardised residual, and its expected log."""
    item, person = frame["item"].map(ITEMS.index).to_numpy(), frame["id"].to_numpy() - 1
    tau, text = draw["tau"][person], CASES[name]
    if name == "parts":
        mean = np.log(np.nansum(CROSSED[item] * np.exp(draw["xi_part"][item] - tau), axis=1))
    else:
        weights = (HALVES if tau.shape[1] == 2 else np.ones((8, 1))) * np.nan_to_num(draw.get("phi", 1))
        mean = (
            draw["xi"][item] - (weights[item] * tau).sum(axis=1) + _effect(frame, draw, "time", seconds > 0)
        )
    if "dif_xi" in draw:
        mean += np.nan_to_num(draw["dif_xi"])[item, person % 2]
    rows = []
    for at, m, t in zip(item, mean, seconds, strict=True):
        limit = 100 if "limit" in text and (name != "mixed_times" or at == 2) else np.inf
        t = np.minimum(t, limit)
        if "box_cox" in text:
            law, value = (
                stats.norm(m, 1 / draw["omega"][at]),
                np.log(50) + special.boxcox(t / 50, draw["power"]),
            )
            stretch, expected = draw["power"] * np.log(t / 50), m
        elif np.isfinite(draw.get("omega", np.full(8, np.nan))[at]):
            law, value, stretch, expected = stats.norm(m, 1 / draw["omega"][at]), np.log(t), 0, m
        elif name == "mixed_times" and at < 2:
            law = stats.gamma(draw["shape"][at], scale=np.exp(m))
            value, stretch, expected = t, np.log(t), np.log(law.mean())
        else:
            law = stats.gumbel_l(m, 1 / draw["shape"][at])  # the log of a Weibull
            value, stretch, expected = np.log(t), 0, law.mean()
        density = law.logsf(value) if t == limit else law.logpdf(value) + stretch
        rows.append([density, (value - law.mean()) / law.std(), expected, t == limit])
    return np.array(rows).T


def cell_terms(name, frame, draw):
    """For each row: the log density if it is engaged, and if it is a guess; and the log odds of the first."""
    item, person = frame["item"].map(ITEMS.index).to_numpy(), frame["id"].to_numpy() - 1
    is_coded = frame["response"].isin([8, 9])
    score, seconds = (frame[column].mask(is_coded).to_numpy() for column in ("response", "time"))
    density, z, expected, is_over = _times(name, frame, draw, seconds)
    z = np.where(seconds > 0, np.log(seconds), expected) if "log_time" in CASES[name] else np.nan_to_num(z)
    theta = draw["theta"][person]
    slopes = (HALVES if theta.shape[1] == 2 else np.ones((8, 1))) * np.nan_to_num(draw.get("a", 1))
    eta = (slopes[item] * theta).sum(axis=1) + draw.get("dependence", np.zeros(8))[item] * z
    steps = draw["threshold"] if "threshold" in draw else draw["d"][:, None]
    chances = -np.diff(special.expit(eta[:, None] + steps[item]), prepend=1, append=0)
    picked = np.nan_to_num(score).astype(int)
    engaged = np.log(chances[np.arange(len(item)), picked]) * (score >= 0) + np.nan_to_num(density)
    if "zeta" not in draw:
        return engaged, engaged, 0 * engaged
    c, rapid = draw["chance"], stats.norm(draw["mu_rapid"], draw["sd_rapid"])
    by_score = np.log([1 - c, c] if steps.shape[1] == 1 else [1 - c, c * (1 - c), c * c])
    of_time = np.where(is_over, rapid.logsf(np.log(100)), rapid.logpdf(np.log(seconds)))
    log_odds = draw["zeta"][person, 0] + draw["e"][item]
    log_odds += _effect(frame, draw, "engagement", (score >= 0) | (seconds > 0))
    return engaged, by_score[picked] * (score >= 0) + np.nan_to_num(of_time), log_odds


def omission_terms(frame, draw):
    if "nu" not in draw:
        return np.zeros(len(frame))
    reached = (frame["response"].notna() & (frame["response"] != 8)).to_numpy()
    log_odds = draw["nu"][frame["id"] - 1, 0] + draw["o"][frame["item"].map(ITEMS.index)]
    chance = special.expit(log_odds + _effect(frame, draw, "omission", reached))
    return reached * stats.bernoulli.logpmf(frame["response"] == 9, chance)


def log_likelihood(name, frame, draw):
    """Each person's. Times have the density of their logs."""
    engaged, guessed, log_odds = cell_terms(name, frame, draw)
    weights = special.expit([log_odds, -log_odds])
    terms = special.logsumexp([engaged, guessed], b=weights, axis=0) + omission_terms(frame, draw)
    return np.bincount(frame["id"] - 1, terms)


def log_prior(frame, draw, design):
    """That of the persons, items and population. `hierarchy` holds the items' rows of Sigma_item."""
    model, total, persons = design.model, 0.0, frame.groupby("id").first()
    for key, variable in design.layout.independent.items():
        value = draw["xi"].min() - draw[key] if key == "mu_rapid" else draw[key]
        value = value * design.covariate_sd(key) if key.startswith("beta_") else value
        total += log_prior_of(model.priors[key], np.asarray(value)[variable.free])
    ses = (persons["ses"] - persons["ses"].mean()).to_numpy()[:, None]
    traits = [side.role.trait for side in model.sides]
    rows = np.hstack([draw[trait] - ses * draw.get(f"beta_{trait}", [0])[0] for trait in traits])
    group, order = (persons["sex"] == "M").to_numpy() * int(bool(model.groups)), rows.shape[1]
    rows -= draw.get("mu_person", np.zeros(order)).reshape(-1, order)[group]
    for at, covariance in enumerate(draw["Sigma_person"].reshape(-1, order, order)):
        total += stats.multivariate_normal(cov=covariance).logpdf(rows[group == at]).sum()
        total += log_prior_of(model.priors["Sigma_person"], covariance)
    items = draw["hierarchy"].T - [draw[f"mu_{key}"] for key in model.hierarchy]
    total += stats.multivariate_normal(cov=draw["Sigma_item"]).logpdf(items).sum()
    return total + log_prior_of(model.priors["Sigma_item"], draw["Sigma_item"])
