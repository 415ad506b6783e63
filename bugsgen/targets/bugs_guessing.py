"""The guessing mixture in the BUGS language, with an indicator E for each cell."""

import math

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.engagement import rapid_chances
from bugsgen.model.arrays import Values
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.time_heads import Weibull
from bugsgen.rendering import number
from bugsgen.targets.parts import Part

ZEROS_OFFSET = 100  # keeps the mean of the zeros trick positive
_MOST_ERRORS, _ONE_CELL = 6, 50  # of the deviance: its SDs, and what one unlikely indicator may add


def guessed_chances(top: int) -> list[str]:
    """The probability of each score for a guess."""
    won = ["", "chance", *(f"pow(chance, {points})" for points in range(2, top + 1))]
    return ["(1 - chance)", *(f"{each} * (1 - chance)" for each in won[1:top]), won[top]]


def guessed_survival(part: Part) -> str:
    return f"phi((mu_rapid - log({number(part.limit)})) / sd_rapid)"


def log_densities(part: Part, j: str, location: str, shape: str) -> list[str]:
    """Those of a log time, if it is engaged and if it is a guess. No one distribution of BUGS holds both."""
    y, ratio = part.name, f"ratio_{part.name}[{j}]"
    rest = (
        f"+ log({shape}) - pow({ratio}, {shape})"
        if isinstance(part.head, Weibull)
        else f"- {ratio} - loggam({shape})"
    )
    z = f"(log({y}[{j}]) - mu_rapid) / sd_rapid"
    constant = number(0.5 * math.log(2 * math.pi))
    return [
        f"{ratio} <- {y}[{j}] / exp({location})",
        f"engaged_{y}[{j}] <- {shape} * log({ratio}) {rest}",
        f"guessed_{y}[{j}] <- -{constant} - log(sd_rapid) - pow({z}, 2) / 2",
    ]


def indicator_inits(design: Design) -> np.ndarray:
    """The rough sorting of the cells, by person, any occasion, and item."""
    cells = design.guide.data.cells[ENGAGEMENT.name]
    at = tuple(each for each in (cells.person, cells.occasion, cells.item) if each is not None)
    values = np.ma.masked_all([each.max() + 1 for each in at], int)
    values[at] = cells.value >= 0.5
    return values


def given_indicators(design: Design, draw: Values) -> tuple[float, float]:
    """What knowing the indicators adds to the deviance: its mean over them, and the most that it may vary.

    A run does not save them, as they would outnumber all else.
    """
    rapid, engaged, guessed = rapid_chances(design, draw)
    (side,) = (side for side in design.model.sides if side.role == ENGAGEMENT)
    summed_out = sum(
        cohort.log_likelihood(np, side, cohort.own(draw), cohort.traits(draw)).sum()
        for cohort in design.cohorts
    )
    gap = np.where(rapid * (1 - rapid) > 0, guessed - engaged, 0)
    expected = np.where(rapid < 1, engaged, guessed) + rapid * gap
    sd = 2 * math.sqrt(rapid * (1 - rapid) @ gap**2)
    return 2 * (summed_out - expected.sum()), _MOST_ERRORS * sd + _ONE_CELL
