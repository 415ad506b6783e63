"""The interface that a measurement model fills in."""

from collections.abc import Callable
from dataclasses import dataclass

from bugsgen.model.expressions import Array, evaluate
from bugsgen.model.heads import Head
from bugsgen.model.priors import Normal, PowerPrior


@dataclass(frozen=True)
class Role:
    """One of the model's two sides, with the names that the paper gives to its parts."""

    name: str
    outcome: str  # the observed variable in generated code
    trait: str
    dim: str  # the result's name for the trait's dimensions


ACCURACY = Role("accuracy", "Y", "theta", "ability")
TIME = Role("time", "logT", "tau", "speed")


@dataclass(frozen=True)
class Location:
    """The item parameter that joins the item hierarchy. It is added to the linear predictor."""

    name: str
    meaning: str
    mean_prior: Normal

    @property
    def mean_name(self) -> str:
        return f"mu_{self.name}"


@dataclass(frozen=True)
class Positive:
    """A positive item parameter with an independent prior."""

    name: str
    meaning: str
    prior: PowerPrior
    start: Callable[[Array], Array]  # from the SD of each item's residuals


@dataclass(frozen=True)
class Family:
    name: str
    role: Role
    location: Location
    head: Head
    positives: tuple[Positive, ...] = ()

    def arguments(self, item: Callable[[str], Array], trait: Array) -> list[Array]:
        """The head's arguments, given a look-up of item parameters and the Q-weighted trait."""
        return [evaluate(predictor, item, trait) for predictor in self.head.predictors]

    @property
    def direction(self) -> float:
        """How the linear predictor moves with the trait: up with ability, down with speed."""
        return self.arguments(lambda _: 1.0, 1.0)[0] - self.arguments(lambda _: 1.0, 0.0)[0]
