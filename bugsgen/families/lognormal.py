"""The lognormal response-time model: the paper's ULRTM with one speed, its MLRTM with several."""

from bugsgen.model.expressions import Item, Trait
from bugsgen.model.family import TIME, Family, Location, Positive
from bugsgen.model.heads import Gaussian
from bugsgen.model.priors import InverseGamma, Normal, PowerPrior

LOGNORMAL = Family(
    name="lognormal",
    role=TIME,
    location=Location("xi", "time intensity", mean_prior=Normal(4.3, variance=2)),
    positives=(
        Positive("omega", "time precision", PowerPrior(-2, InverseGamma(1, 1)), start=lambda sd: 1 / sd),
    ),
    head=Gaussian(mean=Item("xi") - Trait(), precision=Item("omega", power=2)),
)
