"""Small models, simulated data and an independent likelihood that the tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import bugsgen
from bugsgen.analysis.convergence import Standard, judge
from bugsgen.analysis.parameters import scalar_parameters
from bugsgen.likelihood.derived import reported
from bugsgen.likelihood.starts import starts
from bugsgen.model.priors import Beta, Dirichlet, HalfT, HuangWand, InverseGamma, InverseWishart, Normal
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
    "ua_us": (_ITEMS + "accuracy ~ rasch; time ~ lognormal; prior paper", ONE, ONE),
    "ma_us": (_ITEMS + _B + "accuracy ~ rasch(B); time ~ lognormal", BETWEEN, ONE),
    "ma_ms": (_ITEMS + _B + "accuracy ~ rasch(B); time ~ lognormal(B)", BETWEEN, BETWEEN),
    "crossed": (_ITEMS + _B + _W + "accuracy ~ rasch(B); time ~ lognormal(W); prior paper", BETWEEN, WITHIN),
    "within": (_ITEMS + _W + "accuracy ~ rasch(W)", WITHIN, None),
    "accuracy": (_ITEMS + "accuracy ~ rasch", ONE, None),
    "times": (_ITEMS + _B + "time ~ lognormal(B)", None, BETWEEN),
    "one_speed": (_ITEMS + "time ~ lognormal; prior paper", None, ONE),
    "priors": (_ITEMS + _B + "accuracy ~ rasch(B); time ~ lognormal" + _PRIORS, BETWEEN, ONE),
}


def marked_cases(cases, *, quick=(), telling=()):
    """Every case, of which those that are not quick are slow."""
    slow = {name: [pytest.mark.slow] + [pytest.mark.telling] * (name in telling) for name in cases}
    return pytest.mark.parametrize(
        "name", [pytest.param(name, marks=() if name in quick else slow[name]) for name in cases]
    )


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


def scalars(result):
    """Every row of the summary and every person's trait, as draws of shape (chain, draw)."""
    found = dict(zip(*scalar_parameters(result), strict=True))
    for name, variable in result["posterior"].data_vars.items():
        for index in (
            np.ndindex(variable.shape[2:])
            if "person" in variable.dims and name not in ("alpha", "membership")
            else ()
        ):
            found[f"{name}{list(index)}"] = variable.values[:, :, *index]
    # Whether a difficulty is reported can turn on one draw of its slope.
    return {label: draws for label, draws in found.items() if not label.startswith("b[")}


def assert_same_posterior(first, second, error=0.05):
    """Two results agree on every scalar: within 0.2 SD in the mean, and 15% in the SD.

    Those are four and three times `error`, the Monte Carlo error. Chains too short for that fail; they get no
    wider margin. The draws are compared as normal scores of their joint ranks, since some have no finite SD.
    """
    first, second = scalars(first), scalars(second)
    assert first.keys() == second.keys()
    rows = {}
    for label, one in first.items():
        pooled = np.concatenate([one.ravel(), second[label].ravel()])
        ours, theirs = np.split(stats.norm.ppf(stats.rankdata(pooled) / (len(pooled) + 1)), [one.size])
        rows[label] = {
            "error": np.sqrt(sum(1 / array_stats.ess(each) for each in (one, second[label]))),
            "mean": abs(ours.mean() - theirs.mean()),
            "sd": abs(np.log(ours.std() / theirs.std())),
        }
    table = pd.DataFrame(rows).T
    print(table.max().round(3).to_dict())
    for column, most in {"mean": 4 * error, "sd": 3 * error, "error": error}.items():
        assert (table[column] < most).all(), table.nlargest(5, column)


# Long enough for that comparison.
LONG = {
    "jags": {"chains": 2, "ess": 550, "seed": 1, "progress": False},
    "nuts": {"engine": "nuts", "chains": 2, "ess": 1600, "seed": 1, "progress": False},
}
# And for one at an error of 0.1, where Gibbs steps would take ten minutes to halve that.
ROUGH = {"jags": LONG["jags"] | {"chains": 1, "ess": 160}, "nuts": LONG["nuts"] | {"chains": 1, "ess": 390}}


def true_covariance(design, spreads):
    """The line of a simulate block that gives every group these SDs, and correlations of 0.3."""
    name = design.population.matrix
    covariance = np.outer(spreads, spreads) * (0.3 + 0.7 * np.eye(len(spreads)))
    return f"{name} = {np.broadcast_to(covariance, design.shapes[name]).tolist()}"


