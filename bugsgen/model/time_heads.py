"""Heads for times. Each is a distribution of log seconds, so that their likelihoods can be compared."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array
from bugsgen.model.expressions import Applied, Expression, Number
from bugsgen.model.head import Head, Observed, log_cdf, special


@dataclass(frozen=True)
class Continuous(Head):
    """This is a head whose outcome is a log time."""

    discrete = False

    def approximate(
        self, xp: ModuleType, observed: Observed, variance: Array, *arguments: Array
    ) -> tuple[Array, Array, Array]:
        mean, noise = self.moments(xp, *arguments)
        return observed.mean - mean, 1 / noise, 1 / noise

    def normal_score(self, outcome: np.ndarray, *arguments: np.ndarray) -> np.ndarray:
        """The standard normal value that has the outcome's own rank."""
        return -special(np).ndtri_exp(self.log_survival(np, outcome, *arguments).clip(max=-1e-30))

    @abstractmethod
    def residual(self, outcome: Expression, *predictors: Expression) -> Expression:
        """A rising function of the time that has a mean of 0 and a variance of 1."""

    def typical(self, *predictors: Expression) -> Expression:
        """The expected log time, as nearly as every dialect can spell it."""
        return predictors[0]


@dataclass(frozen=True)
class Gaussian(Continuous):
    """Under this head, log times are normal."""

    mean: Expression
    precision: Expression

    def equation(self, outcome: str, *predictors: str) -> str:
        return "{} ~ Normal({}, precision {})".format(outcome, *predictors)

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        mean, precision = arguments
        return 0.5 * (xp.log(precision / (2 * math.pi)) - precision * (outcome - mean) ** 2)

    def log_survival(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        mean, precision = arguments
        return log_cdf(xp, "probit", (mean - outcome) * xp.sqrt(precision))

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        mean, precision = arguments
        return mean, 1 / precision

    def normal_score(self, outcome: np.ndarray, *arguments: np.ndarray) -> np.ndarray:
        return (outcome - arguments[0]) * np.sqrt(arguments[1])

    def residual(self, outcome: Expression, *predictors: Expression) -> Expression:
        mean, precision = predictors
        return (outcome - mean) * Applied("sqrt", precision)

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        mean, precision = arguments
        return mean + rng.standard_normal(mean.shape, mean.dtype) / np.sqrt(precision)


@dataclass(frozen=True)
class Weibull(Continuous):
    """Under this head, times are Weibull."""

    log_scale: Expression
    shape: Expression

    def equation(self, outcome: str, *predictors: str) -> str:
        return "exp({}) ~ Weibull(scale exp({}), shape {})".format(outcome, *predictors)

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        log_scale, shape = arguments
        return xp.log(shape) + shape * (outcome - log_scale) + self.log_survival(xp, outcome, *arguments)

    def log_survival(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        log_scale, shape = arguments
        return -xp.exp(xp.minimum(shape * (outcome - log_scale), 60))  # finite in single precision

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        log_scale, shape = arguments
        return log_scale - np.euler_gamma / shape, math.pi**2 / (6 * shape**2)

    def residual(self, outcome: Expression, *predictors: Expression) -> Expression:
        return (outcome - self.typical(*predictors)) * predictors[1] / Number(math.pi / math.sqrt(6))

    def typical(self, *predictors: Expression) -> Expression:
        log_scale, shape = predictors
        return log_scale - Number(np.euler_gamma) / shape

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        log_scale, shape = arguments
        return log_scale + np.log(rng.weibull(shape))


@dataclass(frozen=True)
class GammaTime(Continuous):
    """Under this head, times are gamma."""

    log_scale: Expression
    shape: Expression

    def equation(self, outcome: str, *predictors: str) -> str:
        return "exp({}) ~ Gamma(scale exp({}), shape {})".format(outcome, *predictors)

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        log_scale, shape = arguments
        return shape * (outcome - log_scale) - xp.exp(outcome - log_scale) - special(xp).gammaln(shape)

    def log_survival(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        log_scale, shape = arguments
        return xp.log(special(xp).gammaincc(shape, xp.exp(outcome - log_scale)) + 1e-37)

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        log_scale, shape = arguments
        return log_scale + special(xp).digamma(shape), special(xp).polygamma(1, shape)

    def residual(self, outcome: Expression, *predictors: Expression) -> Expression:
        log_scale, shape = predictors
        return (Applied("exp", outcome - log_scale) - shape) / Applied("sqrt", shape)

    def typical(self, *predictors: Expression) -> Expression:
        log_scale, shape = predictors
        return log_scale + Applied("log", shape)

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        log_scale, shape = arguments
        return log_scale + np.log(rng.standard_gamma(shape))


@dataclass(frozen=True)
class BoxCox(Continuous):
    """Under this head, log(c) + ((T / c)^power - 1) / power is normal. Near the centre c, that is log T."""

    mean: Expression
    precision: Expression
    power: Expression
    log_centre: float

    def equation(self, outcome: str, *predictors: str) -> str:
        mean, precision, power = predictors
        transformed = f"c + (exp({power} ({outcome} - c)) - 1) / {power}"
        return f"{transformed} ~ Normal({mean}, precision {precision}), with c = {self.log_centre:.4g}"

    def _transformed(self, xp: ModuleType, outcome: Array, power: Array) -> Array:
        return self.log_centre + _over_power(xp, xp.expm1, 1, outcome - self.log_centre, power)

    def _log_time(self, xp: ModuleType, transformed: Array, power: Array) -> Array:
        """A value beyond the transform's range counts as one at its edge."""
        inverse = _over_power(
            xp, lambda x: xp.log1p(xp.maximum(x, -0.999)), -1, transformed - self.log_centre, power
        )
        return self.log_centre + inverse

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        mean, precision, power = arguments
        normal = self._normal.log_density(xp, self._transformed(xp, outcome, power), mean, precision)
        return normal + power * (outcome - self.log_centre)

    def log_survival(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        mean, precision, power = arguments
        return self._normal.log_survival(xp, self._transformed(xp, outcome, power), mean, precision)

    @property
    def _normal(self) -> Gaussian:
        return Gaussian(self.mean, self.precision)

    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        """By Gauss and Hermite's rule of three nodes."""
        mean, precision, power = arguments
        low, middle, high = (self._log_time(xp, mean + k * xp.sqrt(3 / precision), power) for k in (-1, 0, 1))
        expected = (low + 4 * middle + high) / 6
        return expected, ((low - expected) ** 2 + 4 * (middle - expected) ** 2 + (high - expected) ** 2) / 6

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        mean, precision, power = arguments
        return self._log_time(np, self._normal.sample(rng, mean, precision), power)

    def approximate(
        self, xp: ModuleType, observed: Observed, variance: Array, *arguments: Array
    ) -> tuple[Array, Array, Array]:
        mean, precision, power = arguments
        slope = xp.exp(power * (observed.mean - self.log_centre))  # of the transform
        expected = self._transformed(xp, observed.mean, power) + power * slope * observed.variance / 2
        return expected - mean, precision, precision * slope

    def as_normal(self, outcome: Expression, *predictors: Expression) -> Gaussian:
        """A normal that has this density and survival at the given outcome, for tools without the family."""
        mean, precision, power = predictors
        transformed, slope = self._spelled(outcome, power)
        return Gaussian(outcome - (transformed - mean) / slope, precision * slope * slope)

    def residual(self, outcome: Expression, *predictors: Expression) -> Expression:
        return self._normal.residual(self._spelled(outcome, predictors[2])[0], *predictors[:2])

    def _spelled(self, outcome: Expression, power: Expression) -> tuple[Expression, Expression]:
        """The transformed time, and the slope of the transform there."""
        slope = Applied("exp", power * (outcome - Number(self.log_centre)))
        return Number(self.log_centre) + (slope - Number(1)) / power, slope


def _over_power(
    xp: ModuleType, function: Callable[[Array], Array], bend: int, x: Array, power: Array
) -> Array:
    """function(power x) / power, for a function that starts as t + bend t^2 / 2. It holds at a power of 0."""
    is_flat = abs(power) < 1e-3
    safe = xp.where(is_flat, 1e-3, power)
    return xp.where(is_flat, x + bend * power * x * x / 2, function(safe * x) / safe)
