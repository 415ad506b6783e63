"""Heads for responses, which are whole numbers from 0."""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise
from operator import add
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array
from bugsgen.model.expressions import Expression
from bugsgen.model.head import Head, Link, Observed, cdf, log_cdf, log_factorial, special

_CERTAIN = 40.0  # a predictor beyond which the inverse link is 0 or 1


@dataclass(frozen=True)
class Discrete(Head):
    """This is a head whose outcome is a whole number from 0 to `top`."""

    discrete = True

    @property
    def top(self) -> float:
        """The highest outcome."""
        return 1

    def probabilities(self, xp: ModuleType, *arguments: Array) -> list[Array]:
        return [xp.exp(self.log_density(xp, np.float32(k), *arguments)) for k in range(int(self.top) + 1)]

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        chances = list(enumerate(self.probabilities(xp, *arguments)))
        mean = sum(k * chance for k, chance in chances)
        return mean, sum((k - mean) ** 2 * chance for k, chance in chances)

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        below = list(accumulate(self.probabilities(np, *arguments)[:-1]))
        uniform = rng.random(below[0].shape, below[0].dtype)
        return reduce(add, ((uniform > each).astype(uniform.dtype) for each in below))

    def approximate(
        self, xp: ModuleType, observed: Observed, variance: Array, *arguments: Array
    ) -> tuple[Array, Array, Array]:
        steepness = 1.7 if getattr(self, "link", None) == "probit" else 1.0
        variance, count = steepness**2 * variance, observed.count
        spread = (observed.variance * count + 0.25) / (count + 1)
        # An exponential family's variance is its information w, plus w^2 for each unit of trait variance.
        information = 2 * spread / (1 + xp.sqrt(1 + 4 * spread * variance))
        mean = (observed.mean * count + 0.5) / (count + 1)  # short of the top even when everyone is right
        centre = self._centre(xp, mean, variance, *arguments)
        return centre / steepness, steepness**2 * information, np.full(len(mean), steepness)

    def _centre(self, xp: ModuleType, mean: Array, variance: Array, *arguments: Array) -> Array:
        # A logistic curve, averaged over a normal trait, is flatter by the second factor.
        return self._log_odds(xp, mean, *arguments) * xp.sqrt(1 + 0.346 * variance)

    def _log_odds(self, xp: ModuleType, mean: Array, *arguments: Array) -> Array:
        return np.log(mean / (self.top - mean))


def _pick(xp: ModuleType, outcome: Array, choices: list[Array]) -> Array:
    return reduce(
        lambda found, k: xp.where(outcome == k, choices[k], found), range(1, len(choices)), choices[0]
    )


@dataclass(frozen=True)
class Bernoulli(Discrete):
    """Under this head, a response is right or wrong."""

    linear: Expression
    link: Link = "logit"

    def equation(self, outcome: str, *predictors: str) -> str:
        return f"{self.link} P({outcome} = 1) = {predictors[0]}"

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        return log_cdf(xp, self.link, (2 * outcome - 1) * arguments[0])

    def probabilities(self, xp: ModuleType, *arguments: Array) -> list[Array]:
        return [cdf(xp, self.link, sign * arguments[0]) for sign in (-1, 1)]

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        wrong, right = self.probabilities(xp, *arguments)
        return right, right * wrong


@dataclass(frozen=True)
class Chance(Discrete):
    """Under this head, a response is right with a probability that has no link."""

    probability: Expression

    def equation(self, outcome: str, *predictors: str) -> str:
        return f"P({outcome} = 1) = {predictors[0]}"

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        return xp.log(xp.where(outcome == 1, arguments[0], 1 - arguments[0]) + 1e-30)


@dataclass(frozen=True)
class Asymptotes(Discrete):
    """Under this head, the chance of a right response runs between a floor and a ceiling."""

    linear: Expression
    lower: Expression
    upper: Expression
    link: Link = "logit"

    def equation(self, outcome: str, *predictors: str) -> str:
        linear, lower, upper = predictors
        return f"P({outcome} = 1) = {lower} + ({upper} - {lower}) inv_{self.link}({linear})"

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        linear, lower, upper = arguments
        curve = xp.exp(log_cdf(xp, self.link, (2 * outcome - 1) * linear))
        return xp.log(outcome * lower + (1 - outcome) * (1 - upper) + (upper - lower) * curve + 1e-37)

    def _log_odds(self, xp: ModuleType, mean: Array, *arguments: Array) -> Array:
        _, lower, upper = arguments
        above, below = (x + xp.sqrt(x * x + 0.01) for x in (mean - lower, upper - mean))  # kept positive
        return xp.log(above / below)


