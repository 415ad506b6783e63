"""A covariance matrix in unconstrained coordinates: its Cholesky factor, with a logged diagonal.

The entries of a `relative` row are multiples of its diagonal, so one coordinate alone rescales that trait.
"""

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from bugsgen.model.priors import Array


def unconstrain(covariance: np.ndarray, relative: np.ndarray) -> np.ndarray:
    factor = np.linalg.cholesky(covariance)
    diagonal = np.diag(factor).copy()
    factor[relative] /= diagonal[relative, None]
    np.fill_diagonal(factor, np.log(diagonal))
    return factor[np.tril_indices(len(factor))]


class Covariance:
    def __init__(self, coordinates: Array, relative: np.ndarray) -> None:
        self.relative, order = relative, len(relative)
        position = np.zeros((order, order), int)
        position[np.tril_indices(order)] = np.arange(len(coordinates))
        self.log_diagonal = coordinates[np.diag(position)]
        diagonal = jnp.exp(self.log_diagonal)
        below = coordinates[position] * np.tri(order, k=-1)
        if relative.any():
            below *= jnp.where(relative, diagonal, 1)[:, None]
        factor = below + jnp.diag(diagonal)
        inverse = solve_triangular(factor, jnp.eye(order), lower=True)
        self.matrix, self.precision = factor @ factor.T, inverse.T @ inverse
        self.half_log_determinant = self.log_diagonal.sum()

    def log_prior(self, scale: np.ndarray, df: float) -> Array:
        """The inverse Wishart's log density in these coordinates, Jacobian included, less a constant."""
        powers = df + np.arange(len(scale)) * ~self.relative
        return -(powers * self.log_diagonal).sum() - 0.5 * (scale * self.precision).sum()
