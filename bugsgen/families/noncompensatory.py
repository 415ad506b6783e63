from bugsgen.families.common import SLOPE
from bugsgen.model.expressions import Item, Loading, Parameter, Trait
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head
from bugsgen.model.priors import Normal
from bugsgen.model.response_heads import Conjunctive

PART = Parameter("d_part", "easiness of one required part", Normal(0, variance=4), "dimension")


@ACCURACY.family
def noncompensatory(dimensions: int, slopes: bool = False) -> Head:
    """Right only with a success on every required dimension (Sympson, Whitely)."""
    parts = range(1, dimensions + 1)
    logits = (Trait(SLOPE if slopes else None, k) + Item(PART, k) for k in parts)
    return Conjunctive(tuple(logits), tuple(map(Loading, parts)))
