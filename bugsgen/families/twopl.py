from bugsgen.families.common import ability
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head, Link
from bugsgen.model.response_heads import Bernoulli


@ACCURACY.family
def twopl(link: Link = "logit") -> Head:
    """Right or wrong, with slopes."""
    return Bernoulli(ability(slopes=True), link)
