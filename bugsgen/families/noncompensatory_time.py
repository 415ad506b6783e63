from functools import reduce
from operator import add

from bugsgen.families.common import PRECISION
from bugsgen.model.expressions import Applied, Item, Loading, Parameter, Trait
from bugsgen.model.family import TIME
from bugsgen.model.head import Head
from bugsgen.model.priors import Normal
from bugsgen.model.time_heads import Gaussian

PART = Parameter("xi_part", "time intensity of one part", Normal(3, variance=9), "dimension")


@TIME.family
def noncompensatory(dimensions: int) -> Head:
    """An item's parts take their time one after another, each at its own speed."""
    parts = (
        Loading(k) * Applied("exp", Item(PART, k) - Trait(dimension=k)) for k in range(1, dimensions + 1)
    )
    return Gaussian(Applied("log", reduce(add, parts)), Item(PRECISION, power=2))
