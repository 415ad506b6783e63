"""Heads: the distribution of one observed cell, given its predictors.

Methods that take `xp` run on NumPy or JAX alike.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

import numpy as np

from bugsgen.model.expressions import Array, Expression


class Head(ABC):
    equation: ClassVar[str]  # takes the predictors by position and the outcome by name
    support: ClassVar[str]  # the values allowed, as a message words them
    discrete: ClassVar[bool]

    @property
    def predictors(self) -> tuple[Expression, ...]:
        """The arguments in order. The first is the linear predictor, which holds the trait."""
        return tuple(vars(self).values())

    @abstractmethod
    def allows(self, outcome: Array) -> Array:
        """Which values lie in the support."""

    @abstractmethod
    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array: ...

    @abstractmethod
    def linearise(self, outcome: Array, item_mean: Array, count: Array) -> tuple[Array, Array]:
        """A rough linear predictor for each cell's item, and the cell's departure from it."""

    @abstractmethod
    def approximate(
        self, xp: ModuleType, mean: Array, count: Array, variance: Array, *others: Array
    ) -> tuple[Array, Array, Array]:
        """Each item as a Gaussian measurement of its linear predictor.

        It takes the item's mean outcome and count, the variance of its trait, and the arguments after the
        first. It gives the location that explains that mean, a cell's information, and the score
        for a unit of outcome.
        """


@dataclass(frozen=True)
class Bernoulli(Head):
    logit: Expression

    equation = "logit P({outcome} = 1) = {0}"
    support = "0 or 1"
    discrete = True

    def allows(self, outcome: Array) -> Array:
        return (outcome == 0) | (outcome == 1)

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        (logit,) = arguments
        size = xp.abs(logit)  # written out, so that the density and its derivative share one exp
        return (outcome - 0.5) * logit - 0.5 * size - xp.log1p(xp.exp(-size))

    def linearise(self, outcome: Array, item_mean: Array, count: Array) -> tuple[Array, Array]:
        share = _share(item_mean, count)
        return np.log(share / (1 - share)), 4 * (outcome - share)

    def approximate(
        self, xp: ModuleType, mean: Array, count: Array, variance: Array, *others: Array
    ) -> tuple[Array, Array, Array]:
        share = _share(mean, count)
        flattening = xp.sqrt(1 + 0.346 * variance)  # of a logistic curve averaged over a normal trait
        return np.log(share / (1 - share)) * flattening, share * (1 - share) / flattening, np.ones(len(share))


def _share(mean: Array, count: Array) -> Array:
    return (mean * count + 0.5) / (count + 1)  # short of 1 even when everyone is right


@dataclass(frozen=True)
class Gaussian(Head):
    mean: Expression
    precision: Expression

    equation = "{outcome} ~ Normal({0}, precision {1})"
    support = "a finite number"
    discrete = False

    def allows(self, outcome: Array) -> Array:
        return np.isfinite(outcome)

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        mean, precision = arguments
        return 0.5 * (xp.log(precision / (2 * math.pi)) - precision * (outcome - mean) ** 2)

    def linearise(self, outcome: Array, item_mean: Array, count: Array) -> tuple[Array, Array]:
        return item_mean, outcome - item_mean

    def approximate(
        self, xp: ModuleType, mean: Array, count: Array, variance: Array, *others: Array
    ) -> tuple[Array, Array, Array]:
        (precision,) = others
        return mean, precision, precision
