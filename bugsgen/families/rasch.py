from bugsgen.families.common import ability
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head, Link
from bugsgen.model.response_heads import Bernoulli


@ACCURACY.family
def rasch(link: Link = "logit") -> Head:
    """Right or wrong, with equal slopes: the paper's URM and MRM."""
    return Bernoulli(ability(slopes=False), link)
