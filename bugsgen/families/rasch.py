"""The Rasch model: the paper's URM with one ability, its MRM with several."""

from bugsgen.model.expressions import Item, Trait
from bugsgen.model.family import ACCURACY, Family, Location
from bugsgen.model.heads import Bernoulli
from bugsgen.model.priors import Normal

RASCH = Family(
    name="rasch",
    role=ACCURACY,
    location=Location("d", "easiness", mean_prior=Normal(0, variance=2)),
    head=Bernoulli(logit=Trait() + Item("d")),
)
