"""A covariance matrix in unconstrained coordinates: its Cholesky factor, with a logged diagonal."""

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from bugsgen.model.expressions import Array


def unconstrain(covariance: np.ndarray) -> np.ndarray:
    factor = np.linalg.cholesky(covariance)
    np.fill_diagonal(factor, np.log(np.diag(factor)))
    return factor[np.tril_indices(len(factor))]


class Covariance:
    def __init__(self, coordinates: Array, order: int) -> None:
        position = np.zeros((order, order), int)
        position[np.tril_indices(order)] = np.arange(len(coordinates))
        self.log_diagonal = coordinates[np.diag(position)]
        factor = coordinates[position] * np.tri(order, k=-1) + jnp.diag(jnp.exp(self.log_diagonal))
        inverse = solve_triangular(factor, jnp.eye(order), lower=True)
        self.matrix, self.precision = factor @ factor.T, inverse.T @ inverse
        self.half_log_determinant = self.log_diagonal.sum()

    def log_prior(self, scale: np.ndarray, df: float) -> Array:
        """The inverse Wishart's log density in these coordinates, Jacobian included, less a constant."""
        return (
            -((df + np.arange(len(scale))) * self.log_diagonal).sum() - 0.5 * (scale * self.precision).sum()
        )
