"""Accuracy that depends on the cell's own time (Bolsinova, De Boeck and Tijmstra 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bugsgen.model.expressions import Expression, Number, Outcome, Parameter, Seen, Symbol
from bugsgen.model.family import TIME
from bugsgen.model.place import Place
from bugsgen.model.priors import Normal
from bugsgen.model.time_heads import Continuous

DEPENDENCE = Parameter(
    "dependence", "effect of the cell's time on accuracy", Normal(0, variance=1), spread=0.5
)
MEANINGS = {
    "residual": "z[n,i] is the standardised residual of the time, and 0 where there is no time",
    "log_time": "z[n,i] is logT[n,i], and its expected value where there is no time",
}


@dataclass(frozen=True)
class Dependence:
    """A dependence adds a coefficient of the item, times z, to the location of an accuracy cell."""

    on: str  # one of MEANINGS
    place: Place | None = field(default=None, compare=False)

    symbol = Symbol("z[n,i]")

    @property
    def is_centred(self) -> bool:
        """Whether z has a mean of 0 on every item and in every person."""
        return self.on == "residual"

    def z(self, head: Continuous, predictors: Sequence[Expression]) -> Expression:
        """From the head of the cell's time. A missing time leaves z at the value that is expected of it."""
        if self.is_centred:
            return Seen(TIME) * head.residual(Outcome(TIME), *predictors)
        return Outcome(TIME) + (Number(1) - Seen(TIME)) * head.typical(*predictors)
