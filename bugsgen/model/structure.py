"""The interface that a structure of the persons' traits fills in."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from bugsgen.model.place import Place

if TYPE_CHECKING:
    from bugsgen.model.side import Side

# Each occasion's time since the first, which is NaN if it is no number. Without occasions it is {None: 0}.
type Times = Mapping[int | None, float]


@dataclass(frozen=True)
class Latent:
    """A latent is some entries of the person vector that share one equation.

    A factor is its mean plus a departure, and the departures of all factors are jointly normal. Any other
    latent is its mean plus its causes plus an independent error, whose SD is sigma_NAME.
    """

    name: str  # of its variable: the side's trait, or a new one such as theta_general
    dimensions: range | None  # of the side, with an entry for each; None is one entry
    occasion: int | None = None
    # The population's is mu_person, on the first occasion if it has none, plus the covariates' effects.
    # Its own is the variable mu_NAME.
    mean: Literal["population", "own", "zero"] = "population"
    is_factor: bool = True
    causes: tuple[Cause, ...] = ()
    reach: float = 1  # the most that a trait multiplies it by, which scales its priors


@dataclass(frozen=True)
class Cause:
    """A cause is a factor times a weight. Without a weight, it is times the free variable loading_NAME."""

    factor: Latent
    weight: float | None = None


@dataclass(frozen=True)
class Structure:
    """A structure is a function that gives one side's latents. Traits that it leaves out are factors.

    It raises a ValueError, worded for users, where the side does not identify it.
    """

    define: Callable[[Side, Times], Iterable[Latent]]
    adds_general: bool = False  # whether every item also loads on a first dimension, `general`
    place: Place | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.define.__name__

    @property
    def summary(self) -> str:
        return inspect.getdoc(self.define) or ""
