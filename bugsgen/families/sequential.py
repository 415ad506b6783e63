from bugsgen.families.common import SPACING, ability, offsets
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head, Link
from bugsgen.model.response_heads import Bernoulli, Sequential


@ACCURACY.family
def sequential(categories: int, slopes: bool = False, link: Link = "logit") -> Head:
    """Steps that are tried in turn until one is failed (Tutz)."""
    linear = ability(slopes)
    return (
        Bernoulli(linear, link) if categories == 2 else Sequential(linear, offsets(SPACING, categories), link)
    )
