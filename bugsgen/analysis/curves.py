"""Each item's expected score and information along one ability, with the others at zero."""

import numpy as np

from bugsgen.analysis.posterior import Posterior
from bugsgen.data.dataset import Cells
from bugsgen.likelihood.grid import Grid
from bugsgen.model.block import MOST_CATEGORIES
from bugsgen.model.family import ACCURACY, Role
from bugsgen.model.response_heads import Discrete

_DELTA = 1e-4


def item_curves(posterior: Posterior, dimension: int, abilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both as (item, ability), at the posterior means of the item parameters."""
    design = posterior.design
    population = design.population
    zeros: dict[Role | str, np.ndarray] = {
        side.role: np.zeros((len(population.positions(side)), len(abilities))) for side in population.sides
    }
    unit = np.tile(
        np.eye(design.layout.loadings[ACCURACY].shape[1])[:, [dimension]], (len(population.times), 1)
    )
    traits, step = unit * abilities, unit * _DELTA
    expected, information = np.empty((2, len(design.data.items), len(abilities)))
    for panel in design.everyone.panels[ACCURACY]:
        row, point = np.indices((len(panel.rows), len(abilities))).reshape(2, -1)
        centred = dict.fromkeys(panel.cells.columns, 0.0 * row)  # and without a time
        grid = Grid(Cells(point, row, 0.0 * row, None, centred), len(abilities), len(panel.rows))
        head = panel.head
        here, beside = (
            panel.arguments(np, posterior.means, zeros | {ACCURACY: at}, grid)
            for at in (traits, traits + step)
        )
        expected[panel.rows.items], variance = head.moments(np, *here)
        if isinstance(head, Discrete) and head.top < MOST_CATEGORIES:
            roots = np.sqrt(head.probabilities(np, *beside)) - np.sqrt(head.probabilities(np, *here))
            information[panel.rows.items] = 4 * ((roots / _DELTA) ** 2).sum(axis=0)
        else:  # counts, whose mean holds all their information
            slope = (head.moments(np, *beside)[0] - expected[panel.rows.items]) / _DELTA
            information[panel.rows.items] = slope**2 / variance
    return expected, information
