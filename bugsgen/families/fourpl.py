from bugsgen.families.common import GUESSING, ability
from bugsgen.model.expressions import Item, Parameter
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head, Link
from bugsgen.model.priors import Beta
from bugsgen.model.response_heads import Asymptotes

CEILING = Parameter("u", "upper asymptote", Beta(19, 2), start=lambda _: 0.95)


@ACCURACY.family
def fourpl(link: Link = "logit") -> Head:
    """Right or wrong, with slopes, guessing and slipping."""
    return Asymptotes(ability(slopes=True), Item(GUESSING), Item(CEILING), link)
