"""Parameters and predictors that several families share."""

from dataclasses import replace

from bugsgen.model.expressions import Expression, Item, Parameter, Trait
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.priors import RELATIVE, Beta, HalfT, InverseGamma, LogNormal, Normal, PowerPrior
from bugsgen.model.response_heads import Bernoulli, Discrete, Softmax

EASINESS, INTENSITY = Item(ACCURACY.location), Item(TIME.location)
SHAPE_PRIOR = PowerPrior(1, LogNormal(1, variance=1))
POSITIVE_SLOPE_PRIOR = PowerPrior(1, LogNormal(0, variance=0.25), RELATIVE)
SLOPE = Parameter(
    "a",
    "slope",
    Normal(1, variance=1, unit=RELATIVE),
    "dimension",
    start=lambda _: 1.0,
    paper_prior=POSITIVE_SLOPE_PRIOR,
)
GUESSING = Parameter("c", "lower asymptote", Beta(5, 17), start=lambda _: 0.15)
SPACING = Parameter("spacing", "fall in easiness from the step before", Normal(0, variance=9), "category")
PRECISION = Parameter(
    "omega",
    "time precision",
    PowerPrior(-1, HalfT(1, df=3)),
    start=lambda sd: 1 / sd,
    paper_prior=PowerPrior(-2, InverseGamma(1, 1)),
)
TIME_SLOPE = replace(SLOPE, name="phi", meaning="time slope")


def ability(slopes: bool) -> Expression:
    return Trait(SLOPE if slopes else None) + EASINESS


def offsets(fall: Parameter, categories: int) -> tuple[Expression, ...]:
    """Each step's easiness less the item's mean, from the falls between neighbouring steps."""
    steps = categories - 1
    return tuple(
        _weighted(fall, {s: (steps - s + 1) / steps - (s <= step) for s in range(2, categories)})
        for step in range(1, categories)
    )


def adjacent(linear: Expression, fall: Parameter, categories: int) -> Discrete:
    """Log odds of linear + offset for each category against the one below."""
    steps = categories - 1
    if steps == 1:
        return Bernoulli(linear)
    logits = []
    for step in range(1, steps):  # the sum of the offsets so far, which ends at zero
        weights = {s: step * (steps - s + 1) / steps - max(step - s + 1, 0) for s in range(2, categories)}
        logits.append(step * linear + _weighted(fall, weights))
    return Softmax((*logits, steps * linear))


def _weighted(parameter: Parameter, weights: dict[int, float]) -> Expression:
    (column, weight), *others = weights.items()
    total = weight * Item(parameter, column)
    for column, weight in others:
        term = abs(weight) * Item(parameter, column)
        total = total + term if weight > 0 else total - term
    return total