@dataclass(frozen=True)
class Conjunctive(Discrete):
    """Under this head, a right response needs a success on each required part."""

    logits: tuple[Expression, ...]
    required: tuple[Expression, ...]

    def parts[T](self, arguments: tuple[T, ...]) -> list[tuple[T, T]]:
        return list(zip(arguments[: len(self.logits)], arguments[len(self.logits) :], strict=True))

    def equation(self, outcome: str, *predictors: str) -> str:
        return f"P({outcome} = 1) = " + " ".join(f"inv_logit({x})^{q}" for x, q in self.parts(predictors))

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        # A wrong answer's chance rests on the digits of a logarithm near 0, which log_cdf drops.
        right = -sum(q * xp.logaddexp(0, -x) for x, q in self.parts(arguments))
        return xp.where(outcome == 1, right, xp.log(1e-30 - xp.expm1(right)))


@dataclass(frozen=True)
class Binomial(Discrete):
    """Under this head, a response counts the successes in some trials."""

    logit: Expression
    trials: int

    @property
    def top(self) -> float:
        return self.trials

    def equation(self, outcome: str, *predictors: str) -> str:
        return f"{outcome} ~ Binomial({self.trials}, inv_logit({predictors[0]}))"

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        (logit,) = arguments
        failures = self.trials - outcome
        ways = math.lgamma(self.trials + 1) - log_factorial(xp, outcome) - log_factorial(xp, failures)
        return ways + self.trials * log_cdf(xp, "logit", logit) - failures * logit

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        right, wrong = (special(xp).expit(sign * arguments[0]) for sign in (1, -1))
        return self.trials * right, self.trials * right * wrong

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        return rng.binomial(self.trials, special(np).expit(arguments[0])).astype(float)


@dataclass(frozen=True)
class Poisson(Discrete):
    """Under this head, a response is a count without a bound."""

    log_rate: Expression

    @property
    def top(self) -> float:
        return math.inf

    def equation(self, outcome: str, *predictors: str) -> str:
        return f"{outcome} ~ Poisson(exp({predictors[0]}))"

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        return outcome * arguments[0] - xp.exp(arguments[0]) - log_factorial(xp, outcome)

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        return (rate := xp.exp(arguments[0])), rate

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        return rng.poisson(np.exp(np.minimum(arguments[0], 30))).astype(float)

    def _centre(self, xp: ModuleType, mean: Array, variance: Array, *arguments: Array) -> Array:
        return np.log(mean) - variance / 2

    def linearised(self, outcome: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return (mean + 1) * np.log1p(outcome)


@dataclass(frozen=True)
class Steps(Discrete):
    """Under this head, the step up to each ordered category adds an offset to one linear predictor."""

    linear: Expression
    offsets: tuple[Expression, ...]
    link: Link = "logit"

    @property
    def top(self) -> float:
        return len(self.offsets)

    def thresholds(self, *arguments: Array) -> list[Array]:
        return [arguments[0] + offset for offset in arguments[1:]]

    def _equation(self, event: str, linear: str, *offsets: str) -> str:
        return f"{self.link} P({event}) = {linear} + the s-th of ({', '.join(offsets)})"


@dataclass(frozen=True)
class Cumulative(Steps):
    """Each step's predictor gives the chance of reaching that category or a higher one."""

    def equation(self, outcome: str, *predictors: str) -> str:
        return self._equation(f"{outcome} >= s", *predictors)

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        linear, *offsets = arguments
        upper = xp.where(outcome == 0, _CERTAIN, linear + _pick(xp, outcome - 1, offsets))
        lower = xp.where(outcome == self.top, -_CERTAIN, linear + _pick(xp, outcome, offsets))
        # The difference is taken in whichever tail keeps its digits.
        flip = upper + lower > 0
        most, least = (
            log_cdf(xp, self.link, xp.where(flip, -b, a)) for a, b in ((upper, lower), (lower, upper))
        )
        return most + xp.log(1e-30 - xp.expm1(xp.minimum(least - most, 0)))


@dataclass(frozen=True)
class Sequential(Steps):
    """Each step's predictor gives the chance of passing it, once the steps before are passed."""

    def equation(self, outcome: str, *predictors: str) -> str:
        return self._equation(f"{outcome} >= s | {outcome} >= s - 1", *predictors)

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        total = 0.0
        for step, linear in enumerate(self.thresholds(*arguments)):
            tried = log_cdf(xp, self.link, xp.where(outcome > step, linear, -linear))
            total += xp.where(outcome >= step, tried, 0)
        return total


@dataclass(frozen=True)
class Softmax(Discrete):
    """Each category has log odds of its own."""

    logits: tuple[Expression, ...]  # of each category against category 0

    @property
    def top(self) -> float:
        return len(self.logits)

    def equation(self, outcome: str, *predictors: str) -> str:
        return f"log P({outcome} = s) / P({outcome} = 0) = the s-th of ({', '.join(predictors)})"

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        logits = [0.0, *arguments]
        largest = reduce(xp.maximum, logits)
        total = sum(xp.exp(logit - largest) for logit in logits)
        return _pick(xp, outcome, logits) - largest - xp.log(total)

    def thresholds(self, *arguments: Array) -> list[Array]:
        return [upper - lower for lower, upper in pairwise([0.0, *arguments])]
