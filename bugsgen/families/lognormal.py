from bugsgen.families.common import INTENSITY, PRECISION, TIME_SLOPE
from bugsgen.model.expressions import Item, Trait
from bugsgen.model.family import TIME
from bugsgen.model.head import Head
from bugsgen.model.time_heads import Gaussian


@TIME.family
def lognormal(slopes: bool = False) -> Head:
    """Normal log times: the paper's ULRTM and MLRTM."""
    return Gaussian(INTENSITY - Trait(TIME_SLOPE if slopes else None), Item(PRECISION, power=2))
