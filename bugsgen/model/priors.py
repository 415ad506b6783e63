"""Prior distributions. Each prints itself as the model language spells it.

A scalar prior also maps the real line onto its support, and gives its log density on that line.
"""

import math
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array

type Matrix = tuple[tuple[float, ...], ...]

RELATIVE = "relative"  # a slope, before its dimension is rescaled to a variance of 1
PER_SD = "per_sd"  # a coefficient, times the SD of its covariate
# The amounts that ties turn into parameters.
LEAD = "lead"  # how far a mean log time lies under the least of the items' xi
SHARE = "share"  # a slip, as a share of what the guess leaves
GAIN = "gain"  # the least that one attribute of a term adds to the others
TIED = LEAD, SHARE, GAIN


def spell(number: float) -> str:
    """A number as it was typed: 15 digits, without the noise that arithmetic leaves in the last two."""
    return f"{number:.15g}"


@dataclass(frozen=True)
class Normal:
    """This is the normal prior of an unbounded parameter."""

    mean: float
    variance: float
    unit: str = ""  # such as RELATIVE, if the prior is not on the parameter as it is reported

    bounds = (-math.inf, math.inf)

    def constrain(self, xp: ModuleType, coordinate: Array) -> Array:
        return coordinate

    def unconstrain(self, value: Array) -> Array:
        return value

    def log_kernel(self, xp: ModuleType, coordinate: Array) -> Array:
        return -0.5 * (coordinate - self.mean) ** 2 / self.variance

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return rng.normal(self.mean, self.variance**0.5, size)

    def __str__(self) -> str:
        return f"normal({spell(self.mean)}, var={spell(self.variance)})"


@dataclass(frozen=True)
class Beta:
    """This is the beta prior of a proportion."""

    alpha: float
    beta: float
    unit: str = ""  # as for Normal

    bounds = (0, 1)

    def constrain(self, xp: ModuleType, coordinate: Array) -> Array:
        return 1 / (1 + xp.exp(-coordinate))

    def unconstrain(self, value: Array) -> Array:
        return np.log(value / (1 - value))

    def log_kernel(self, xp: ModuleType, coordinate: Array) -> Array:
        return self.alpha * coordinate - (self.alpha + self.beta) * xp.logaddexp(0, coordinate)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return rng.beta(self.alpha, self.beta, size)

    def __str__(self) -> str:
        return f"beta({spell(self.alpha)}, {spell(self.beta)})"


@dataclass(frozen=True)
class Dirichlet:
    """This is the prior of shares that sum to 1. Its coordinates are their log ratios to the first."""

    concentration: float

    bounds = (0, 1)

    def _logs(self, xp: ModuleType, coordinates: Array) -> Array:
        ratios = xp.concatenate([xp.zeros((*coordinates.shape[:-1], 1)), coordinates], axis=-1)
        ratios = ratios - ratios.max(axis=-1, keepdims=True)
        return ratios - xp.log(xp.exp(ratios).sum(axis=-1, keepdims=True))

    def constrain(self, xp: ModuleType, coordinates: Array) -> Array:
        return xp.exp(self._logs(xp, coordinates))

    def unconstrain(self, value: Array) -> Array:
        return np.log(value[..., 1:] / value[..., :1])

    def log_kernel(self, xp: ModuleType, coordinates: Array) -> Array:
        return self.concentration * self._logs(xp, coordinates)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return rng.dirichlet(np.full(size, self.concentration))

    def __str__(self) -> str:
        return f"dirichlet({spell(self.concentration)})"


@dataclass(frozen=True)
class LogNormal:
    """This is the distribution of a value whose logarithm is normal."""

    mean: float  # of the logarithm, as is the variance
    variance: float

    def __str__(self) -> str:
        return f"lognormal({spell(self.mean)}, var={spell(self.variance)})"


@dataclass(frozen=True)
class Gamma:
    """This is the gamma distribution, by its rate."""

    shape: float
    rate: float

    def __str__(self) -> str:
        return f"gamma({spell(self.shape)}, rate={spell(self.rate)})"


@dataclass(frozen=True)
class InverseGamma:
    """This is the distribution of the reciprocal of a gamma variate."""

    shape: float
    scale: float

    def __str__(self) -> str:
        return f"inv_gamma({spell(self.shape)}, scale={spell(self.scale)})"


@dataclass(frozen=True)
class HalfT:
    """This is the size of a Student's t variate. It is flat near 0, so it adds nothing to a small SD."""

    scale: float
    df: float

    def __str__(self) -> str:
        return f"half_t({spell(self.scale)}, df={spell(self.df)})"


