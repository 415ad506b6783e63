"""The interface that a measurement model fills in."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from bugsgen.model.expressions import Parameter
from bugsgen.model.head import Head
from bugsgen.model.priors import Normal

# Each set of attributes that some item needs together, by their numbers from 1. The smaller come first.
type Terms = tuple[tuple[int, ...], ...]
FROM_THE_QMATRIX = "dimensions", "attributes", "terms"  # the arguments of a family that are no options


@dataclass(frozen=True)
class Role:
    """A role is a kind of outcome, such as accuracy, with the names that the paper gives to its parts."""

    name: str
    outcome: str  # the observed variable in generated code
    trait: str
    dim: str  # the result's name for the trait's dimensions
    location: Parameter  # the item parameter that joins the item hierarchy
    direction: int  # how the outcome moves with the trait
    # The scale of the default Huang-Wand prior. One far above a trait's SD would count against high
    # correlations, so it is a modest SD; the tail is heavy enough for several times that.
    trait_scale: float

    def family(self, define: Callable[..., Head]) -> Family:
        """Declare a family for this side."""
        return Family(self, define)


_EASINESS = Parameter("d", "easiness", Normal(0, variance=25), paper_prior=Normal(0, variance=2), spread=2.5)
_INTENSITY = Parameter("xi", "time intensity", Normal(4, variance=25), paper_prior=Normal(4.3, variance=2))
_APPEAL = Parameter("e", "log odds of an engaged answer", Normal(3, variance=4))
_OMISSIBILITY = Parameter("o", "log odds of an omission", Normal(-3, variance=9))
ACCURACY = Role("accuracy", "Y", "theta", "ability", _EASINESS, direction=1, trait_scale=0.7)
TIME = Role("time", "logT", "tau", "speed", _INTENSITY, direction=-1, trait_scale=0.2)
# Nobody observes engagement: whether a cell is an attempt at a solution, or a rapid guess.
ENGAGEMENT = Role("engagement", "E", "zeta", "engagement", _APPEAL, direction=1, trait_scale=0.7)
OMISSION = Role("omission", "O", "nu", "omission", _OMISSIBILITY, direction=1, trait_scale=0.7)
ROLES = ACCURACY, TIME, ENGAGEMENT, OMISSION


@dataclass(frozen=True)
class Family:
    """A function that gives a head. Its name, docstring and arguments are the family's own.

    An argument named `dimensions` gets the number of dimensions, and one named `categories` the number of
    an item's categories. One named `centre` gets a typical time in seconds. Any other is an option, whose
    annotation says what it takes. A family that takes the number of `attributes`, or their `terms`, reads
    the Q-matrix's columns as attributes.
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

    @property
    def has_attributes(self) -> bool:
        return bool({"attributes", "terms"} & self.arguments.keys())
