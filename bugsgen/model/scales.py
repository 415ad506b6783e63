"""Units that the likelihood leaves open, and how each draw is brought to a variance of 1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bugsgen.model.arrays import Values

_ALIGNING_STEPS = 8


@dataclass(frozen=True)
class Scale:
    """A scale is a unit that is open: a trait may be multiplied by any number if its slopes are divided.

    Samplers leave it to the priors. Results take the unit that gives one entry of the person vector, the
    `reference`, a variance of 1 in the reference group, and the sign that makes the slopes sum to over 0.
    """

    reference: int
    powers: Mapping[str, np.ndarray]  # of the unit, along each variable's last axis; -1 for slopes


def rescaled(scales: Sequence[Scale], variances: np.ndarray, values: Values) -> dict[str, np.ndarray]:
    """Draws as (chain, draw, ...) in the units of results, given the variances of their person vector."""
    names = {name: len(powers) for scale in scales for name, powers in scale.powers.items() if name in values}
    squares = {name: np.ones((*variances.shape[:2], size)) for name, size in names.items()}
    signs = {name: np.ones_like(each) for name, each in squares.items()}
    for scale in scales:
        own = {name: powers for name, powers in scale.powers.items() if name in values}
        slopes = [
            np.nan_to_num(values[name] * _aligned(signs[name], values[name]))[..., powers < 0]
            for name, powers in own.items()
            if (powers < 0).any()
        ]
        sign = _orientation(np.dstack([each.reshape(*variances.shape[:2], -1) for each in slopes]))
        for name, powers in own.items():
            squares[name] *= variances[..., scale.reference, None] ** powers
            signs[name] *= sign[..., None] ** powers
    found = dict(values)
    for name in names:
        value, square = values[name], squares[name]
        sign = abs(signs[name]) if name.startswith("sigma_") else signs[name]
        if name.startswith("Sigma_"):
            turned = value * _aligned(sign, value) * _aligned(sign, value).mT
            found[name] = standardised(turned, _aligned(square, value[..., 0]))
        else:
            found[name] = np.divide(value, _aligned(sign * np.sqrt(square), value), dtype=value.dtype)
    return found


def standardised(covariance: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """One root of the product leaves exactly 1 on the diagonal. ArviZ would diagnose rounding noise there."""
    return covariance / np.sqrt(variances[..., :, None] * variances[..., None, :])


def _aligned(by_draw: np.ndarray, value: np.ndarray) -> np.ndarray:
    """An array of shape (chain, draw, last axis), with the axes that the value has in between."""
    return np.expand_dims(by_draw, tuple(range(2, value.ndim - 1)))


def _orientation(slopes: np.ndarray) -> np.ndarray:
    """1 for each draw of (chain, draw, slope), or -1 where it is the mirror image of the typical draw.

    A weakly measured trait can turn over in a chain. Turning each draw by its own sum would instead tear
    apart the posterior of a test whose items are half reversed.
    """
    typical = slopes[0, -1]
    for _ in range(_ALIGNING_STEPS):
        typical = (slopes * np.where(slopes @ typical < 0, -1, 1)[..., None]).mean(axis=(0, 1))
    return np.where((slopes @ typical < 0) != (typical.sum() < 0), -1.0, 1.0)
