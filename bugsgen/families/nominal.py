from bugsgen.families.common import SLOPE
from bugsgen.model.expressions import Item, Parameter, Trait
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head
from bugsgen.model.priors import Normal
from bugsgen.model.response_heads import Softmax

INTERCEPT = Parameter("intercept", "log odds against the lowest code", Normal(0, variance=9), "category")
POSITION = Parameter(
    "position",
    "place between the lowest code (0) and the highest (1)",
    Normal(0.5, 1),
    "category",
    start=lambda _: 0.5,
)


@ACCURACY.family
def nominal(categories: int) -> Head:
    """Unordered categories (Bock). The slope is positive if abler persons favour the highest code."""
    top = categories - 1
    between = (top * Item(POSITION, k) * Trait(SLOPE) + Item(INTERCEPT, k) for k in range(1, top))
    return Softmax((*between, top * Trait(SLOPE) + Item(INTERCEPT, top)))
