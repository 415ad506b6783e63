from bugsgen.families.common import INTENSITY, SHAPE_PRIOR
from bugsgen.model.expressions import Item, Parameter, Trait
from bugsgen.model.family import TIME
from bugsgen.model.head import Head
from bugsgen.model.time_heads import Weibull

SHAPE = Parameter("shape", "shape", SHAPE_PRIOR, start=lambda sd: 1 / sd)


@TIME.family
def weibull() -> Head:
    """Weibull times, with a shape for each item."""
    return Weibull(INTENSITY - Trait(), Item(SHAPE))
