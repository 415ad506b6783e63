"""Integrals over the traits of persons in latent classes, class by class.

One class's traits may be far narrower than another's, so that no one set of nodes suits both.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.integration import Integrand
from bugsgen.likelihood.panel import PROFILE
from bugsgen.likelihood.persons import Partition, Persons
from bugsgen.model.arrays import Array, Values


class InClass(Persons):
    """This is the joint density of each person's cells and traits, and of their being in one class."""

    def __init__(self, cohort: Cohort, partition: Partition, values: Values, number: int) -> None:
        self.number = number
        super().__init__(np, cohort, partition, values)

    def _population(self) -> tuple[Array, Array]:
        population = self.cohort.model.population
        means = self.cohort.means(self.own) + population.class_means(self.own)[self.number, :, None]
        return self.own[population.matrix][self.number], means

    def log_likelihood(self, traits: Array) -> Array:
        shares = self.own["class_share"]
        membership = np.eye(len(shares), dtype=traits.dtype)[self.number, :, None]
        by_side = {**self.partition.by_side(traits), PROFILE: membership}
        return np.log(shares[self.number]) + self._of_cells(by_side, traits)


class OverClasses:
    """This gives what an integrand does, from one for each class."""

    def __init__(self, parts: list[Integrand]) -> None:
        self.parts = parts

    def _by_class(self, z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        return np.array([part.log_marginal(z, log_weights) for part in self.parts])

    def log_marginal(self, z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        return logsumexp(self._by_class(z, log_weights), axis=0)

    def profile_chances(self, z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        return softmax(self._by_class(z, log_weights), axis=0)

    def moments(self, z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        pairs = zip(self.profile_chances(z, log_weights), self.parts, strict=True)
        return np.sum([chance * part.moments(z, log_weights) for chance, part in pairs], axis=0)
