"""A covariance matrix in unconstrained coordinates: log SDs, and partial correlations through atanh.

The coordinates are a lower triangle. Entry (k, k) is the log SD of trait k, and entry (k, j) the atanh of its
correlation with trait j, given the traits before j. So one coordinate alone rescales a trait, and as two
traits become alike, the other coordinates keep their spread; the entries of a Cholesky factor would not.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from bugsgen.model.arrays import Array
from bugsgen.model.priors import MatrixPrior


def unconstrain(covariance: np.ndarray) -> np.ndarray:
    factor = np.linalg.cholesky(covariance)
    unexplained = np.cumsum(factor[:, ::-1] ** 2, axis=1)[:, ::-1]  # of trait k, by the traits before j
    coordinates, below = np.diag(0.5 * np.log(np.diag(covariance))), np.tril_indices(len(factor), -1)
    coordinates[below] = np.arctanh(factor[below] / np.sqrt(unexplained[below]))
    return coordinates[np.tril_indices(len(factor))]


class Covariance:
    """This is the matrix at some coordinates, with its inverse and the log Jacobian of its entries."""

    def __init__(self, coordinates: Array) -> None:
        order = math.isqrt(2 * len(coordinates))
        position = np.zeros((order, order), int)
        position[np.tril_indices(order)] = np.arange(len(coordinates))
        log_sd, below = coordinates[np.diag(position)], np.tri(order, k=-1)
        partial = coordinates[position] * below
        # Each partial correlation r leaves sqrt(1 - r^2) of a trait's SD to the later columns.
        log_left = math.log(2) - jnp.logaddexp(partial, -partial)
        log_size = log_sd[:, None] + log_left @ below.T
        factor = (jnp.tanh(partial) + np.eye(order)) * jnp.exp(log_size)
        self.inverse_root = solve_triangular(factor, jnp.eye(order), lower=True)
        self.matrix, self.precision = factor @ factor.T, self.inverse_root.T @ self.inverse_root
        self.half_log_determinant = log_sd.sum() + log_left.sum()
        # Lewandowski, Kurowicka and Joe (2009) give the powers for the partial correlations.
        self.log_jacobian = (order + 1) * log_sd.sum() + (log_left * (order - np.arange(order))).sum()

    def log_prior(self, prior: MatrixPrior, back: np.ndarray) -> Array:
        """In these coordinates, less a constant. `back` puts the rows in the prior's order."""
        precision = self.precision[np.ix_(back, back)]
        return prior.log_kernel(jnp, precision, 2 * self.half_log_determinant) + self.log_jacobian
