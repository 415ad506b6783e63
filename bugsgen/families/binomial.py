from bugsgen.families.common import ability
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head
from bugsgen.model.response_heads import Binomial


@ACCURACY.family
def binomial(trials: int) -> Head:
    """Successes in repeated attempts."""
    return Binomial(ability(slopes=False), trials)
