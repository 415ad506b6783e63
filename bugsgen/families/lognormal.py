from dataclasses import replace

from bugsgen.families.common import INTENSITY, SLOPE
from bugsgen.model.expressions import Item, Parameter, Trait
from bugsgen.model.family import TIME
from bugsgen.model.head import Head
from bugsgen.model.priors import HalfT, InverseGamma, PowerPrior
from bugsgen.model.time_heads import Gaussian

PRECISION = Parameter(
    "omega",
    "time precision",
    PowerPrior(-1, HalfT(1, df=3)),
    start=lambda sd: 1 / sd,
    paper_prior=PowerPrior(-2, InverseGamma(1, 1)),
)
TIME_SLOPE = replace(SLOPE, name="phi", meaning="time slope")


@TIME.family
def lognormal(slopes: bool = False) -> Head:
    """Normal log times: the paper's ULRTM and MLRTM."""
    return Gaussian(INTENSITY - Trait(TIME_SLOPE if slopes else None), Item(PRECISION, power=2))
