"""Every person's multivariate normal at once, from its precision and its linear term."""

import math

import jax.numpy as jnp
from jax.lax import rsqrt
from jax.scipy.linalg import solve_triangular

from bugsgen.model.priors import Array


class Shared:
    """The density proportional to exp(linear'x - x'precision x / 2), with one precision for all persons.

    Persons are on the last axis of `linear`. With precision = R R' and R lower triangular,
    x = inverse(R') (inverse(R) linear + z); so the last traits need only the last rows of z.
    """

    def __init__(self, precision: Array, linear: Array) -> None:
        root = jnp.linalg.cholesky(precision)
        self.inverse = solve_triangular(root, jnp.eye(len(root)), lower=True)
        self.linear = linear
        self.log_scales = -linear.shape[1] * jnp.log(jnp.diag(root))  # each trait's, over all persons

    def log_integral(self) -> Array:
        return 0.5 * ((self.inverse @ self.linear) ** 2).sum() + self.log_scales.sum()

    def draw(self, z: Array) -> Array:
        """The last traits, one for each row of standard normal `z`."""
        first = len(self.inverse) - len(z)
        spread = self.inverse[first:, first:].T
        return (spread @ self.inverse[first:]) @ self.linear + spread @ z


class Personal:
    """The same, with a precision for each person on its last axis.

    LAPACK would be called once a person; this works out one entry of R for all of them at a time.
    """

    def __init__(self, precision: Array, linear: Array) -> None:
        order = len(linear)
        entries = jnp.unstack(precision.reshape(order * order, -1))
        root: dict[tuple[int, int], Array] = {}
        self.root = root
        self.scales: list[Array] = []
        self.whitened: list[Array] = []
        for k, term in enumerate(jnp.unstack(linear)):
            pivot, *below = (
                entries[row * order + k] - sum(root[row, j] * root[k, j] for j in range(k))
                for row in range(k, order)
            )
            self.scales.append(scale := rsqrt(pivot))
            root |= {(row, k): entry * scale for row, entry in enumerate(below, k + 1)}
            self.whitened.append((term - sum(root[k, j] * self.whitened[j] for j in range(k))) * scale)

    def log_scale(self) -> Array:
        """The log Jacobian of `draw`."""
        return jnp.log(math.prod(self.scales)).sum()

    def log_integral(self) -> Array:
        return 0.5 * jnp.sum(sum(row**2 for row in self.whitened)) + self.log_scale()

    def draw(self, z: Array) -> Array:
        traits: dict[int, Array] = {}
        for k in reversed(range(len(z))):
            later = sum(self.root[row, k] * trait for row, trait in traits.items())
            traits[k] = (self.whitened[k] + z[k] - later) * self.scales[k]
        return jnp.stack([traits[k] for k in range(len(z))])


def conditional(precision: Array, linear: Array) -> Shared | Personal:
    """A precision whose last axis has length one is shared."""
    return Shared(precision[..., 0], linear) if precision.shape[-1] == 1 else Personal(precision, linear)
