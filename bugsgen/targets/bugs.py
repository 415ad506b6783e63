"""The literal form: BUGS code that follows the paper line by line, for JAGS, OpenBUGS and NIMBLE."""

from typing import Any, ClassVar

import numpy as np

from bugsgen.model.heads import Bernoulli, Gaussian
from bugsgen.model.model import Side
from bugsgen.model.priors import Gamma, LogNormal, Normal, spell
from bugsgen.targets.printer import Printer, Values
from bugsgen.targets.rendering import number
from bugsgen.targets.starts import Start

# Each line takes the outcome's name and the head's predictors. OpenBUGS needs its arguments named.
_LIKELIHOODS = {
    Bernoulli: ("logit(P_{y}[c]) <- {0}", "{y}[c] ~ dbern(P_{y}[c])"),
    Gaussian: ("mean_{y}[c] <- {0}", "{y}[c] ~ dnorm(mean_{y}[c], {1})"),
}


def precision(covariance: np.ndarray) -> np.ndarray:
    inverse = np.linalg.inv(covariance)
    return (inverse + inverse.T) / 2  # the engines test for exact symmetry


class Literal(Printer):
    template = "literal.bugs.j2"
    cell = "[c]"
    brackets: ClassVar[tuple[str, str]] = ("model {", "}")
    jags_modules: ClassVar[tuple[str, ...]] = ()

    def context(self) -> dict[str, Any]:
        return super().context() | {"brackets": self.brackets}

    def distribution(self, prior: Normal | LogNormal | Gamma) -> str:
        if isinstance(prior, Gamma):
            return f"dgamma({number(prior.shape)}, {number(prior.rate)})"
        name = "dnorm" if isinstance(prior, Normal) else "dlnorm"
        return f"{name}({number(prior.mean)}, {number(float(spell(1 / prior.variance)))})"

    def trait(self, side: Side, person: str, item: str) -> str:
        name, size = side.role.trait, len(side.dimensions)
        if size == 1:
            return f"{name}[{person}, 1]"
        return f"inprod(q_{name}[{item}, 1:{size}], {name}[{person}, 1:{size}])"

    def likelihood(self, side: Side, predictors: list[str]) -> dict[str, Any]:
        lines = _LIKELIHOODS[type(side.family.head)]
        return {"likelihood": [line.format(*predictors, y=side.role.outcome) for line in lines]}

    def inits(self, start: Start) -> Values:
        return self.prior_inits(start) | {
            "person": start.person,
            "item": start.item,
            "Omega_person": precision(start.person_covariance),
            "Omega_item": precision(start.item_covariance),
        }


class Nimble(Literal):
    brackets = ("code <- nimbleCode({", "})")
