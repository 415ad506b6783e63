"""Units that the likelihood leaves open, and how each draw is brought to a variance of 1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array, Values

_ALIGNING_STEPS = 8


@dataclass(frozen=True)
class Scale:
    """A scale is a unit that is open: a trait may be multiplied by any number if its slopes are divided.

    Samplers leave it to the priors. Results take the unit that gives one entry of the person vector, the
    `reference`, a variance of 1 in the reference group, and the sign that makes the slopes sum to over 0.
    """

    reference: int
    powers: Mapping[str, np.ndarray]  # of the unit, along each variable's last axis; -1 for slopes


def in_units(xp: ModuleType, scales: Sequence[Scale], variances: Array, values: Values) -> dict[str, Array]:
    """Variables in the units of results, given the person vector's variances. Both may have leading axes."""
    squares: dict[str, Array] = {}
    for scale in scales:
        for name in scale.powers.keys() & values.keys():
            squares[name] = squares.get(name, 1) * variances[..., scale.reference, None] ** scale.powers[name]
    found = dict(values)
    for name in sorted(squares):
        value, square = values[name], squares[name]
        if name.startswith("Sigma_"):
            found[name] = standardised(xp, value, _aligned(square, value[..., 0]))
        else:
            found[name] = value / _aligned(xp.sqrt(square), value).astype(value.dtype)
    return found


def oriented(scales: Sequence[Scale], values: Values) -> dict[str, np.ndarray]:
    """Draws as (chain, draw, ...), each trait with the sign that results give it."""
    found = dict(values)
    for scale in scales:
        own = {name: powers for name, powers in scale.powers.items() if name in values}
        slopes = [
            np.nan_to_num(found[name])[..., powers < 0] for name, powers in own.items() if (powers < 0).any()
        ]
        sign = _orientation(np.dstack([each.reshape(*each.shape[:2], -1) for each in slopes]))
        for name, powers in own.items() if (sign < 0).any() else ():
            signs = _aligned(sign[..., None] ** powers, value := found[name]).astype(value.dtype)
            if not name.startswith("sigma_"):
                found[name] = value * signs * signs.mT if name.startswith("Sigma_") else value * signs
    return found


def standardised(xp: ModuleType, covariance: Array, variances: Array) -> Array:
    """One root of the product leaves exactly 1 on the diagonal. ArviZ would diagnose rounding noise there."""
    return covariance / xp.sqrt(variances[..., :, None] * variances[..., None, :])


def _aligned(by_draw: Array, value: Array) -> Array:
    """An array of shape (..., last axis), with the axes that the value has in between."""
    return by_draw.reshape(*by_draw.shape[:-1], *[1] * (value.ndim - by_draw.ndim), -1)


def _orientation(slopes: np.ndarray) -> np.ndarray:
    """1 for each draw of (chain, draw, slope), or -1 where it is the mirror image of the typical draw.

    A weakly measured trait can turn over in a chain. Turning each draw by its own sum would instead tear
    apart the posterior of a test whose items are half reversed.
    """
    typical = slopes[0, -1]
    for _ in range(_ALIGNING_STEPS):
        typical = (slopes * np.where(slopes @ typical < 0, -1, 1)[..., None]).mean(axis=(0, 1))
    return np.where((slopes @ typical < 0) != (typical.sum() < 0), -1.0, 1.0)
