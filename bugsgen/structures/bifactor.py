from collections.abc import Iterator
from functools import partial

from bugsgen.model.side import Side
from bugsgen.model.structure import Latent, Structure, Times


@partial(Structure, adds_general=True)
def bifactor(side: Side, times: Times) -> Iterator[Latent]:
    """Every item loads on `general`, and the Q-matrix gives specific dimensions, independent of all else."""
    if side.qmatrix is None:
        raise ValueError(f"needs the specific dimensions as a Q-matrix, as in {side.role.name} ~ family(Q)")
    for occasion in times:
        # A mean of theirs could not be told from the general one, or from a shift of their items.
        yield Latent(side.role.trait, range(1, len(side.measured)), occasion, mean="zero", is_factor=False)
