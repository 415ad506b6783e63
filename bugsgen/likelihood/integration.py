"""Integrals over each person's remaining traits t, and draws of them.

Write a person's density as g(t) r(t). Here g has a stand-in in place of the cells that are not normal, so it
is a normal density times a known constant, and r is the ratio of those cells' likelihood to the stand-in. The
integral is that constant times the mean of r under the normal. As r is nearly flat, a few nodes give its
mean; and as the normal follows the population and the exact side, one stand-in serves every draw of the rest.
"""

import math

import numpy as np
from scipy.special import softmax

from bugsgen.likelihood.normals import normals
from bugsgen.likelihood.panel import Evidence
from bugsgen.likelihood.persons import Persons
from bugsgen.model.arrays import Array

_FREEDOM = 8  # of Student's t, whose tails are heavier than any posterior's


class Integrand:
    """An integrand is each person's density in standard coordinates z, of shape (node, trait, person)."""

    def __init__(self, persons: Persons, stand_in: Evidence) -> None:
        self.persons, self.stand_in, quadratic = persons, stand_in, persons.quadratic
        self.size, self.log_constant = persons.partition.remaining, quadratic.constant
        if self.size:
            self.normal = normals(persons.xp, quadratic.curvature + stand_in.precision)
            self.linear = quadratic.linear + stand_in.linear
            volume = self.normal.log_integral(self.linear) + 0.5 * self.size * math.log(2 * math.pi)
            self.log_constant = self.log_constant + volume

    def traits(self, z: Array) -> Array:
        return self.normal.draw(self.linear, z) if self.size else z

    def log_ratio(self, traits: Array) -> Array:
        """That of r, as (node, person)."""
        bend = sum(column * traits[:, [k]] for k, column in enumerate(self.stand_in.precision))
        standing_in = (traits * (self.stand_in.linear - bend / 2)).sum(axis=1)
        # Single precision doubles the speed of exp and log.
        return self.persons.log_likelihood(traits.astype(np.float32)) - standing_in

    def log_marginal(self, z: Array, log_weights: Array) -> Array:
        """Each person's log-likelihood with all traits integrated out, by a rule's nodes."""
        xp, terms = self.persons.xp, self.log_ratio(self.traits(z)) + log_weights
        largest = terms.max(axis=0)
        return self.log_constant + largest + xp.log(xp.exp(terms - largest).sum(axis=0))

    def _shares(self, traits: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Each node's part in each person's posterior, as (node, 1, person)."""
        return softmax(self.log_ratio(traits) + log_weights, axis=0)[:, None]

    def profile_chances(self, z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """As (profile, person)."""
        traits = self.traits(z)
        return (self._shares(traits, log_weights) * self.persons.profile_chances(traits)).sum(axis=0)

    def moments(self, z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """The first four moments about zero of each entry of the person vector, as (4, entry, person)."""
        persons, shares = self.persons, self._shares(traits := self.traits(z), log_weights)
        traits = np.broadcast_to(traits, (*traits.shape[:2], shares.shape[-1]))
        # Given the remaining traits the rest is normal, and linear in its noise.
        redrawn, zeros = persons.partition.redrawn, np.zeros((1, *traits.shape[1:]))
        noise = np.eye(redrawn + 1, redrawn, -1)[..., None] * np.ones(traits.shape[-1])
        moved = persons.completed(zeros.repeat(redrawn + 1, axis=0), noise)
        variance = ((moved[1:] - moved[0]) ** 2).sum(axis=0)
        means, term = persons.completed(traits, noise[:1]), shares
        first, second, third, fourth = ((term := term * means).sum(axis=0) for _ in range(4))
        fourth += variance * (6 * second + 3 * variance)
        return np.array([first, second + variance, third + 3 * variance * first, fourth])

    def walk(self, z: np.ndarray, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Metropolis steps from `z`, of shape (trait, person), with independent proposals.

        Returns where they end, and the persons that are drawn there. Most steps are accepted.
        """
        freedom, count = _FREEDOM + self.size, z.shape[1]
        scales = np.sqrt(freedom / rng.chisquare(freedom, (steps, 1, count)))
        tried = np.concatenate([z[None], scales * rng.standard_normal((steps, *z.shape))])
        traits, squares = self.traits(tried), (tried**2).sum(axis=1)
        log_proposal = -0.5 * (freedom + self.size) * np.log1p(squares / freedom)
        merits = np.nan_to_num(self.log_ratio(traits) - squares / 2 - log_proposal, nan=-np.inf)
        at, everyone = np.zeros(count, int), np.arange(count)
        for step, allowance in enumerate(rng.standard_exponential((steps, count)), 1):
            at[merits[step] + allowance > merits[at, everyone]] = step
        noise = rng.standard_normal((self.persons.partition.noise, count))
        return tried[at, :, everyone].T, self.persons.drawn(traits[at, :, everyone].T, noise)