def recovered(model, folder, unidentified=(), **keys):
    """A short study's coverage at each level, and how each person variable correlates with its truth."""
    usual = {"engine": "nuts", "chains": 2, "burnin": 200, "workers": 1, "progress": False}
    found = bugsgen.study(model, folder, **usual, **keys).recovery
    print(found.query("level == 'person'")[["parameter", "coverage"]])
    found = found[~found["parameter"].isin(unidentified)]
    coverage = found.groupby("level")["coverage"].mean()
    print(coverage.to_dict())
    return coverage, found.query("level == 'person'")["correlation"]


def log_prior_of(prior, value):
    """SciPy's log density of a prior, at a parameter's values."""
    if isinstance(prior, Normal):
        return stats.norm(prior.mean, prior.variance**0.5).logpdf(value).sum()
    if isinstance(prior, Beta):
        return stats.beta(prior.alpha, prior.beta).logpdf(value).sum()
    if isinstance(prior, Dirichlet):
        return stats.dirichlet(np.full(len(value), prior.concentration)).logpdf(value)
    if isinstance(prior, InverseWishart):
        return stats.invwishart(prior.df, prior.scale).logpdf(value)
    if isinstance(prior, HuangWand):
        return log_huang_wand(value, prior.scale, prior.nu, np.ones(len(value)))
    law, power = prior.distribution, prior.power
    if isinstance(law, HalfT):
        log_density = np.log(2) + stats.t(law.df, scale=law.scale).logpdf(value**power)
    elif isinstance(law, InverseGamma):
        log_density = stats.invgamma(law.shape, scale=law.scale).logpdf(value**power)
    else:
        log_density = stats.lognorm(law.variance**0.5, scale=np.exp(law.mean)).logpdf(value**power)
    return (log_density + np.log(abs(power) * value ** (power - 1))).sum()


def log_huang_wand(covariance, scale, nu, g):
    """By Bayes's rule, p(Sigma) = p(Sigma | g) p(g) / p(g | Sigma) at any g."""
    order, rates = len(covariance), np.array(scale, float) ** -2
    given = stats.gamma((nu + order) / 2, scale=1 / (nu * np.diag(np.linalg.inv(covariance)) + rates))
    joint = stats.invwishart(nu + order - 1, 2 * nu * np.diag(g)).logpdf(covariance)
    return joint + (stats.gamma(0.5, scale=1 / rates).logpdf(g) - given.logpdf(g)).sum()


def start_draw(design, seed=1):
    """A starting point as a whole draw, with no parameter at a special value."""
    (start,), model, rng = starts(design, 1, seed), design.model, np.random.default_rng(seed)
    population = model.population
    draw = population.split(start.person) | {name: start.values[name] for name in design.layout.independent}
    for name, variable in design.layout.independent.items():
        if name.startswith(("beta_t", "beta_a", "dif_", "mu_person", "mu_t")):
            draw[name] = variable.assemble(np, rng.normal(0, 0.4, variable.free.sum()))
    for name in model.located:
        variable = design.layout.item_variables[name]
        means = design.item_means(draw, name) if name in model.modelled else 0
        values = means + np.linspace(-0.3, 0.3, len(variable.free))
        draw[name] = variable.assemble(np, values[variable.free])
    draw |= {"Sigma_item": start.item_covariance} if model.hierarchy else {}
    draw |= {profiles.name: start.values[profiles.name]} if (profiles := model.profiles) else {}
    if not population.labels:
        return draw
    covariance = start.person_covariance[np.ix_(population.factors, population.factors)]
    return draw | {population.matrix: np.broadcast_to(covariance, design.shapes[population.matrix])}


def as_reported(design, draw):
    batch = {key: np.array(value)[None, None] for key, value in draw.items()}
    return {key: values[0, 0] for key, (_, values) in reported(design, batch).items()}


def result_from(design, spread=0.05):
    """A result without sampling: draws scattered around a starting point."""
    rng = np.random.default_rng(1)
    draws = {
        name: value * np.exp(-abs(rng.normal(0, spread, (2, 30, *[1] * np.ndim(value)))))  # still in range
        for name, value in start_draw(design).items()
    }
    for name in draws.keys() & {"alpha", "membership"}:
        draws[name] = draws[name].round()
    for name in draws.keys() & {"profile_share", "class_share"}:
        draws[name] = rng.dirichlet(200 * draws[name][0, 0], (2, 30))
    matrix = draws.get(design.population.matrix, np.empty((0, 0)))
    matrix += np.eye(matrix.shape[-1]) * rng.uniform(0, spread, matrix.shape)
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
