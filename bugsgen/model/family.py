"""The interface that a measurement model fills in."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from bugsgen.model.expressions import Parameter
from bugsgen.model.head import Head
from bugsgen.model.priors import Normal


@dataclass(frozen=True)
class Role:
    """A role is a kind of outcome, such as accuracy, with the names that the paper gives to its parts."""

    name: str
    outcome: str  # the observed variable in generated code
    trait: str
    dim: str  # the result's name for the trait's dimensions
    location: Parameter  # the item parameter that joins the item hierarchy
    direction: int  # how the outcome moves with the trait
    # The scales of the default Huang-Wand priors. One far above a trait's SD would count against high
    # correlations, so the traits' is a modest SD; the tail is heavy enough for several times that.
    trait_scale: float
    location_scale: float

    @property
    def mean_name(self) -> str:
        return f"mu_{self.location.name}"

    def family(self, define: Callable[..., Head]) -> Family:
        """Declare a family for this side."""
        return Family(self, define)


_EASINESS = Parameter("d", "easiness", Normal(0, variance=25), paper_prior=Normal(0, variance=2))
_INTENSITY = Parameter("xi", "time intensity", Normal(4, variance=25), paper_prior=Normal(4.3, variance=2))
ACCURACY = Role(
    "accuracy", "Y", "theta", "ability", _EASINESS, direction=1, trait_scale=0.7, location_scale=2.5
)
TIME = Role("time", "logT", "tau", "speed", _INTENSITY, direction=-1, trait_scale=0.2, location_scale=1)


@dataclass(frozen=True)
class Family:
    """A function that gives a head. Its name, docstring and arguments are the family's own.

    An argument named `dimensions` gets the number of dimensions, and one named `categories` the number of
    an item's categories. Any other is an option, whose annotation says what it takes.
    """

    role: Role
    define: Callable[..., Head]

    @property
    def name(self) -> str:
        return self.define.__name__

    @property
    def summary(self) -> str:
        return inspect.getdoc(self.define) or ""

    @property
    def arguments(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.define).parameters)
