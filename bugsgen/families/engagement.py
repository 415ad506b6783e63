from bugsgen.model.expressions import Item, Least, Parameter, Trait
from bugsgen.model.family import ENGAGEMENT, TIME
from bugsgen.model.guessing import Engaged
from bugsgen.model.head import Head
from bugsgen.model.priors import LEAD, Beta, LogNormal, PowerPrior

# A lead near 0 would let the guesses pass for the engaged cells of the quickest item.
_LEAD_PRIOR = PowerPrior(1, LogNormal(0.7, variance=0.16), LEAD)
_SD_PRIOR = PowerPrior(1, LogNormal(-0.5, variance=0.16))
CHANCE = Parameter("chance", "probability that a guess is right", Beta(2, 4), shared=True, start=None)
MEAN = Parameter(
    "mu_rapid",
    "mean log time of a guess",
    _LEAD_PRIOR,
    shared=True,
    start=None,
    tie=lambda lead, _: Least(TIME.location) - lead,
)
SD = Parameter("sd_rapid", "SD of the log time of a guess", _SD_PRIOR, shared=True, start=None)


@ENGAGEMENT.family
def rasch() -> Head:
    """A cell is engaged and follows the model, or else it is a rapid guess (Wang & Xu; Ulitzsch et al.)."""
    linear = Trait() + Item(ENGAGEMENT.location)
    return Engaged(linear, chance=Item(CHANCE), mean=Item(MEAN), precision=Item(SD, power=-2))
