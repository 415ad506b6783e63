"""Prior distributions. Each prints itself as the model language spells it."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bugsgen.model.expressions import Array

type Matrix = tuple[tuple[float, ...], ...]


def spell(number: float) -> str:
    """A number as it was typed: 15 digits, without the noise that arithmetic leaves in the last two."""
    return f"{number:.15g}"


@dataclass(frozen=True)
class Normal:
    mean: float
    variance: float

    def log_kernel(self, value: Array) -> Array:
        """The log density, less a constant."""
        return -0.5 * (value - self.mean) ** 2 / self.variance

    def __str__(self) -> str:
        return f"normal({spell(self.mean)}, var={spell(self.variance)})"


@dataclass(frozen=True)
class LogNormal:
    mean: float  # of the logarithm, as is the variance
    variance: float

    def log_kernel_of_log(self, xp: ModuleType, log_value: Array) -> Array:
        """The log density of the variable's logarithm, less a constant."""
        return Normal(self.mean, self.variance).log_kernel(log_value)

    def __str__(self) -> str:
        return f"lognormal({spell(self.mean)}, var={spell(self.variance)})"


@dataclass(frozen=True)
class Gamma:
    shape: float
    rate: float

    def log_kernel_of_log(self, xp: ModuleType, log_value: Array) -> Array:
        """The log density of the variable's logarithm, less a constant."""
        return self.shape * log_value - self.rate * xp.exp(log_value)

    def __str__(self) -> str:
        return f"gamma({spell(self.shape)}, rate={spell(self.rate)})"


@dataclass(frozen=True)
class InverseGamma:
    shape: float
    scale: float

    def __str__(self) -> str:
        return f"inv_gamma({spell(self.shape)}, scale={spell(self.scale)})"


@dataclass(frozen=True)
class PowerPrior:
    """A prior on a power of a positive parameter, as the paper's is on omega^-2."""

    power: float
    distribution: Gamma | InverseGamma | LogNormal

    def sampled(self) -> tuple[float, Gamma | LogNormal]:
        """The same prior as a power and a distribution that every engine has."""
        if isinstance(self.distribution, InverseGamma):
            return -self.power, Gamma(self.distribution.shape, self.distribution.scale)
        return self.power, self.distribution


@dataclass(frozen=True)
class InverseWishart:
    scale: Matrix
    df: float

    @classmethod
    def spherical(cls, order: int, multiple: float = 1, df: float | None = None) -> "InverseWishart":
        scale = tuple(map(tuple, (multiple * np.eye(order)).tolist()))
        return cls(scale, order if df is None else df)

    @property
    def multiple(self) -> float | None:
        """The number that the identity is multiplied by, if the scale is such a multiple."""
        first = self.scale[0][0]
        return first if np.array_equal(self.scale, first * np.eye(len(self.scale))) else None

    def __str__(self) -> str:
        scale = self.multiple or [list(row) for row in self.scale]
        return f"inv_wishart({'identity' if scale == 1 else scale}, df={spell(self.df)})"


type Prior = Normal | PowerPrior | InverseWishart
