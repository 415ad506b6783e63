"""One cohort's traits at a position.

Those of a conjugate side are integrated out, and redrawn for each kept draw. The others are non-centred on
their approximate conditional distribution, given the person's cells.
"""

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag

from bugsgen.engines.nuts.conditional import Personal, Shared, conditional
from bugsgen.engines.nuts.covariance import Covariance
from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.panel import Values
from bugsgen.model.model import Model
from bugsgen.model.priors import Array


class Ordering:
    """Traits that are integrated out come first, which is where a Cholesky factor can leave them out."""

    def __init__(self, model: Model) -> None:
        self.sides = sorted(model.sides, key=lambda side: not side.is_conjugate)
        self.order = np.concatenate([np.arange(len(model.traits))[model.span(side)] for side in self.sides])
        self.back = np.argsort(self.order)
        self.redrawn = len(self.sides[0].dimensions) * self.sides[0].is_conjugate


class Persons:
    def __init__(
        self, cohort: Cohort, ordering: Ordering, values: Values, covariance: Covariance, z: Array
    ) -> None:
        self.cohort = cohort
        self.ordering = ordering
        self.covariance = covariance
        self.first = ordering.redrawn
        self.own = cohort.own(values)
        self.evidence = [cohort.evidence(jnp, side, self.own) for side in ordering.sides]
        self.linear = jnp.concatenate([evidence.linear for evidence in self.evidence])
        self.means = cohort.means(self.own)[ordering.order] if cohort.model.shifts_persons else None
        if self.means is not None:
            self.pull = covariance.precision @ self.means
            self.linear += self.pull
        # The average person's information serves all here, as it only shapes the coordinates.
        information = block_diag(*(evidence.mean_precision for evidence in self.evidence))
        approximate = Shared(covariance.precision + information, self.linear)
        self.traits = approximate.draw(z)
        self.log_jacobian = approximate.log_scales[self.first :].sum()

    def integrated(self) -> Shared | Personal:
        """The exact distribution of the traits that are integrated out, given the others."""
        first, prior = self.first, self.covariance.precision
        precision = prior[:first, :first, None] + self.evidence[0].precision
        return conditional(precision, self.linear[:first] - prior[:first, first:] @ self.traits)

    def log_density(self) -> Array:
        first, traits, count = self.first, self.traits, self.traits.shape[1]
        total = self.log_jacobian - count * self.covariance.half_log_determinant
        total -= 0.5 * (traits * (self.covariance.precision[first:, first:] @ traits)).sum()
        if self.means is not None:
            total += (self.pull[first:] * traits).sum()
            total -= 0.5 * count * (self.pull * self.means).sum(axis=0).mean()
        if first:
            total += self.evidence[0].constant + self.integrated().log_integral()
        for side in self.ordering.sides[bool(first) :]:
            # Single precision doubles the speed of exp and log; the sum over persons is double again.
            own = traits[self.cohort.model.span(side)].astype(np.float32)
            total += self.cohort.log_likelihood(jnp, side, self.own, own).astype(float).sum()
        return total

    def draw(self, noise: Array) -> Array:
        """Every trait, in the model's order; standard normal `noise` redraws what was integrated out."""
        if not self.first:
            return self.traits
        return jnp.concatenate([self.integrated().draw(noise), self.traits])[self.ordering.back]
