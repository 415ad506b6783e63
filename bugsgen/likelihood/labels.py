"""The classes' numbers, which the likelihood and the priors leave open."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from bugsgen.model.arrays import Values

type Dims = Mapping[str, tuple[str, ...]]

_ALIGNING_STEPS = 5


def relabelled(draws: Values, dims: Dims, like: Values | None = None) -> dict[str, np.ndarray]:
    """Draws as (chain, draw, ...), each numbered so that its classes are nearest to the typical ones.

    Those are in falling order of share, unless `like` gives them. Chains that differ in more than their
    numbering still differ afterwards, and so fail the verdict.
    """
    traits = _marks(draws)
    orders = np.array(list(permutations(range(traits.shape[-2]))))
    typical = traits[0, -1] if like is None else _marks(like)
    for _ in range(_ALIGNING_STEPS if like is None else 1):
        distances = ((traits[..., None, :] - typical) ** 2).sum(axis=-1)  # (chain, draw, own, typical)
        chosen = orders[distances[..., orders, np.arange(len(typical))].sum(axis=-1).argmin(axis=-1)]
        typical = np.take_along_axis(traits, chosen[..., None], axis=-2).mean(axis=(0, 1))
    if like is None:
        chosen = chosen[..., np.argsort(-typical[:, 0], kind="stable")]
    found = dict(draws)
    for name in (name for name in draws if "class" in dims[name]):
        axis = 2 + dims[name].index("class")
        index = np.expand_dims(chosen, [at for at in range(2, draws[name].ndim) if at != axis])
        found[name] = np.take_along_axis(draws[name], index, axis)
    return found


def _marks(values: Values) -> np.ndarray:
    """What tells the classes apart, as (..., class, mark). The share comes first."""
    means = [values["mu_person"]] if "mu_person" in values else []
    return np.concatenate([values["class_share"][..., None], values["d"].mT, *means], axis=-1)
