"""The literal form: BUGS code that follows the paper line by line, for JAGS, OpenBUGS and NIMBLE."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from bugsgen.likelihood.starts import Start
from bugsgen.model.expressions import Trait
from bugsgen.model.priors import Beta, Gamma, Normal, spell
from bugsgen.model.response_heads import (
    Asymptotes,
    Bernoulli,
    Binomial,
    Conjunctive,
    Cumulative,
    Poisson,
    Softmax,
)
from bugsgen.model.time_heads import GammaTime, Gaussian, Weibull
from bugsgen.targets.parts import Part
from bugsgen.targets.printer import Distribution, Printer, Values
from bugsgen.targets.rendering import number

_INVERSE_LINKS = {"logit": "ilogit", "probit": "phi"}


def precision(covariance: np.ndarray) -> np.ndarray:
    inverse = np.linalg.inv(covariance)
    return (inverse + inverse.T) / 2  # the engines test for exact symmetry


class Literal(Printer):
    template = "literal.bugs.j2"
    brackets: ClassVar[tuple[str, str]] = ("model {", "}")
    jags_modules: ClassVar[tuple[str, ...]] = ()
    gamma_cdf: ClassVar[str] = "pgamma({x}, {shape}, 1)"
    difference: ClassVar[str] = "{} - {}"  # of two cumulative probabilities

    def context(self) -> dict[str, Any]:
        return super().context() | {"brackets": self.brackets}

    def distribution(self, prior: Distribution) -> str:
        if isinstance(prior, Gamma | Beta):
            return f"d{type(prior).__name__.lower()}({', '.join(map(number, vars(prior).values()))})"
        name = "dnorm" if isinstance(prior, Normal) else "dlnorm"
        return f"{name}({number(prior.mean)}, {number(float(spell(1 / prior.variance)))})"

    def entry(self, part: Part, name: str, column: int | str | None) -> str:
        return f"{name}[{part.name}_item[j]{f', {column}' if column else ''}]"

    def shifted(self, part: Part, name: str) -> str:
        return self.entry(part, name, f"{part.name}_group[j]")

    def shared(self, part: Part, name: str, column: int | None) -> str:
        return f"{name}[{column}]" if column else name

    def term(self, part: Part, leaf: Trait, column: int | str) -> str:
        slope = f"{self.entry(part, leaf.slopes.name, column)} * " if leaf.slopes else ""
        return f"{slope}{part.side.role.trait}[{part.name}_person[j], {column}]"

    def trait(self, part: Part, leaf: Trait) -> str:
        name, size = part.side.role.trait, len(part.side.dimensions)
        if leaf.dimension or size == 1:
            return self.term(part, leaf, leaf.dimension or 1)
        weights = self.entry(part, leaf.slopes.name if leaf.slopes else f"q_{name}", f"1:{size}")
        return f"inprod({weights}, {name}[{part.name}_person[j], 1:{size}])"

    def likelihood(self, part: Part, predictors: list[str]) -> dict[str, Any]:
        lines = self.survival(part, *predictors) if part.censored else self.density(part, *predictors)
        return {"likelihood": lines}

    def density(self, part: Part, first: str, *others: str) -> list[str]:
        """OpenBUGS needs a distribution's arguments named."""
        y, head = part.name, part.head
        cell, chance = f"{y}[j]", f"P_{y}[j]"
        match head:
            case Bernoulli(link="logit"):
                return [f"logit({chance}) <- {first}", f"{cell} ~ dbern({chance})"]
            case Bernoulli():  # OpenBUGS crashes in the tails of probit on the left
                return [f"{chance} <- phi({first})", f"{cell} ~ dbern({chance})"]
            case Asymptotes(link=link):
                curve = f"{others[0]} + ({others[1]} - {others[0]}) * {_INVERSE_LINKS[link]}({first})"
                return [f"{chance} <- {curve}", f"{cell} ~ dbern({chance})"]
            case Conjunctive():
                product = " * ".join(f"pow(ilogit({x}), {q})" for x, q in head.parts((first, *others)))
                return [f"{chance} <- {product}", f"{cell} ~ dbern({chance})"]
            case Binomial(trials=trials):
                return [f"logit({chance}) <- {first}", f"{cell} ~ dbin({chance}, {trials})"]
            case Poisson():
                return [f"log(rate_{y}[j]) <- {first}", f"{cell} ~ dpois(rate_{y}[j])"]
            case Cumulative(link=link):
                above = ["1", *(f"above_{y}[j, {step + 1}]" for step in range(len(others))), "0"]
                lines = [f"eta_{y}[j] <- {first}"]
                lines += [
                    f"{node} <- {_INVERSE_LINKS[link]}(eta_{y}[j] + ({offset}))"
                    for node, offset in zip(above[1:], others, strict=False)
                ]
                return lines + _categorical(y, [self.difference.format(*pair) for pair in pairwise(above)])
            case Softmax():
                odds = [f"odds_{y}[j, {step + 1}]" for step in range(len(others) + 1)]
                lines = [
                    f"{node} <- exp({logit})" for node, logit in zip(odds, (first, *others), strict=True)
                ]
                lines.append(f"total_{y}[j] <- 1 + {' + '.join(odds)}")
                return lines + _categorical(y, [f"{each} / total_{y}[j]" for each in ("1", *odds)])
            case Gaussian():
                return [f"mean_{y}[j] <- {first}", f"{cell} ~ dnorm(mean_{y}[j], {others[0]})"]
            case Weibull():
                return [
                    f"rate_{y}[j] <- exp(-{others[0]} * ({first}))",
                    f"{cell} ~ dweib({others[0]}, rate_{y}[j])",
                ]
            case GammaTime():
                return [f"rate_{y}[j] <- exp(-({first}))", f"{cell} ~ dgamma({others[0]}, rate_{y}[j])"]
        raise NotImplementedError(type(head).__name__)

    def survival(self, part: Part, location: str, spread: str) -> list[str]:
        """A censored time is an observed 1. Every dialect reads that, and counts it in the deviance."""
        y, ratio = part.name, f"ratio_{part.name}[j]"
        chances: dict[type, str] = {
            Gaussian: f"phi(sqrt({spread}) * ({location} - log({number(part.limit)})))",
            Weibull: f"exp(-pow({ratio}, {spread}))",
            GammaTime: "1 - " + self.gamma_cdf.format(x=ratio, shape=spread),
        }
        lines = [f"{ratio} <- {number(part.limit)} / exp({location})"] if part.in_seconds else []
        return [*lines, f"P_{y}[j] <- {chances[type(part.head)]}", f"{y}[j] ~ dbern(P_{y}[j])"]

    def inits(self, start: Start) -> Values:
        values = {"person": start.person, "Omega_person": self.by_group(precision(start.person_covariance))}
        if self.model.hierarchy:
            values |= {"item": start.item, "Omega_item": precision(start.item_covariance)}
        return self.independent_inits(start) | values


def _categorical(y: str, chances: list[str]) -> list[str]:
    lines = [f"P_{y}[j, {k}] <- {chance}" for k, chance in enumerate(chances, 1)]
    return [*lines, f"{y}[j] ~ dcat(P_{y}[j, 1:{len(chances)}])"]


class OpenBugs(Literal):
    gamma_cdf = "gammap({shape}, {x})"
    difference = "max(1.0E-12, {} - {})"  # it crashes on a category whose probability rounds to zero


class Nimble(Literal):
    brackets = ("code <- nimbleCode({", "})")

    def data(self) -> Values:
        # To R a vector of one is a scalar, which NIMBLE will not subscript. The second entry is never read.
        return {
            name: value.repeat(2) if value.shape == (1,) else value for name, value in super().data().items()
        }
