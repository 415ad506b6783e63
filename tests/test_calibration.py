"""Simulation-based calibration: a true value drawn from the prior has a uniform rank among the draws."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import BETWEEN, ITEMS, structure

import bugsgen
from bugsgen.likelihood.preparation import design_for

REPLICATIONS, PERSONS, DRAWS = 40, 20, 50


def draw_truth(rng):
    """The structure `priors`, drawn with SciPy, and a table with a tenth of its cells missing."""
    truth = {
        "Sigma_person": stats.invwishart(7, 1.5 * np.eye(3)).rvs(random_state=rng),
        "Sigma_item": stats.invwishart(5, [[2, -0.3], [-0.3, 0.5]]).rvs(random_state=rng),
        "mu_d": rng.normal(-0.5, 0.5),
        "mu_xi": rng.normal(3, 0.5),
        "omega": rng.lognormal(0.5, 0.4, 7),
    }
    truth["d"], truth["xi"] = rng.multivariate_normal(
        [truth["mu_d"], truth["mu_xi"]], truth["Sigma_item"], 7
    ).T
    truth["theta"], truth["tau"] = np.hsplit(
        rng.multivariate_normal(np.zeros(3), truth["Sigma_person"], PERSONS), [2]
    )
    responses = rng.logistic(truth["theta"] @ BETWEEN.T + truth["d"]) > 0
    times = np.exp(rng.normal(truth["xi"] - truth["tau"], 1 / truth["omega"]))
    frame = pd.DataFrame(np.hstack([responses, times]), columns=ITEMS + [f"{item}_time" for item in ITEMS])
    return truth, frame.mask(rng.random(frame.shape) < 0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bugsgen.ConvergenceWarning")
@pytest.mark.parametrize(("engine", "thin"), [("jags", 20), ("nuts", 4)])
def test_ranks_are_uniform(engine, thin):
    model, rng, ranks = structure("priors"), np.random.default_rng(2018), []
    for seed in range(REPLICATIONS):
        truth, frame = draw_truth(rng)
        data = bugsgen.read_data(frame, model)
        deviance = design_for(model, data).deviance
        keys = {"chains": 1, "burnin": 200, "draws": DRAWS, "thin": thin, "seed": seed}
        posterior = bugsgen.fit(model, data, engine=engine, progress=False, **keys)["posterior"]
        draws = {name: posterior[name].values[0] for name in truth}
        row = {
            f"{name}{index}": np.sum(draws[name][(..., *index)] < np.asarray(truth[name])[index])
            for name in truth
            for index in list(np.ndindex(np.shape(truth[name])))[:9]
        }
        # The deviance sees every parameter at once, and also catches a posterior that ignores the data.
        fits = [deviance({name: values[at] for name, values in draws.items()}) for at in range(DRAWS)]
        ranks.append(row | {"deviance": np.sum(np.array(fits) < deviance(truth))})
    table = pd.DataFrame(ranks)
    uniform = (table + rng.random(table.shape)) / (DRAWS + 1)
    # The mean and the spread of each quantity's normal scores, with Bonferroni's bound over all.
    scores = uniform.apply(stats.norm.ppf)
    bound = 0.01 / (4 * table.shape[1])
    assert (scores.mean().abs() * REPLICATIONS**0.5 < stats.norm.isf(bound)).all()
    assert (scores**2).sum().between(*stats.chi2(REPLICATIONS).ppf([bound, 1 - bound])).all()
    assert 0.85 < scores.to_numpy().std() < 1.15
