from bugsgen.families.common import INTENSITY, SHAPE_PRIOR
from bugsgen.model.expressions import Item, Parameter, Trait
from bugsgen.model.family import TIME
from bugsgen.model.head import Head
from bugsgen.model.time_heads import GammaTime

SHAPE = Parameter("shape", "shape", SHAPE_PRIOR, start=lambda sd: 0.5 + sd**-2)


@TIME.family
def gamma() -> Head:
    """Gamma times, with a shape for each item."""
    return GammaTime(INTENSITY - Trait(), Item(SHAPE))
