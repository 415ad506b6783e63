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
        return outcome * logit - xp.logaddexp(0.0, logit)

    def linearise(self, outcome: Array, item_mean: Array, count: Array) -> tuple[Array, Array]:
        share = (item_mean * count + 0.5) / (count + 1)  # finite when everyone is right
        return np.log(share / (1 - share)), 4 * (outcome - share)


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
