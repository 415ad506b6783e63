"""A rough sorting of the cells into engaged ones and guesses, for starts and coordinates to go by."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from bugsgen.data.dataset import Data
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME

_STEPS = 25
_FIRST_LEAD, _LEAST_LEAD = 1, 0.6  # in log seconds
_CLEAR_SKEW = 3  # standard errors


def roughly_sorted(data: Data) -> Data:
    """The data less the responses and times that look like guesses. Engagement holds its probability."""
    times, cells, chances = data.cells[TIME.name], dict(data.cells), _chances_of_guessing(data)
    guesses, engagement = times.select(chances > 0.5), cells[ENGAGEMENT.name]
    for name in (ACCURACY.name, TIME.name):
        cells[name] = cells[name].select(data.matches(cells[name], guesses) < 0)
    cells[ENGAGEMENT.name] = replace(
        engagement, value=1 - np.append(chances, 0)[data.matches(engagement, times)]
    )
    return replace(data, cells=cells)


def _chances_of_guessing(data: Data) -> np.ndarray:
    """For each time, by some steps of EM on the times alone, with a share of guesses for each person."""
    times, sitting = data.cells[TIME.name], data.sittings(data.cells[TIME.name])
    everyone, ones = 0 * sitting, np.ones(len(times))
    medians = [np.median(own.value) for own in times.by_item(len(data.items)) if len(own)]
    quicker = np.quantile(medians, 0.1)

    def as_engaged(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's residual and its variance, from the items' and the persons' weighted means."""
        departure = times.value - _mean_by(times.item, times.value, weights, quicker, 0.01)
        residual = departure - _mean_by(sitting, departure, weights, 0, 3)
        return residual, _mean_by(times.item, residual**2, weights, 0.25, 5)

    residual, variance = as_engaged(ones)
    if (residual**3 / variance**1.5).sum() > -_CLEAR_SKEW * np.sqrt(6 * len(times)):
        return 0 * ones  # EM would still find some
    chances = 1.0 * (times.value < quicker - _FIRST_LEAD)
    for _ in range(_STEPS):
        residual, variance = as_engaged(1 - chances)
        rapid = _mean_by(everyone, times.value, chances, quicker - 2, 5).clip(max=quicker - _LEAST_LEAD)
        spread = _mean_by(everyone, squares := (times.value - rapid) ** 2, chances, 0.4, 5)
        share = _mean_by(sitting, chances, ones, chances.mean() + 1e-4, 2)
        log_ratio = (residual**2 / variance - squares / spread + np.log(variance / spread)) / 2
        chances = expit(logit(share) + log_ratio) * (residual < 0)
    return chances


def _mean_by(
    index: np.ndarray, values: np.ndarray, weights: np.ndarray, prior: float, count: float
) -> np.ndarray:
    """Each cell's weighted mean over those that share its index, as if `count` more had the prior value."""
    return ((np.bincount(index, weights * values) + count * prior) / (np.bincount(index, weights) + count))[
        index
    ]
