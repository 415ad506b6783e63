"""Simulated data sets under the paper's model, drawn with NumPy alone."""

import numpy as np
import pandas as pd


def covariance(dimensions: int) -> np.ndarray:
    """Sigma_person of the paper's recovery study."""
    correlation = np.kron([[0.8, -0.4], [-0.4, 0.6]], np.ones((dimensions, dimensions)))
    np.fill_diagonal(correlation, 1)
    sd = np.repeat([1, 0.5], dimensions)
    return correlation * np.outer(sd, sd)


def simulate(persons: int, items: int, dimensions: int, seed: int = 1) -> tuple[str, pd.DataFrame]:
    """A model's text and a wide table of responses and times, each item on one dimension."""
    rng = np.random.default_rng(seed)
    loads_on = np.arange(items) * dimensions // items
    traits = rng.multivariate_normal(np.zeros(2 * dimensions), covariance(dimensions), persons)
    d, xi = rng.multivariate_normal([0, 4], [[1, -0.2], [-0.2, 0.25]], items).T
    responses = (rng.logistic(traits[:, loads_on] + d) > 0).astype(int)
    times = np.exp(rng.normal(xi - traits[:, dimensions + loads_on], 0.5)).round(2)
    names = np.array([f"i{item + 1}" for item in range(items)])
    frame = pd.DataFrame(responses, columns=names).join(
        pd.DataFrame(times, columns=names).add_suffix("_time")
    )
    lists = "; ".join(f"k{k + 1}: {', '.join(names[loads_on == k])}" for k in range(dimensions))
    text = (
        f"qmatrix Q {{ {lists} }}\ndata {{ time_unit = seconds }}\naccuracy ~ rasch(Q)\ntime ~ lognormal(Q)\n"
        "prior paper\n"  # as the hand-written baseline has
    )
    return text, frame