@dataclass(frozen=True)
class PowerPrior:
    """This is a prior on a power of a positive parameter, as the paper's is on omega^-2."""

    power: float
    distribution: Gamma | InverseGamma | LogNormal | HalfT
    unit: str = ""  # as for Normal

    bounds = (0, math.inf)

    def sampled(self) -> tuple[float, Gamma | LogNormal | HalfT]:
        """The same prior as a power and a distribution that every engine has."""
        if isinstance(self.distribution, InverseGamma):
            return -self.power, Gamma(self.distribution.shape, self.distribution.scale)
        return self.power, self.distribution

    def constrain(self, xp: ModuleType, coordinate: Array) -> Array:
        return xp.exp(coordinate)

    def unconstrain(self, value: Array) -> Array:
        return np.log(value)

    def log_kernel(self, xp: ModuleType, coordinate: Array) -> Array:
        power, prior = self.sampled()
        if isinstance(prior, Gamma):
            return prior.shape * power * coordinate - prior.rate * xp.exp(power * coordinate)
        if isinstance(prior, HalfT):
            log_square = 2 * (power * coordinate - math.log(prior.scale)) - math.log(prior.df)
            return power * coordinate - 0.5 * (prior.df + 1) * xp.logaddexp(0, log_square)
        return Normal(prior.mean, prior.variance).log_kernel(xp, power * coordinate)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        power, prior = self.sampled()
        if isinstance(prior, Gamma):
            return rng.gamma(prior.shape, 1 / prior.rate, size) ** (1 / power)
        if isinstance(prior, HalfT):
            return abs(prior.scale * rng.standard_t(prior.df, size)) ** (1 / power)
        return rng.lognormal(prior.mean, prior.variance**0.5, size) ** (1 / power)


@dataclass(frozen=True)
class InverseWishart:
    """This is the paper's prior of a covariance matrix."""

    scale: Matrix
    df: float

    @classmethod
    def spherical(cls, order: int, multiple: float = 1, df: float | None = None) -> InverseWishart:
        scale = tuple(map(tuple, (multiple * np.eye(order)).tolist()))
        return cls(scale, order if df is None else df)

    @property
    def multiple(self) -> float | None:
        """The number that the identity is multiplied by, if the scale is such a multiple."""
        first = self.scale[0][0]
        return first if np.array_equal(self.scale, first * np.eye(len(self.scale))) else None

    @property
    def order(self) -> int:
        return len(self.scale)

    def log_kernel(self, xp: ModuleType, precision: Array, log_determinant: Array) -> Array:
        """The log density of a covariance matrix less a constant, from its inverse and its determinant."""
        return -0.5 * (
            (self.df + self.order + 1) * log_determinant
            + (np.array(self.scale) * precision).sum(axis=(-2, -1))
        )

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return _inverse_wishart(rng, np.array(self.scale), self.df)

    def __str__(self) -> str:
        scale = self.multiple or [list(row) for row in self.scale]
        return f"inv_wishart({'identity' if scale == 1 else scale}, df={spell(self.df)})"


@dataclass(frozen=True)
class HuangWand:
    """This is an inverse Wishart that learns its own scale (Huang and Wand 2013).

    Sigma ~ inv_wishart(2 nu diag(g), df = nu + K - 1), with g[k] ~ gamma(1/2, rate = 1 / scale[k]^2).
    Each SD is then half_t(scale[k], df = nu), and at nu = 2 each correlation is uniform.
    """

    scale: tuple[float, ...]
    nu: float = 2

    @property
    def order(self) -> int:
        return len(self.scale)

    @property
    def df(self) -> float:
        return self.nu + self.order - 1

    @property
    def rates(self) -> np.ndarray:
        """Those of g."""
        return np.array([float(spell(scale**-2)) for scale in self.scale])

    def log_kernel(self, xp: ModuleType, precision: Array, log_determinant: Array) -> Array:
        """As the inverse Wishart's, with g integrated out."""
        spread = xp.log(self.nu * xp.diagonal(precision, axis1=-2, axis2=-1) + self.rates).sum(axis=-1)
        return -0.5 * ((self.df + self.order + 1) * log_determinant + (self.df + 1) * spread)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return _inverse_wishart(rng, 2 * self.nu * np.diag(rng.gamma(0.5, 1 / self.rates)), self.df)

    def expected_g(self, precision: np.ndarray) -> np.ndarray:
        """The mean of g, given the inverse of the covariance matrix."""
        return 0.5 * (self.df + 1) / (self.nu * np.diagonal(precision, axis1=-2, axis2=-1) + self.rates)

    def __str__(self) -> str:
        alike = len(set(self.scale)) == 1
        scale = spell(self.scale[0]) if alike else f"[{', '.join(map(spell, self.scale))}]"
        return f"huang_wand({scale}, nu={spell(self.nu)})"


def _inverse_wishart(rng: np.random.Generator, scale: np.ndarray, df: float) -> np.ndarray:
    return np.atleast_2d(import_module("scipy.stats").invwishart.rvs(df, scale, random_state=rng))


type ScalarPrior = Normal | Beta | PowerPrior
type MatrixPrior = InverseWishart | HuangWand
type Prior = ScalarPrior | Dirichlet | MatrixPrior


def covariance_prior(scales: tuple[float, ...], *, paper: bool) -> MatrixPrior:
    """The paper's or the default prior of a matrix whose SDs have these scales."""
    return InverseWishart.spherical(len(scales)) if paper else HuangWand(scales)


def unit_of(prior: object) -> str:
    return prior.unit if isinstance(prior, Normal | Beta | PowerPrior) else ""


def bounds_of(prior: object) -> tuple[float, float]:
    """Those of a parameter that has this prior."""
    return Normal.bounds if unit_of(prior) in (LEAD, GAIN) else getattr(prior, "bounds", Normal.bounds)


def power_name(name: str, power: float) -> str:
    return name if power == 1 else f"{name}^{power:g}"


def stated(name: str, prior: Prior) -> str:
    """A parameter's prior as a `prior` statement gives it."""
    subject = f"{unit_of(prior)}({name})" if unit_of(prior) else name
    if isinstance(prior, PowerPrior):
        return f"{power_name(subject, prior.power)} ~ {prior.distribution}"
    return f"{subject} ~ {prior}"
