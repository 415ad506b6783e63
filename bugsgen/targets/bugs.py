"""The literal form: BUGS code that follows the paper line by line."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bugsgen.model.expressions import Item, write
from bugsgen.model.heads import Bernoulli, Gaussian
from bugsgen.model.model import Side
from bugsgen.model.priors import Gamma, LogNormal, Normal, spell
from bugsgen.targets.program import Program, Values
from bugsgen.targets.rendering import number, render
from bugsgen.targets.starts import Start

# Each line takes the outcome's name and the head's predictors. OpenBUGS needs its arguments named.
_LIKELIHOODS = {
    Bernoulli: ("logit(P_{y}[c]) <- {0}", "{y}[c] ~ dbern(P_{y}[c])"),
    Gaussian: ("mean_{y}[c] <- {0}", "{y}[c] ~ dnorm(mean_{y}[c], {1})"),
}


def distribution(prior: Normal | LogNormal | Gamma) -> str:
    if isinstance(prior, Gamma):
        return f"dgamma({number(prior.shape)}, {number(prior.rate)})"
    name = "dnorm" if isinstance(prior, Normal) else "dlnorm"
    return f"{name}({number(prior.mean)}, {number(float(spell(1 / prior.variance)))})"


def power_node(name: str, power: float) -> str:
    """The node that holds a power of a parameter: omega2 for omega^2, omega_inv2 for omega^-2."""
    return name if power == 1 else f"{name}{'_inv' if power < 0 else ''}{abs(power):g}"


def precision(covariance: np.ndarray) -> np.ndarray:
    inverse = np.linalg.inv(covariance)
    return (inverse + inverse.T) / 2  # the engines test for exact symmetry


@dataclass(frozen=True)
class Literal(Program):
    template: ClassVar[str] = "literal.bugs.j2"
    jags_modules: ClassVar[tuple[str, ...]] = ()

    def code(self) -> str:
        return render(self.template, **self.context())

    def context(self) -> dict[str, Any]:
        stated = self.model.priors
        return {
            "model": self.model,
            "sides": [self.side_context(side) for side in self.model.sides],
            "means": [
                {"name": name, "stated": stated[name], "distribution": distribution(prior)}
                for name, prior in self.model.mean_priors.items()
            ],
            "positives": [
                {"stated": stated[name], "lines": self._positive(name)} for name in self.model.positive_priors
            ],
        }

    def side_context(self, side: Side) -> dict[str, Any]:
        outcome = side.role.outcome
        person, item = f"{outcome}_person[c]", f"{outcome}_item[c]"

        def parameter(leaf: Item) -> str:
            return f"{power_node(leaf.name, leaf.power)}[{item}]"

        head, trait = side.family.head, self.trait(side, person, item)
        predictors = [write(predictor, parameter, trait) for predictor in head.predictors]
        return {
            "equation": side.equation,
            "outcome": outcome,
            "trait": side.role.trait,
            "size": len(side.dimensions),
            "offset": self.model.span(side).start,
            "likelihood": [line.format(*predictors, y=outcome) for line in _LIKELIHOODS[type(head)]],
        }

    def trait(self, side: Side, person: str, item: str) -> str:
        """The Q-weighted trait of a cell."""
        name, size = side.role.trait, len(side.dimensions)
        if size == 1:
            return f"{name}[{person}, 1]"
        return f"inprod(q_{name}[{item}, 1:{size}], {name}[{person}, 1:{size}])"

    def _positive(self, name: str) -> list[str]:
        """The prior on one power of a parameter, and from it the powers that are used or reported."""
        power, prior = self.model.positive_priors[name].sampled()
        sampled = f"{power_node(name, power)}[i]"
        leaves = [leaf for side in self.model.sides for leaf in side.family.head.predictors]
        needed = {1.0} | {leaf.power for leaf in leaves if isinstance(leaf, Item) and leaf.name == name}
        return [
            f"{sampled} ~ {distribution(prior)}",
            *(
                f"{power_node(name, other)}[i] <- pow({sampled}, {number(other / power)})"
                for other in sorted(needed - {power})
            ),
        ]

    def inits(self, start: Start) -> Values:
        person = {"person": start.person, "Omega_person": precision(start.person_covariance)}
        return person | {"item": start.item} | self.item_prior_inits(start)

    def item_prior_inits(self, start: Start) -> Values:
        values = dict(zip(self.model.mean_priors, map(np.array, start.item.mean(axis=0)), strict=True))
        for name, prior in self.model.positive_priors.items():
            power, _ = prior.sampled()
            values[power_node(name, power)] = start.positives[name] ** power
        return values | {"Omega_item": precision(start.item_covariance)}
