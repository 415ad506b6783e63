"""Item locations, non-centred on their approximate distribution given the cells and the hierarchy."""

import jax.numpy as jnp
import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.normals import Personal
from bugsgen.model.arrays import Array, Values
from bugsgen.model.side import Side


class LocationEvidence:
    """This is what the cells say about one side's locations, as a normal measurement of each."""

    def __init__(self, design: Design, side: Side, guess: Values, covariance: np.ndarray) -> None:
        """`guess` and `covariance`, of this side's traits, are rough estimates."""
        self.role, self.panels = side.role, design.everyone.panels[side.role]
        self.items = np.concatenate([panel.rows.items for panel in self.panels])
        by_row = np.concatenate(
            [panel.observed.count * panel.approximation(np, guess, covariance)[1] for panel in self.panels]
        )
        self.shares = (by_row + 1e-9) / np.bincount(self.items, by_row + 1e-9)[self.items]
        # The data say nothing of the hierarchy's value for an item whose own is fixed or unused.
        informed = design.layout.item_variables[side.role.location.name].free
        self.information = np.bincount(self.items, by_row) * informed
        # A location errs by its own noise, and with the mean trait of the sample, which its dimension shares.
        loadings = self._by_item(np, [panel.rows.loadings(guess) for panel in self.panels])
        shared = loadings @ np.linalg.cholesky(covariance / len(design.group))
        self.directions, sizes, _ = np.linalg.svd(shared * self.information[:, None] ** 0.5, False)
        self.stretch = np.sqrt(1 + sizes**2) - 1

    def _by_item(self, xp: Array, by_row: list[Array]) -> Array:
        """Each item's value, from the panels' rows. Those of several occasions count by their information."""
        joined, count = xp.concatenate(by_row), len(self.information)
        if len(self.items) == count:
            return joined if len(by_row) == 1 else joined[np.argsort(self.items)]
        return (np.equal.outer(np.arange(count), self.items) * self.shares) @ joined

    def centre(self, values: Values, covariance: Array, mean: Array) -> Array:
        """The locations that the item means imply, given the moments of this side's traits in the sample."""
        centres = [
            panel.approximation(jnp, values, covariance)[0]
            - self.role.direction * panel.rows.loadings(values) @ mean
            - panel.mean_offset(jnp, values)
            for panel in self.panels
        ]
        return self._by_item(jnp, centres)

    def with_shared_error(self, errors: Array) -> Array:
        return errors + self.directions @ (self.stretch * (errors @ self.directions))


class DependenceEvidence:
    """This is the same for the items' dependence on time, from a start's rough estimates."""

    def __init__(self, estimates: np.ndarray, informed: np.ndarray) -> None:
        self.estimate, self.information = estimates[0], estimates[1] * informed

    def centre(self, values: Values, covariance: Array, mean: Array) -> Array:
        return self.estimate

    def with_shared_error(self, errors: Array) -> Array:
        return errors


def locations(
    evidence: list[LocationEvidence | DependenceEvidence],
    centres: Array,
    expected: Array,
    precision: Array,
    errors: list[Array],
) -> tuple[Array, Array]:
    """The locations as (side, item) for standard normal `errors`, and the log Jacobian less a constant.

    The hierarchy gives `expected` and `precision`. Well measured locations follow their `centres` and poorly
    measured ones the hierarchy, so that there is no funnel as its variance falls.
    """
    information = np.array([each.information for each in evidence])
    conditional = Personal(jnp, precision[..., None] + np.eye(len(evidence))[..., None] * information)
    z = jnp.stack([each.with_shared_error(own) for each, own in zip(evidence, errors, strict=True)])
    return expected + conditional.draw(information * (centres - expected), z), conditional.log_scale.sum()
