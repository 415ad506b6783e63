"""What one side's cells say about the persons."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.engines.nuts.grid import Grid
from bugsgen.model.expressions import Array
from bugsgen.model.heads import Gaussian
from bugsgen.model.model import Side


@dataclass(frozen=True)
class Evidence:
    """A side's log-likelihood as constant + linear'trait - trait'precision trait / 2, for each person."""

    precision: Array
    mean_precision: Array  # over persons
    linear: Array
    constant: Array


class Measurement:
    """A side as Gaussian evidence: exact for a Gaussian head, and for any other an approximation.

    The approximation only shapes the coordinates; the density takes `log_likelihood` itself.
    """

    def __init__(
        self, side: Side, data: Data, covariance: np.ndarray, items: Mapping[str, np.ndarray]
    ) -> None:
        """`covariance`, of this side's traits, and `items` are rough estimates."""
        cells, persons = data.cells[side.role.name], len(data.persons)
        self.family, self.head, self.persons = side.family, side.family.head, persons
        self.exact = isinstance(self.head, Gaussian)
        self.grid = Grid(cells, persons, len(data.items))
        self.loadings = side.loadings(data.items)
        self.count = np.bincount(cells.item, minlength=len(data.items))
        totals = np.bincount(cells.item, cells.value, len(data.items))
        self.mean = np.where(self.count > 0, totals / np.maximum(self.count, 1), cells.value.mean())
        departure = cells.value - self.mean[cells.item]
        self.squares = np.bincount(cells.item, departure**2, len(data.items))
        self.departure, self.outcome = self.grid.fill(departure), self.grid.fill(cells.value)
        # A location errs by its own noise, and with the mean trait of the sample, which its dimension shares.
        weight = np.asarray(self._approximation(np, covariance, items)[1])
        self.noise = (self.count * weight + 1) ** -0.5
        shared = self.loadings @ np.linalg.cholesky(covariance / persons) / self.noise[:, None]
        self.directions, sizes, _ = np.linalg.svd(shared, full_matrices=False)
        self.stretch = np.sqrt(1 + sizes**2) - 1

    def _approximation(self, xp: Array, covariance: Array, items: Mapping[str, Array]) -> tuple[Array, ...]:
        variance = ((self.loadings @ covariance) * self.loadings).sum(axis=1)
        _, *others = self.family.arguments(lambda name: items.get(name, 0.0), 0.0)
        return self.head.approximate(xp, self.mean, self.count, variance, *others)

    def evidence(
        self, errors: Array, covariance: Array, items: Mapping[str, Array]
    ) -> tuple[Array, Evidence]:
        """The item locations that standardised `errors` stand for, and the evidence under them."""
        centre, weight, gain = self._approximation(jnp, covariance, items)
        shift = self.noise * (errors + self.directions @ (self.stretch * (errors @ self.directions)))
        size, grid = self.loadings.shape[1], self.grid
        products = (self.loadings[:, :, None] * self.loadings[:, None]).reshape(len(self.loadings), -1)
        signed = self.family.direction * self.loadings
        evidence = Evidence(
            precision=grid.total(products, weight, grid.observed).reshape(size, size, -1),
            mean_precision=((weight * self.count / self.persons) @ products).reshape(size, size),
            linear=grid.total(signed, gain, self.departure)
            - grid.total(signed, weight * shift, grid.observed),
            constant=self._at_zero_trait(shift, weight) if self.exact else 0.0,
        )
        return centre + shift, evidence

    def _at_zero_trait(self, shift: Array, precision: Array) -> Array:
        # A normal density depends on an item's cells through their mean square alone.
        distance = shift**2 + self.squares / np.maximum(self.count, 1)
        peak = self.head.log_density(jnp, 0.0, 0.0, precision)
        return (self.count * (peak - 0.5 * precision * distance)).sum()

    def log_likelihood(self, traits: Array, items: Mapping[str, Array]) -> Array:
        # Single precision doubles the speed of exp and log; the sum over persons is double again.
        single, grid = np.float32, self.grid
        trait = grid.load(self.loadings.astype(single), traits.astype(single))
        arguments = self.family.arguments(lambda name: grid.spread(items[name].astype(single)), trait)
        cells = self.head.log_density(jnp, self.outcome.astype(single), *arguments) * grid.observed.astype(
            single
        )
        return cells.sum(axis=0).astype(float).sum()
