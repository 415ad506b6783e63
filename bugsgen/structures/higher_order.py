from collections.abc import Iterator

from bugsgen.model.side import Side
from bugsgen.model.structure import Cause, Latent, Structure, Times


@Structure
def higher_order(side: Side, times: Times) -> Iterator[Latent]:
    """Each dimension is a loading times one general factor, plus an error."""
    trait, count = side.role.trait, len(side.measured)
    if count < 3:
        raise ValueError(
            f"needs three dimensions or more to tell the loadings apart, and {trait} has {count}"
        )
    for occasion in times:
        yield (general := Latent(f"{trait}_general", None, occasion, mean="zero"))
        yield Latent(trait, range(count), occasion, is_factor=False, causes=(Cause(general),))
