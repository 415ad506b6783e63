"""Each item's expected score and information along one ability, with the others at zero."""

import numpy as np

from bugsgen.analysis.posterior import Posterior
from bugsgen.data.dataset import Cells
from bugsgen.likelihood.grid import Grid
from bugsgen.model.block import MOST_CATEGORIES
from bugsgen.model.family import ACCURACY
from bugsgen.model.response_heads import Discrete

_DELTA = 1e-4


def item_curves(posterior: Posterior, dimension: int, abilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both as (item, ability), at the posterior means of the item parameters."""
    design = posterior.design
    traits = np.eye(design.layout.loadings[ACCURACY].shape[1])[:, [dimension]] * abilities
    step = _DELTA * (np.arange(len(traits)) == dimension)[:, None]
    others = {role: np.zeros((q.shape[1], len(abilities))) for role, q in design.layout.loadings.items()}
    expected, information = np.empty((2, len(design.data.items), len(abilities)))
    for panel in design.everyone.panels[ACCURACY]:
        item, point = np.indices((len(panel.items), len(abilities))).reshape(2, -1)
        grid = Grid(Cells(point, item, 0.0 * item), len(abilities), len(panel.items))
        head = panel.head
        here, beside = (
            panel.arguments(np, posterior.means, others | {ACCURACY: at}, grid)
            for at in (traits, traits + step)
        )
        expected[panel.items], variance = head.moments(np, *here)
        if isinstance(head, Discrete) and head.top < MOST_CATEGORIES:
            roots = np.sqrt(head.probabilities(np, *beside)) - np.sqrt(head.probabilities(np, *here))
            information[panel.items] = 4 * ((roots / _DELTA) ** 2).sum(axis=0)
        else:  # counts, whose mean holds all their information
            slope = (head.moments(np, *beside)[0] - expected[panel.items]) / _DELTA
            information[panel.items] = slope**2 / variance
    return expected, information
