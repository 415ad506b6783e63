"""The lines of BUGS code that give one cell its distribution."""

from itertools import pairwise
from typing import Any, ClassVar

from bugsgen.model.expressions import Item, Trait
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.head import Head
from bugsgen.model.response_heads import (
    Asymptotes,
    Bernoulli,
    Binomial,
    Chance,
    Conjunctive,
    Cumulative,
    Poisson,
    Softmax,
)
from bugsgen.model.side import Side
from bugsgen.model.time_heads import GammaTime, Gaussian, Weibull
from bugsgen.rendering import number
from bugsgen.targets.bugs_guessing import (
    ZEROS_OFFSET,
    guessed_chances,
    guessed_survival,
    log_densities,
)
from bugsgen.targets.parts import Part
from bugsgen.targets.printer import Printer

_INVERSE_LINKS = {"logit": "ilogit", "probit": "phi"}
_NO_LINK = "# the factor hides the link from glm, which would approximate"
_MOST_EXACT_TRIALS = 19  # in JAGS's glm module


def glm_approximates(head: Head) -> bool:
    """Whether JAGS's glm module would put a mixture of normals in place of this head's likelihood.

    That mixture has the wrong tails, which changes the posterior on data with outliers or overdispersion.
    """
    return isinstance(head, Poisson) or (isinstance(head, Binomial) and head.trials > _MOST_EXACT_TRIALS)


