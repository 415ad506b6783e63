"""Randomised rules for integrating over a standard normal (Genz and Monahan 1998).

A shell is the two ends of each axis, turned at random, at a radius of Gauss and Laguerre's rule. One shell is
exact for cubics. Every person's shells are turned differently, so what they miss in angle averages out over
persons, where a fixed rule's error would add up. In one dimension this is Gauss and Hermite's rule.
"""

import numpy as np
from scipy.special import roots_genlaguerre

_MOST_RADII = 128  # with more, the outer weights underflow


def node_count(size: int, level: int) -> int:
    """That of a rule for vectors of this size. Each level doubles it."""
    return 2 * size * 2**level if size else 1


def first_level(size: int) -> int:
    """The coarsest that is good for most tests. It has two shells and eight nodes, or more."""
    return 2 if size == 1 else 1


def turn(rng: np.random.Generator, size: int, shape: tuple[int, ...] = ()) -> np.ndarray:
    """Random orthogonal matrices, uniform but for the signs of their columns."""
    return np.linalg.qr(rng.standard_normal((*shape, size, size))).Q


class Rule:
    """A rule is nodes as (node, entry, person), with log weights as (node, 1), for up to so many persons."""

    def __init__(self, size: int, level: int, persons: int, rng: np.random.Generator) -> None:
        self._nodes, self.log_weights = np.zeros((1, 0, persons)), np.zeros((1, 1))
        if not size:
            return
        shells = 2**level
        radii = min(shells, level + int(shells ** (1 / size)), _MOST_RADII)
        half_squares, shares = roots_genlaguerre(radii, size / 2 - 1)
        shares /= shares.sum()
        # Each radius has a shell, and those that are left go where the weight is.
        counts = 1 + np.diff(np.round(np.cumsum([0, *shares]) * (shells - len(shares)))).astype(int)
        lengths = np.repeat(np.sqrt(2 * half_squares), counts)
        axes = turn(rng, size, (shells, persons)).transpose(0, 3, 2, 1) * lengths[:, None, None, None]
        self._nodes = np.concatenate([axes, -axes], axis=1).reshape(-1, size, persons)
        self.log_weights = np.log(np.repeat(shares / counts / (2 * size), 2 * size * counts))[:, None]

    def nodes(self, turned: np.ndarray, persons: int) -> np.ndarray:
        """Turned once more as a whole, so that one rule serves many cohorts with independent errors."""
        return turned @ self._nodes[..., :persons]
