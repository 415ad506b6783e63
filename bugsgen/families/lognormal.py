from bugsgen.families.common import INTENSITY, SLOPE_PRIOR
from bugsgen.model.expressions import Item, Parameter, Trait
from bugsgen.model.family import TIME
from bugsgen.model.head import Head
from bugsgen.model.priors import InverseGamma, PowerPrior
from bugsgen.model.time_heads import Gaussian

PRECISION = Parameter("omega", "time precision", PowerPrior(-2, InverseGamma(1, 1)), start=lambda sd: 1 / sd)
TIME_SLOPE = Parameter("phi", "time slope", SLOPE_PRIOR, "dimension", start=lambda _: 1.0)


@TIME.family
def lognormal(slopes: bool = False) -> Head:
    """Normal log times: the paper's ULRTM and MLRTM."""
    return Gaussian(INTENSITY - Trait(TIME_SLOPE if slopes else None), Item(PRECISION, power=2))
