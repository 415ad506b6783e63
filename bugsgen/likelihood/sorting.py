"""A rough sorting of the cells into engaged ones and guesses, for starts and coordinates to go by."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from bugsgen.data.dataset import Data
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME

_STEPS = 25
_FIRST_LEAD, _LEAST_LEAD = 1, 0.6  # in log seconds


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

    def mean_by(
        index: np.ndarray, values: np.ndarray, weights: np.ndarray, prior: float, count: float
    ) -> np.ndarray:
        """Each cell's weighted mean over those that share its index, as if there were `count` more."""
        return (
            (np.bincount(index, weights * values) + count * prior) / (np.bincount(index, weights) + count)
        )[index]

    medians = np.array(
        [np.median(own.value) if len(own) else np.nan for own in times.by_item(len(data.items))]
    )
    quicker, everyone = np.nanquantile(medians, 0.1), 0 * sitting
    chances, speed = 1.0 * (times.value < quicker - _FIRST_LEAD), np.zeros(len(times))
    for _ in range(_STEPS):
        engaged = 1 - chances
        intensity = mean_by(times.item, times.value + speed, engaged, quicker, 1)
        speed = mean_by(sitting, intensity - times.value, engaged, 0, 3)
        residual = times.value - intensity + speed
        variance = mean_by(times.item, residual**2, engaged, 0.25, 5)
        rapid = mean_by(everyone, times.value, chances, quicker - 2, 5).clip(max=quicker - _LEAST_LEAD)
        spread = mean_by(everyone, (times.value - rapid) ** 2, chances, 0.4, 5)
        share = mean_by(sitting, chances, np.ones(len(times)), chances.mean() + 1e-4, 2)
        log_ratio = (
            residual**2 / variance - (times.value - rapid) ** 2 / spread + np.log(variance / spread)
        ) / 2
        chances = expit(logit(share) + log_ratio) * (times.value < intensity)
    return chances
