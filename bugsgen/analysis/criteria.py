"""The paper's AIC, BIC and DIC. They are conditional: the deviance takes each person's traits as given."""

import numpy as np
import pandas as pd

from bugsgen.analysis.convergence import monte_carlo_error
from bugsgen.analysis.parameters import free_parameters
from bugsgen.analysis.posterior import Posterior

_FEWEST_DRAWS, _CELL_DRAWS = 40, 2e8


def criteria(posterior: Posterior, cell_draws: float = _CELL_DRAWS) -> pd.DataFrame:
    design, most = posterior.design, int(max(_FEWEST_DRAWS, cell_draws / posterior.cells))
    found = posterior.over_draws("deviance", most, lambda draw, _: design.deviance(draw, np.float32))
    deviance = np.reshape(list(found), (posterior.chains, -1))
    count, mean = len(free_parameters(posterior.result)[0]), deviance.mean()
    # Each criterion is the mean of a series, whose Monte Carlo error is therefore its own.
    series = {
        "mean_deviance": deviance,
        "conditional_aic": deviance + count,
        "conditional_bic": deviance + (np.log(len(design.group)) - 1) * count,
        "conditional_dic": deviance + (deviance - mean) ** 2 / 2 * deviance.size / max(deviance.size - 1, 1),
    }
    stacked = np.stack(list(series.values()))
    columns = {"value": stacked.mean(axis=(1, 2)), "mcse": monte_carlo_error(stacked)}
    return pd.DataFrame(columns, index=pd.Index(series, name="criterion"))
