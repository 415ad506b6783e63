"""Whether each cell is a rapid guess, under one draw that holds the persons."""

import numpy as np
from scipy.special import expit

from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.guessing import Mixture


def rapid_chances(design: Design, draw: Values, dtype: type = float) -> np.ndarray:
    """For each cell of the engagement side, as rows: the probability that it is a guess, given the data.

    Two more rows hold the cell's log density if it is engaged, and if it is a guess.
    """
    found: np.ndarray = np.empty((3, len(design.data.cells[ENGAGEMENT.name])), dtype)
    for panel, arguments in design.cell_arguments(draw, dtype, [ENGAGEMENT]):
        assert isinstance(panel.head, Mixture)
        engaged, guessed = panel.head.log_densities(np, *arguments)
        found[:, panel.positions] = expit(guessed - engaged - arguments[0]), engaged, guessed
    return found
