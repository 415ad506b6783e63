"""Which traits the tuned form does not centre.

Given the persons, a Gibbs step moves a covariance by about 1 / sqrt(N) of its size. That is slow where the
cells say little about a trait's remainder: the part of it that the other traits leave open. Such a trait is
better written as a regression on the others plus an SD times a standard normal, so that one step moves
every person. It makes an iteration several times dearer, so it is kept for where it pays.
"""

from collections.abc import Iterator

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.priors import HuangWand
from bugsgen.model.side import Side

# What a person's cells on one dimension are worth, in right-or-wrong items.
_ONE_ITEM, _FEW_ITEMS, _A_TIME = 1.5, 8, 2
_MANY_PERSONS = 600  # with fewer, even a centred step is long enough


def _worth(design: Design, side: Side) -> np.ndarray:
    """For each dimension, in the average person. A varying coefficient, often near 0 for all, gets 0."""
    data = design.data
    by_item = data.counts(side.role) / len(data.persons)
    for block, members in zip(side.blocks, side.members(data.items), strict=True):
        by_item[members] *= getattr(block.head, "top", _A_TIME)
    return by_item @ design.layout.loadings[side.role]


def non_centred(design: Design) -> Iterator[int]:
    """Positions in the person vector: speeds first, and within a side the best measured first.

    Each side's best measured trait stays centred. An inverse Wishart keeps remainders from becoming small,
    so under it only a trait with a single item needs this. Over occasions it costs as much as it gains.
    """
    model, population = design.model, design.population
    prior = model.priors.get(population.matrix)
    may_be_small = isinstance(prior, HuangWand) and len(design.group) >= _MANY_PERSONS
    for side in reversed(model.sides):
        worth = np.empty(0) if side.structure or model.occasions or model.classes else _worth(design, side)
        for dimension in np.argsort(-worth, kind="stable")[1:].tolist():
            if worth[dimension] < (_FEW_ITEMS if may_be_small else _ONE_ITEM):
                yield int(population.positions(side)[dimension])
