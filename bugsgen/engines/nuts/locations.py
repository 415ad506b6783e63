"""Item locations as standardised departures from what the item means imply."""

import jax.numpy as jnp
import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.panel import Values
from bugsgen.model.model import Side
from bugsgen.model.priors import Array


class LocationMap:
    """Its shift depends on other variables alone, so its Jacobian is constant."""

    def __init__(self, design: Design, side: Side, guess: Values, covariance: np.ndarray) -> None:
        """`guess` and `covariance`, of this side's traits, are rough estimates."""
        self.role, self.panels = side.role, design.everyone.panels[side.role]
        self.order = np.argsort(np.concatenate([panel.items for panel in self.panels]))
        # The data say nothing of the hierarchy's value for an item whose own is fixed or unused.
        self.informed = design.layout.item_variables[side.role.location.name].free
        self.resting = float(guess[side.role.mean_name])
        information = [
            panel.observed.count * panel.approximation(np, guess, covariance)[1] for panel in self.panels
        ]
        # A location errs by its own noise, and with the mean trait of the sample, which its dimension shares.
        self.noise = (self._joined(np, information) * self.informed + 1) ** -0.5
        loadings = self._joined(np, [panel.loadings(guess) for panel in self.panels]) * self.informed[:, None]
        shared = loadings @ np.linalg.cholesky(covariance / len(design.group)) / self.noise[:, None]
        self.directions, sizes, _ = np.linalg.svd(shared, full_matrices=False)
        self.stretch = np.sqrt(1 + sizes**2) - 1

    def _joined(self, xp: Array, parts: list[Array]) -> Array:
        return parts[0] if len(parts) == 1 else xp.concatenate(parts)[self.order]

    def __call__(self, errors: Array, values: Values, covariance: Array, mean: Array) -> Array:
        """`covariance` and `mean` are those of this side's traits over the whole sample."""
        centres = [
            panel.approximation(jnp, values, covariance)[0]
            - self.role.direction * panel.loadings(values) @ mean
            for panel in self.panels
        ]
        centre = self._joined(jnp, centres)
        centre = centre if self.informed.all() else jnp.where(self.informed, centre, self.resting)
        return centre + self.noise * (errors + self.directions @ (self.stretch * (errors @ self.directions)))
