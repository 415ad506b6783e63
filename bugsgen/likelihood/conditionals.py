"""The persons' traits given their cells and the other parameters: their moments, and draws."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtri

from bugsgen.likelihood.classes import InClass, OverClasses
from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.integration import Integrand
from bugsgen.likelihood.lattice import Nodes, OnLattice, fine_lattice
from bugsgen.likelihood.persons import Partition, Persons
from bugsgen.likelihood.rules import Rule, first_level, turn
from bugsgen.likelihood.stand_ins import fitted_stand_in, rough_moments
from bugsgen.model.arrays import Values

STATISTICS = ("mean", "sd", "q2.5", "q97.5")
_FIRST_STEPS, _STEPS = 12, 3  # of Metropolis, before the first draw and between draws
_MOST_SKEW, _MOST_EXCESS = 1.5, 3  # beyond which Cornish and Fisher's expansion turns back


class Conditionals:
    """These are a cohort's posteriors under any draw of the parameters that is near their means."""

    def __init__(self, cohort: Cohort, means: Values, rng: np.random.Generator) -> None:
        self.cohort, self.rng, self.partition = cohort, rng, Partition(cohort.model)
        self.size, self.count = self.partition.remaining, len(cohort.persons)
        self._at_means = self._persons(means)
        self._stand_in = fitted_stand_in(self._at_means)
        classes = range(cohort.model.population.count if cohort.model.classes else 0)
        self._by_class = [fitted_stand_in(InClass(cohort, self.partition, means, each)) for each in classes]
        self._z: np.ndarray | None = None  # where the walk stands

    def _persons(self, draw: Values) -> Persons:
        return Persons(np, self.cohort, self.partition, draw)

    def under(self, draw: Values) -> Integrand | OverClasses:
        parts = [
            Integrand(InClass(self.cohort, self.partition, draw, number), stand_in)
            for number, stand_in in enumerate(self._by_class)
        ]
        return OverClasses(parts) if parts else Integrand(self._persons(draw), self._stand_in)

    def draw(self, values: Values) -> np.ndarray:
        """The person vectors and any profiles, as (entry, person). Successive ones are near independent."""
        steps = _FIRST_STEPS if self._z is None else _STEPS
        z = self.rng.standard_normal((self.size, self.count)) if self._z is None else self._z
        self._z, vectors = Integrand(self._persons(values), self._stand_in).walk(z, steps, self.rng)
        return vectors.astype(np.float32)

    def averaged(
        self, integral: Literal["moments", "profile_chances"], draws: Sequence[Values]
    ) -> np.ndarray:
        """The mean over draws of what an integrand's method of that name gives."""
        found = (getattr(integrand, integral)(*nodes) for integrand, nodes in self._with_nodes(draws))
        return sum(found, np.zeros(1)) / len(draws)

    def _with_nodes(self, draws: Sequence[Values]) -> Iterator[tuple[Integrand | OverClasses, Nodes]]:
        design = self.cohort.design
        if self.size == 1 and (nodes := fine_lattice(design, *rough_moments(self._at_means, self._stand_in))):
            return ((OnLattice(self._persons(draw)), nodes) for draw in draws)
        # The errors of a coarse rule average out over many draws.
        level = first_level(self.size) + (2 if len(draws) < 16 else 0)
        rule = Rule(self.size, level, self.count, self.rng)
        return (
            (self.under(draw), (rule.nodes(turn(self.rng, self.size), self.count), rule.log_weights))
            for draw in draws
        )

    def statistics(self, draws: Sequence[Values]) -> np.ndarray:
        """As (statistic, entry, person), over these draws. The interval follows from four moments."""
        mean, second, third, fourth = self.averaged("moments", draws)
        sd = np.sqrt(second - mean**2)
        skew = (third - mean * (3 * second - 2 * mean**2)) / sd**3
        excess = (fourth - mean * (4 * third - mean * (6 * second - 3 * mean**2))) / sd**4 - 3
        skew, excess = skew.clip(-_MOST_SKEW, _MOST_SKEW), excess.clip(-_MOST_EXCESS, _MOST_EXCESS)
        z = ndtri([0.025, 0.975])[:, None, None]
        ends = z + skew * (z**2 - 1) / 6 + excess * (z**3 - 3 * z) / 24 - skew**2 * (2 * z**3 - 5 * z) / 36
        return np.array([mean, sd, *(mean + sd * ends)])
