from bugsgen.families.common import ability
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head
from bugsgen.model.response_heads import Poisson


@ACCURACY.family
def poisson() -> Head:
    """Counts (Rasch). The trait raises the count, so for errors it is proneness to them."""
    return Poisson(ability(slopes=False))
