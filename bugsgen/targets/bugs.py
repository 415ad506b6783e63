"""The literal form: BUGS code that follows the paper line by line."""

from collections.abc import Mapping
from dataclasses import astuple
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bugsgen.likelihood.starts import Start
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.priors import Beta, Dirichlet, Gamma, HalfT, HuangWand, Normal, PowerPrior, spell
from bugsgen.model.variable import Variable
from bugsgen.rendering import number
from bugsgen.targets.bugs_cells import BugsCells
from bugsgen.targets.bugs_guessing import (
    ZEROS_OFFSET,
    given_indicators,
    indicator_inits,
)
from bugsgen.targets.bugs_persons import BugsPersons
from bugsgen.targets.bugs_profiles import profile_inits, profile_lines
from bugsgen.targets.parts import Part
from bugsgen.targets.printer import Distribution


def jags_generator(seed: int) -> dict[str, np.ndarray]:
    """The initial values that seed a chain in JAGS."""
    return {".RNG.name": np.array("base::Mersenne-Twister"), ".RNG.seed": np.array(seed)}


def precision(covariance: np.ndarray) -> np.ndarray:
    inverse = np.linalg.inv(covariance)
    return (inverse + inverse.mT) / 2  # the engines test for exact symmetry


class Literal(BugsCells):
    """This prints the literal form for JAGS. The other BUGS dialects differ from it in a few spellings."""

    template = "literal.bugs.j2"
    brackets: ClassVar[tuple[str, str]] = ("model {", "}")
    error_power = -2
    dirichlet: ClassVar[str] = "ddirch"

    @cached_property
    def persons(self) -> BugsPersons:
        return BugsPersons(self.population, self.use, self.size)

    def context(self) -> dict[str, Any]:
        return super().context() | {
            "brackets": self.brackets,
            "chained": [],
            "persons": self.persons,
            "dirichlet": self.dirichlet,
            "profile_lines": profile_lines(self.model.profiles, self.use) if self.model.profiles else [],
        }

    def on_power(self, prior: PowerPrior) -> tuple[float, Distribution]:
        """If x is half-t, x^-2 is gamma with a gamma rate (Wand et al. 2011). Both are conjugate."""
        power, distribution = prior.sampled()
        return -2 * power if isinstance(distribution, HalfT) else power, distribution

    def variable_context(self, name: str, variable: Variable) -> dict[str, Any]:
        prior = self.sampled(name)[2]
        shape = number(prior.df / 2) if isinstance(prior, HalfT) else None
        return super().variable_context(name, variable) | {"gamma_shape": shape}

    def distribution(self, prior: Distribution) -> str:
        if isinstance(prior, HalfT):  # that of the rate
            return self.distribution(Gamma(0.5, float(spell(1 / (prior.df * prior.scale**2)))))
        if isinstance(prior, Dirichlet):  # the template makes a vector of it
            return number(prior.concentration)
        if isinstance(prior, Gamma | Beta):
            return f"d{type(prior).__name__.lower()}({', '.join(map(number, astuple(prior)[:2]))})"
        name = "dnorm" if isinstance(prior, Normal) else "dlnorm"
        return f"{name}({number(prior.mean)}, {number(float(spell(1 / prior.variance)))})"

    @property
    def _by_zeros(self) -> list[Part]:
        return [part for part in self.parts if part.is_mixed and part.in_seconds and not part.censored]

    @property
    def observed(self) -> list[str]:
        by_zeros = [part.name for part in self._by_zeros]
        return [f"{name}_zero" if name in by_zeros else name for name in super().observed]

    def offered(self) -> dict[str, Any]:
        zeros = {f"{part.name}_zero": np.zeros(len(part.cells(self.design)), int) for part in self._by_zeros}
        return super().offered() | zeros

    def extra_deviance(self, draw: Mapping[str, np.ndarray]) -> float:
        if not self.model.side(ENGAGEMENT):
            return super().extra_deviance(draw)
        offsets = ZEROS_OFFSET * sum(len(part.cells(self.design)) for part in self._by_zeros)
        return 2 * offsets + given_indicators(self.design, draw)[0]

    def deviance_error(self, draw: Mapping[str, np.ndarray]) -> float:
        return given_indicators(self.design, draw)[1] if self.model.side(ENGAGEMENT) else 0

    def inits(self, start: Start) -> dict[str, np.ndarray]:
        population = self.population
        values = self.population_inits(start)
        values |= {population.level: start.person[:, population.factors]} if population.labels else {}
        for name, at in population.holders.items():
            if not (is_factor := np.isin(at, population.factors)).all():
                values[name] = np.ma.masked_array(
                    own := start.person[:, at], np.broadcast_to(is_factor, own.shape)
                )
        if self.model.hierarchy:
            values |= {"item": start.item} | self.covariance_inits("item", start.item_covariance)
        return self.independent_inits(start) | values

    def population_inits(self, start: Start) -> dict[str, np.ndarray]:
        if not self.population.labels:
            return {}
        return self.covariance_inits(self.population.level, self.by_group(self.factor_covariance(start)))

    def covariance_inits(self, level: str, covariance: np.ndarray) -> dict[str, np.ndarray]:
        prior, inverse = self.model.priors[f"Sigma_{level}"], precision(covariance)
        mixing = {f"g_{level}": prior.expected_g(inverse)} if isinstance(prior, HuangWand) else {}
        return {f"Omega_{level}": inverse} | mixing

    def independent_inits(self, start: Start) -> dict[str, np.ndarray]:
        values = super().independent_inits(start)
        for name in self.independent:
            node, _, prior = self.sampled(name)
            if isinstance(prior, HalfT) and node in values:
                values[f"{node}_rate"] = np.asarray(prior.df / (2 * values[node]))
        if profiles := self.model.profiles:
            values |= profile_inits(profiles, start.values[profiles.name])
        return values | (
            {ENGAGEMENT.outcome: indicator_inits(self.design)} if self.model.side(ENGAGEMENT) else {}
        )
