"""Every person's multivariate normal at once, from its precision and its linear term."""

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular

from bugsgen.model.expressions import Array


class Conditional:
    """The density proportional to exp(linear'x - x'precision x / 2), with persons on the last axis.

    A precision whose last axis has length one is shared by all. With precision = R R' and R lower
    triangular, x = inverse(R') (inverse(R) linear + z); so the last traits need only the last of z.
    """

    def __init__(self, precision: Array, linear: Array) -> None:
        self.order, persons = linear.shape
        self.shared = precision.shape[-1] == 1
        if self.shared:
            root = jnp.linalg.cholesky(precision[..., 0])
            self.inverse = solve_triangular(root, jnp.eye(self.order), lower=True)
            self.whitened = self.inverse @ linear
            log_roots = persons * jnp.log(jnp.diag(root)).sum()
        else:
            # LAPACK would be called once a person; this eliminates a trait for all of them in one step.
            self.columns, whitened = [], []
            for _ in range(self.order):
                scale = precision[0, 0] ** -0.5
                column = precision[1:, 0] * scale
                self.columns.append((scale, column))
                whitened.append(linear[0] * scale)
                precision, linear = (
                    precision[1:, 1:] - column[:, None] * column,
                    linear[1:] - column * whitened[-1],
                )
            self.whitened = jnp.stack(whitened)
            log_roots = -jnp.log(jnp.stack([scale for scale, _ in self.columns]).prod(axis=0)).sum()
        self.log_integral = 0.5 * (self.whitened**2).sum() - log_roots

    def last(self, z: Array) -> Array:
        """The last traits, one for each row of standard normal `z`."""
        first = self.order - len(z)
        shifted = self.whitened[first:] + z
        if self.shared:
            return self.inverse[first:, first:].T @ shifted
        traits = shifted[:0]
        for row in reversed(range(len(z))):
            scale, column = self.columns[first + row]
            traits = jnp.concatenate([((shifted[row] - (column * traits).sum(axis=0)) * scale)[None], traits])
        return traits
