from bugsgen.families.common import GUESSING, ability
from bugsgen.model.expressions import Item, Number
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head, Link
from bugsgen.model.response_heads import Asymptotes


@ACCURACY.family
def threepl(link: Link = "logit") -> Head:
    """Right or wrong, with slopes and guessing."""
    return Asymptotes(ability(slopes=True), Item(GUESSING), Number(1), link)