class BugsCells(Printer):
    """This is the part of every BUGS printer that spells a cell: what it reads, and its head."""

    cell: ClassVar[str] = "j"  # the index of a cell
    gamma_cdf: ClassVar[str] = "pgamma({x}, {shape}, 1)"
    difference: ClassVar[str] = "{} - {}"  # of two cumulative probabilities
    has_glm: ClassVar[bool] = True  # a user may load it, and R2jags does by default

    def of_cell(self, part: Part, kind: str) -> str:
        return f"{self.use(f'{part.name}_{kind}')}[{self.cell}]"

    def in_cells(self, name: str) -> str:
        """The node by which cells read a variable."""
        return name

    def entry(self, part: Part, name: str, column: int | str | None) -> str:
        return f"{self.in_cells(name)}[{self.of_cell(part, 'item')}{f', {column}' if column else ''}]"

    def shifted(self, part: Part, name: str) -> str:
        return self.entry(part, name, self.of_cell(part, "group"))

    def shared(self, part: Part, name: str, column: int | None) -> str:
        return f"{name}[{column}]" if column else name

    def of_person(self, part: Part, name: str, column: int | str) -> str:
        """A variable of persons at the part's cells."""
        when = f"{self.of_cell(part, 'occasion')}, " if self.model.occasions else ""
        return f"{self.in_cells(name)}[{self.of_cell(part, 'person')}, {when}{column}]"

    def has(self, part: Part, number: int) -> str:
        assert self.model.profiles
        return self.of_person(part, self.model.profiles.name, number)

    def term(self, part: Part, side: Side, leaf: Trait, column: int | str) -> str:
        slope = f"{self.entry(part, leaf.slopes.name, column)} * " if leaf.slopes else ""
        return slope + self.of_person(part, side.role.trait, column)

    def trait(self, part: Part, side: Side, leaf: Trait) -> str:
        name, size = side.role.trait, len(side.measured)
        if leaf.dimension or size == 1:
            return self.term(part, side, leaf, leaf.dimension or 1)
        weights = self.entry(part, leaf.slopes.name if leaf.slopes else self.use(f"q_{name}"), f"1:{size}")
        return f"inprod({weights}, {self.of_person(part, name, f'1:{size}')})"

    def likelihood(self, part: Part, predictors: list[str]) -> dict[str, Any]:
        if not part.is_observed:
            chance = f"P_{part.name}[{self.cell}]"
            return {
                "likelihood": [
                    f"logit({chance}) <- {predictors[0]}",
                    f"{self.indicator(part)} ~ dbern({chance})",
                ]
            }
        self.use(part.name)
        lines = self.survival(part, *predictors) if part.censored else self.density(part, *predictors)
        return {"likelihood": lines}

    def indicator(self, part: Part) -> str:
        """Whether the part's cells are engaged."""
        return self.of_person(part, ENGAGEMENT.outcome, self.of_cell(part, "item"))

    def either(self, part: Part, engaged: str, guessed: str) -> str:
        """The first expression; but in a mixture, whichever the cell's indicator picks."""
        if not part.is_mixed:
            return engaged
        return f"{self.indicator(part)} * ({engaged}) + (1 - {self.indicator(part)}) * {guessed}"

    def density(self, part: Part, first: str, *others: str) -> list[str]:
        """OpenBUGS needs a distribution's arguments named."""
        y, j, head = part.name, self.cell, part.head
        cell, chance = f"{y}[{j}]", f"P_{y}[{j}]"
        match head:
            case Bernoulli(link="logit") if not part.is_mixed:
                return [f"logit({chance}) <- {first}", f"{cell} ~ dbern({chance})"]
            case Bernoulli(link=link):  # OpenBUGS crashes in the tails of probit on the left
                return self._binary(part, f"{_INVERSE_LINKS[link]}({first})", "chance")
            case Chance():
                return self._binary(part, first, "chance")
            case Asymptotes(link=link):
                curve = f"{others[0]} + ({others[1]} - {others[0]}) * {_INVERSE_LINKS[link]}({first})"
                return self._binary(part, curve, "chance")
            case Conjunctive():
                product = " * ".join(f"pow(ilogit({x}), {q})" for x, q in head.parts((first, *others)))
                return self._binary(part, product, "chance")
            case Binomial(trials=trials) if self.has_glm and glm_approximates(head):
                return [f"{chance} <- 1 * ilogit({first})  {_NO_LINK}", f"{cell} ~ dbin({chance}, {trials})"]
            case Poisson() if self.has_glm and glm_approximates(head):
                return [f"rate_{y}[{j}] <- 1 * exp({first})  {_NO_LINK}", f"{cell} ~ dpois(rate_{y}[{j}])"]
            case Binomial(trials=trials):
                return [f"logit({chance}) <- {first}", f"{cell} ~ dbin({chance}, {trials})"]
            case Poisson():
                return [f"log(rate_{y}[{j}]) <- {first}", f"{cell} ~ dpois(rate_{y}[{j}])"]
            case Cumulative(link=link):
                above = ["1", *(f"above_{y}[{j}, {step + 1}]" for step in range(len(others))), "0"]
                lines = [f"eta_{y}[{j}] <- {first}"]
                lines += [
                    f"{node} <- {_INVERSE_LINKS[link]}(eta_{y}[{j}] + ({offset}))"
                    for node, offset in zip(above[1:], others, strict=False)
                ]
                return lines + self._categorical(
                    part, [self.difference.format(*pair) for pair in pairwise(above)]
                )
            case Softmax():
                odds = [f"odds_{y}[{j}, {step + 1}]" for step in range(len(others) + 1)]
                lines = [
                    f"{node} <- exp({logit})" for node, logit in zip(odds, (first, *others), strict=True)
                ]
                lines.append(f"total_{y}[{j}] <- 1 + {' + '.join(odds)}")
                return lines + self._categorical(part, [f"{each} / total_{y}[{j}]" for each in ("1", *odds)])
            case Gaussian():
                lines, precision = [f"mean_{y}[{j}] <- {self.either(part, first, 'mu_rapid')}"], others[0]
                if part.is_mixed or not isinstance(head.precision, Item):
                    lines.append(f"precision_{y}[{j}] <- {self.either(part, precision, 'sd_rapid_inv2')}")
                    precision = f"precision_{y}[{j}]"
                return [*lines, f"{cell} ~ dnorm(mean_{y}[{j}], {precision})"]
            case Weibull() | GammaTime() if part.is_mixed:
                density = self.either(part, f"engaged_{y}[{j}]", f"guessed_{y}[{j}]")
                return [
                    *log_densities(part, j, first, others[0]),
                    f"cost_{y}[{j}] <- {ZEROS_OFFSET} - ({density})",
                    f"{self.of_cell(part, 'zero')} ~ dpois(cost_{y}[{j}])  # the zeros trick",
                ]
            case Weibull():
                return [
                    f"rate_{y}[{j}] <- exp(-{others[0]} * ({first}))",
                    f"{cell} ~ dweib({others[0]}, rate_{y}[{j}])",
                ]
            case GammaTime():
                return [f"rate_{y}[{j}] <- exp(-({first}))", f"{cell} ~ dgamma({others[0]}, rate_{y}[{j}])"]
        raise NotImplementedError(type(head).__name__)

    def survival(self, part: Part, location: str, spread: str) -> list[str]:
        """A censored time is an observed 1. Every dialect reads that, and counts it in the deviance."""
        ratio = f"ratio_{part.name}[{self.cell}]"
        chances: dict[type, str] = {
            Gaussian: f"phi(sqrt({spread}) * ({location} - log({number(part.limit)})))",
            Weibull: f"exp(-pow({ratio}, {spread}))",
            GammaTime: "1 - " + self.gamma_cdf.format(x=ratio, shape=spread),
        }
        lines = [f"{ratio} <- {number(part.limit)} / exp({location})"] if part.in_seconds else []
        return lines + self._binary(part, chances[type(part.head)], guessed_survival(part))

    def _binary(self, part: Part, engaged: str, guessed: str) -> list[str]:
        chance = f"P_{part.name}[{self.cell}]"
        return [
            f"{chance} <- {self.either(part, engaged, guessed)}",
            f"{part.name}[{self.cell}] ~ dbern({chance})",
        ]

    def _categorical(self, part: Part, chances: list[str]) -> list[str]:
        y, pairs = part.name, zip(chances, guessed_chances(len(chances) - 1), strict=True)
        lines = [f"P_{y}[{self.cell}, {k}] <- {self.either(part, *pair)}" for k, pair in enumerate(pairs, 1)]
        return [*lines, f"{y}[{self.cell}] ~ dcat(P_{y}[{self.cell}, 1:{len(chances)}])"]
