"""The table of estimates."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from bugsgen.analysis.convergence import FEWEST_DRAWS, r_hat_and_ess
from bugsgen.analysis.parameters import scalar_parameters
from bugsgen.results import Result, opened


def summary(result: Result) -> pd.DataFrame:
    """For each item and population parameter: mean, SD, 95% interval, Monte Carlo error, ESS and R-hat."""
    with opened(result) as tree:
        labels, draws = scalar_parameters(tree)
    pooled = draws.reshape(len(labels), -1)
    lower, upper = np.quantile(pooled, [0.025, 0.975], axis=1)
    r_hat, ess = r_hat_and_ess(draws)
    columns = {
        "mean": pooled.mean(axis=1),
        "sd": pd.DataFrame(pooled).std(axis=1).to_numpy(),
        "q2.5": lower,
        "q97.5": upper,
        "mcse": array_stats.mcse(draws) if draws.shape[2] >= FEWEST_DRAWS else np.nan,
        "ess_bulk": ess,
        "r_hat": r_hat,
    }
    return pd.DataFrame(columns, index=pd.Index(labels, name="parameter"))
