"""Every person's multivariate normal at once, from its precision matrix, on NumPy or JAX.

Each is proportional to exp(linear'x - x'precision x / 2). With precision = R R' and R lower triangular:

- inverse(R) linear is the whitened linear term, w;
- the integral is exp(w'w / 2) / det(R), times a power of 2 pi that is left out;
- a draw is inverse(R') (w + z), for standard normal z.

Vectors have the shape (..., entry, person).
"""

import math
from importlib import import_module
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array

_MOST_WRITTEN_OUT = 8  # entries of a vector: compiling takes 3 s for 6, 14 s for 10, and 2 minutes for 20


class Shared:
    """These are normals that have one precision matrix for all persons."""

    def __init__(self, xp: ModuleType, precision: Array) -> None:
        linalg = import_module("scipy.linalg" if xp is np else "jax.scipy.linalg")
        root = xp.linalg.cholesky(precision)
        self.inverse_root = linalg.solve_triangular(root, xp.eye(len(root)), lower=True)
        self.log_scales = -xp.log(xp.diag(root))  # their sum is -log det(R)

    def whitened(self, linear: Array) -> Array:
        return self.inverse_root @ linear

    def log_integral(self, linear: Array) -> Array:
        return 0.5 * (self.whitened(linear) ** 2).sum(axis=-2) + self.log_scales.sum()

    def draw(self, linear: Array, z: Array) -> Array:
        """The last entries, one for each row of `z`. As R is triangular, they need no other rows."""
        first = len(self.inverse_root) - z.shape[-2]
        spread = self.inverse_root[first:, first:].T
        return (spread @ self.inverse_root[first:]) @ linear + spread @ z


class Personal:
    """These are normals that have a precision matrix for each person, as (entry, entry, person).

    LAPACK would be called once a person; this works out one entry of R for all of them at a time.
    """

    def __init__(self, xp: ModuleType, precision: Array) -> None:
        self.xp, order = xp, len(precision)
        entries = xp.unstack(precision.reshape(order * order, -1))
        root: dict[tuple[int, int], Array] = {}  # below the diagonal
        self.root = root
        self.scales: list[Array] = []  # the reciprocals of the diagonal
        for k in range(order):
            pivot, *below = (
                entries[row * order + k] - sum(root[row, j] * root[k, j] for j in range(k))
                for row in range(k, order)
            )
            self.scales.append(scale := pivot**-0.5 if xp is np else import_module("jax.lax").rsqrt(pivot))
            root |= {(row, k): entry * scale for row, entry in enumerate(below, k + 1)}

    @property
    def log_scale(self) -> Array:
        """Each person's -log det(R), which is the log Jacobian of `draw`."""
        return self.xp.log(math.prod(self.scales))

    def _whitened_rows(self, linear: Array) -> list[Array]:
        rows: list[Array] = []
        for k, term in enumerate(self.xp.unstack(linear, axis=-2)):
            rows.append((term - sum(self.root[k, j] * rows[j] for j in range(k))) * self.scales[k])
        return rows

    def whitened(self, linear: Array) -> Array:
        return self.xp.stack(self._whitened_rows(linear), axis=-2)

    def log_integral(self, linear: Array) -> Array:
        return 0.5 * sum(row**2 for row in self._whitened_rows(linear)) + self.log_scale

    def draw(self, linear: Array, z: Array) -> Array:
        whitened, rows = self._whitened_rows(linear), dict[int, Array]()
        for k in reversed(range(len(whitened))):
            later = sum(self.root[row, k] * value for row, value in rows.items())
            rows[k] = (whitened[k] + z[..., k, :] - later) * self.scales[k]
        return self.xp.stack([rows[k] for k in sorted(rows)], axis=-2)


class Stacked:
    """These are the same by LAPACK, for matrices too large to write out entry by entry."""

    def __init__(self, xp: ModuleType, precision: Array) -> None:
        self.xp, self.root = xp, xp.linalg.cholesky(xp.moveaxis(precision, -1, 0))

    def _solved(self, vectors: Array, *, transposed: bool) -> Array:
        xp, (persons, order, _) = self.xp, self.root.shape
        shape = (*vectors.shape[:-1], persons)
        columns = xp.broadcast_to(vectors, shape).reshape(-1, order, persons).T
        if xp is np:  # SciPy would loop over the persons in Python
            found = np.linalg.solve(self.root.mT if transposed else self.root, columns)
        else:
            linalg = import_module("jax.scipy.linalg")
            found = linalg.solve_triangular(self.root, columns, trans=int(transposed), lower=True)
        return found.T.reshape(shape)

    def whitened(self, linear: Array) -> Array:
        return self._solved(linear, transposed=False)

    def log_integral(self, linear: Array) -> Array:
        log_determinant = self.xp.log(self.xp.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1)
        return 0.5 * (self.whitened(linear) ** 2).sum(axis=-2) - log_determinant

    def draw(self, linear: Array, z: Array) -> Array:
        return self._solved(self.whitened(linear) + z, transposed=True)


type Normals = Shared | Personal | Stacked


def normals(xp: ModuleType, precision: Array) -> Normals:
    """A precision whose last axis has length one is shared."""
    if precision.shape[-1] == 1:
        return Shared(xp, precision[..., 0])
    return Personal(xp, precision) if len(precision) <= _MOST_WRITTEN_OUT else Stacked(xp, precision)
