from bugsgen.model.expressions import Item, Trait
from bugsgen.model.family import OMISSION
from bugsgen.model.head import Head
from bugsgen.model.response_heads import Bernoulli


@OMISSION.family
def rasch() -> Head:
    """An item that was reached is omitted, or answered (Holman & Glas)."""
    return Bernoulli(Trait() + Item(OMISSION.location))
