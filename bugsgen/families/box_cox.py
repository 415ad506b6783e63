import math

from bugsgen.families.common import INTENSITY, PRECISION, TIME_SLOPE
from bugsgen.model.expressions import Item, Parameter, Trait
from bugsgen.model.family import TIME
from bugsgen.model.head import Head
from bugsgen.model.priors import Normal
from bugsgen.model.time_heads import BoxCox

POWER = Parameter(
    "power", "power of the transform, which is the log at 0", Normal(0, variance=1), shared=True
)


@TIME.family
def box_cox(centre: float, slopes: bool = False) -> Head:
    """Times that are normal after a power transform (Klein Entink, van der Linden & Fox)."""
    mean = INTENSITY - Trait(TIME_SLOPE if slopes else None)
    return BoxCox(mean, Item(PRECISION, power=2), Item(POWER), math.log(centre))
