"""The observed cells under one draw, beside a replicate of them that the draw generates."""

from dataclasses import dataclass

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.engagement import rapid_chances
from bugsgen.model.arrays import Values
from bugsgen.model.block import Block
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME, Role

_CELLS_IN_CACHE = 2**15
_TINY = 1e-12  # a variance


@dataclass(frozen=True)
class Residuals:
    """For each cell of a side. Where there are two rows, they are the observed and the replicated."""

    expected: np.ndarray
    variance: np.ndarray
    raw: np.ndarray
    surprise: np.ndarray  # minus the log density


def residuals(design: Design, draw: Values, rng: np.random.Generator) -> dict[Role, Residuals]:
    """In single precision. A replicate is censored as the data are, so the two are alike under the model.

    In a mixture each cell's engagement is drawn, and a guess then counts for nothing.
    """
    found = {
        side.role: np.empty((6, len(design.data.cells[side.role.name])), np.float32)
        for side in design.model.sides
        if side.role != ENGAGEMENT
    }
    for panel, arguments in design.cell_arguments(draw, np.float32, found):
        is_whole = isinstance(panel.positions, slice)
        rows = found[panel.role] if is_whole else np.empty((6, len(panel.cells)), np.float32)
        for first in range(0, len(panel.cells), _CELLS_IN_CACHE):
            span = slice(first, first + _CELLS_IN_CACHE)
            observed = panel.cells.value[span].astype(np.float32)
            _fill(rows[:, span], panel.block, observed, [each[span] for each in arguments], rng)
        if not is_whole:
            found[panel.role][:, panel.positions] = rows
    if design.model.side(ENGAGEMENT):
        data, chances = design.data, rapid_chances(design, draw, np.float32)[0]
        guesses = data.cells[ENGAGEMENT.name].select(rng.random(len(chances)) < chances)
        for role in (ACCURACY, TIME):
            at = data.matches(guesses, data.cells[role.name])
            found[role][1:, at[at >= 0]] = np.c_[[_TINY, 0, 0, 0, 0]]
    return {role: Residuals(rows[0], rows[1], rows[2:4], rows[4:]) for role, rows in found.items()}


def _fill(
    rows: np.ndarray,
    block: Block,
    observed: np.ndarray,
    arguments: list[np.ndarray],
    rng: np.random.Generator,
) -> None:
    head, limit = block.head, np.float32(block.log_limit)
    mean, variance = head.moments(np, *arguments)
    rows[0], rows[1] = mean, np.maximum(variance, _TINY)
    for row, outcome in enumerate([observed, np.minimum(head.sample(rng, *arguments), limit)]):
        density = head.log_density(np, outcome, *arguments)
        if (over := outcome >= limit).any():
            density[over] = head.log_survival(np, limit, *(each[over] for each in arguments))
        rows[2 + row], rows[4 + row] = outcome - mean, -density
