"""The interface of a cell's distribution.

Methods that take `xp` run on NumPy or JAX alike.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from importlib import import_module
from types import ModuleType
from typing import ClassVar, Literal

import numpy as np

from bugsgen.model.arrays import Array
from bugsgen.model.expressions import Expression

type Link = Literal["logit", "probit"]


def special(xp: ModuleType) -> ModuleType:
    return import_module("scipy.special" if xp is np else "jax.scipy.special")


def log_factorial(xp: ModuleType, count: Array) -> Array:
    """Of outcomes. Where they are constants, NumPy works it out once, and not JAX in every call."""
    return special(np if isinstance(count, np.ndarray | np.generic) else xp).gammaln(count + 1)


def cdf(xp: ModuleType, link: Link, x: Array) -> Array:
    """The inverse link. NumPy's exp is several times quicker than SciPy's expit."""
    return 1 / (1 + xp.exp(xp.minimum(-x, 80))) if link == "logit" else special(xp).ndtr(x)


def log_cdf(xp: ModuleType, link: Link, x: Array) -> Array:
    """The logarithm of the inverse link, to within 1e-7 or that share of itself in single precision."""
    if link == "logit":
        size = xp.abs(x)  # written out, so that the value and its derivative share one exp
        return 0.5 * (x - size) - xp.log(1 + xp.exp(-size))  # log1p takes three times as long
    near, far = xp.maximum(x, -12), xp.minimum(x, -12)  # erfc underflows soon after
    tail = 0.5 * (far * far - 144) + xp.log(far / -12)
    return xp.log(0.5 * special(xp).erfc(near * -math.sqrt(0.5))) - tail


@dataclass(frozen=True)
class Observed:
    """These are the count, mean and variance of each item's outcomes."""

    count: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


@dataclass(frozen=True)
class Head(ABC):
    """A head is the distribution of one cell, given the values of the predictors among its fields."""

    discrete: ClassVar[bool]

    @property
    def predictors(self) -> tuple[Expression, ...]:
        """The expressions among the fields, in order. Their values are the methods' `arguments`."""
        return tuple(self._expressions())

    def _expressions(self) -> Iterator[Expression]:
        for value in (getattr(self, each.name) for each in fields(self)):
            parts = value if isinstance(value, tuple) else (value,)
            yield from (part for part in parts if isinstance(part, Expression))

    @abstractmethod
    def equation(self, outcome: str, *predictors: str) -> str: ...

    @abstractmethod
    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array: ...

    @abstractmethod
    def moments(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        """The outcome's mean and variance."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def approximate(
        self, xp: ModuleType, observed: Observed, variance: Array, *arguments: Array
    ) -> tuple[Array, Array, Array]:
        """Approximate each item as a normal measurement of its location plus its trait.

        It takes the variance of the item's trait, and the arguments where location and trait are zero.
        Returns (location, information, gain), each of shape (item,): the location that explains the item's
        mean, a cell's Fisher information, and its score for a unit of outcome. Only starting values and
        coordinates rest on a head that is not Gaussian, so it may be rough.
        """

    def linearised(self, outcome: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Outcomes on a scale that is linear in the trait, and has their own unit near the item's mean."""
        return outcome

    def log_survival(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        raise NotImplementedError("only times are censored")

    def thresholds(self, *arguments: Array) -> list[Array]:
        """The easiness of each step between categories, from the arguments where the trait is zero."""
        return [arguments[0]]
