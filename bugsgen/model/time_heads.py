"""Heads for times. Each is a distribution of log seconds, so that their likelihoods can be compared."""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array
from bugsgen.model.expressions import Expression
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

    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
        log_scale, shape = arguments
        return log_scale + np.log(rng.standard_gamma(shape))
