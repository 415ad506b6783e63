"""The likelihood of the observed cells, given persons and items."""

from collections.abc import Mapping

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.model.model import Model, Side


def cell_log_likelihood(side: Side, data: Data, draw: Mapping[str, np.ndarray]) -> np.ndarray:
    """The log density of each observed cell of a side, under one draw."""
    cells = data.cells[side.role.name]
    trait = (draw[side.role.trait][cells.person] * side.loadings(data.items)[cells.item]).sum(axis=1)
    arguments = side.family.arguments(lambda name: draw[name][cells.item], trait)
    return side.family.head.log_density(np, cells.value, *arguments)


def deviance(model: Model, data: Data, draw: Mapping[str, np.ndarray]) -> float:
    return -2 * sum(float(cell_log_likelihood(side, data, draw).sum()) for side in model.sides)
