import math
from collections.abc import Iterator

from bugsgen.model.side import Side
from bugsgen.model.structure import Cause, Latent, Structure, Times


@Structure
def growth(side: Side, times: Times) -> Iterator[Latent]:
    """On each occasion a trait is a level, plus a slope times the time since the first, plus an error."""
    if None in times:
        raise ValueError("needs occasions; name their column, as in occasions by wave")
    if len(times) < 3:
        raise ValueError("needs three occasions or more to tell a slope from the errors")
    if not all(map(math.isfinite, times.values())):
        raise ValueError("needs occasions that are numbers, such as 0, 6 and 18 months")
    trait, dimensions = side.role.trait, range(len(side.dimensions))
    yield (level := Latent(f"{trait}_level", dimensions))
    yield (slope := Latent(f"{trait}_slope", dimensions, mean="own", reach=max(map(abs, times.values()))))
    for occasion, time in times.items():
        causes = Cause(level, 1), Cause(slope, time)
        yield Latent(trait, dimensions, occasion, mean="zero", is_factor=False, causes=causes)
