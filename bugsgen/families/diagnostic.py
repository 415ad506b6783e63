"""Families whose Q-matrix holds attributes, which a person has or has not."""

from functools import partial, reduce
from operator import add, mul
from typing import Literal

from bugsgen.families.common import EASINESS
from bugsgen.model.expressions import Binary, Expression, Has, Item, Needs, Number, Parameter
from bugsgen.model.family import ACCURACY, Terms
from bugsgen.model.head import Head
from bugsgen.model.priors import GAIN, SHARE, Beta, HalfT, PowerPrior
from bugsgen.model.response_heads import Bernoulli, Chance

ONE = Number(1)
# Together, these priors are flat where guess < 1 - slip.
GUESS = Parameter("guess", "chance of being right without the attributes", Beta(1, 2), start=lambda _: 0.3)
SLIP = Parameter(
    "slip",
    "chance of being wrong with the attributes",
    Beta(1, 1, SHARE),
    start=lambda _: 0.25,
    tie=lambda share, _: share * (ONE - Item(GUESS)),
)


def _gate(is_able: Expression) -> Head:
    return Chance(Item(GUESS) + (ONE - Item(SLIP) - Item(GUESS)) * is_able)


@ACCURACY.family
def dina(attributes: int) -> Head:
    """Right, but for a slip, with all of the item's attributes (Junker & Sijtsma)."""
    return _gate(reduce(mul, (ONE - Needs(k) * (ONE - Has(k)) for k in range(1, attributes + 1))))


@ACCURACY.family
def dino(attributes: int) -> Head:
    """Right, but for a slip, with any of the item's attributes (Templin & Henson)."""
    return _gate(ONE - reduce(mul, (ONE - Needs(k) * Has(k) for k in range(1, attributes + 1))))


@ACCURACY.family
def lcdm(terms: Terms, order: Literal["all", "1"] = "all") -> Head:
    """Main effects and interactions of the attributes, where one more never hurts (Henson et al.)."""

    def from_gain(gain: Expression, column: int | None) -> Expression:
        term = terms[(column or 0) - 1]
        lower: dict[tuple[int, ...], Expression] = {
            other: Item(effect, at) for at, other in enumerate(terms, 1) if set(other) < set(term)
        }
        # What each attribute of the term adds to the others, through the lower terms that hold it.
        added = [reduce(add, (each for other, each in lower.items() if k in other)) for k in term if lower]
        return gain - reduce(partial(Binary, "min"), added) if added else gain

    prior = PowerPrior(1, HalfT(2, df=7), GAIN)
    effect = Parameter(
        "effect", "what a term adds to the logit", prior, "term", start=lambda _: 1.0, tie=from_gain
    )
    kept = [(at, term) for at, term in enumerate(terms, 1) if order == "all" or len(term) == 1]
    products = (reduce(mul, map(Has, term), Item(effect, at)) for at, term in kept)
    return Bernoulli(reduce(add, products, EASINESS))
