from bugsgen.families.common import ability, offsets
from bugsgen.model.expressions import Parameter
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head, Link
from bugsgen.model.priors import LogNormal, PowerPrior
from bugsgen.model.response_heads import Bernoulli, Cumulative

GAP = Parameter(
    "gap",
    "fall in easiness from the threshold before",
    PowerPrior(1, LogNormal(0, 1)),
    "category",
    start=lambda _: 1.5,
)


@ACCURACY.family
def graded(categories: int, link: Link = "logit") -> Head:
    """Ordered categories with slopes and cumulative thresholds (Samejima)."""
    linear = ability(slopes=True)
    return Bernoulli(linear, link) if categories == 2 else Cumulative(linear, offsets(GAP, categories), link)
