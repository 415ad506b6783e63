"""The observed cells under one draw, beside a replicate of them that the draw generates."""

from collections.abc import Callable, Iterator

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.engagement import rapid_chances
from bugsgen.model.arrays import Values
from bugsgen.model.block import Block
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME, Role

# Rows of values for some cells of a block, from their outcomes and their head's arguments.
type Measure = Callable[[Block, np.ndarray, list[np.ndarray], np.random.Generator], list[np.ndarray]]

TINY = 1e-12  # a variance
_CELLS_IN_CACHE = 2**15


def measured(
    design: Design, draw: Values, measure: Measure, rng: np.random.Generator
) -> dict[Role, np.ndarray]:
    """For each observed side that has cells, as (row, cell) in single precision."""
    found: dict[Role, np.ndarray] = {}
    roles = [side.role for side in design.model.sides if side.role != ENGAGEMENT]
    for panel, arguments in design.cell_arguments(draw, np.float32, roles):
        for first in range(0, len(panel.cells), _CELLS_IN_CACHE):
            span = slice(first, first + _CELLS_IN_CACHE)
            observed = panel.cells.value[span].astype(np.float32)
            rows = measure(panel.block, observed, [each[span] for each in arguments], rng)
            if panel.role not in found:
                found[panel.role] = np.empty((len(rows), len(design.data.cells[panel.role.name])), np.float32)
            places = span if isinstance(panel.positions, slice) else panel.positions[span]
            for whole, row in zip(found[panel.role], rows, strict=True):
                whole[places] = row
    return found


def guesses(design: Design, draw: Values, rng: np.random.Generator) -> Iterator[tuple[Role, np.ndarray]]:
    """The responses and the times that one draw of each cell's engagement makes guesses.

    Given that draw the other cells follow their families, so checks leave these out.
    """
    if design.model.side(ENGAGEMENT):
        data, chances = design.data, rapid_chances(design, draw, np.float32)[0]
        guessed = data.cells[ENGAGEMENT.name].select(rng.random(len(chances)) < chances)
        for role in (ACCURACY, TIME):
            at = data.matches(guessed, data.cells[role.name])
            yield role, at[at >= 0]


class Residuals:
    """These are a side's cells against their means. `raw` has two rows: the observed and the replicated."""

    def __init__(self, rows: np.ndarray) -> None:
        self.expected, self.variance, self.raw = rows[0], rows[1], rows[2:]


def residuals(design: Design, draw: Values, rng: np.random.Generator) -> dict[Role, Residuals]:
    """A replicate is censored as the data are, so the two are alike under the model."""
    found = measured(design, draw, _with_replicate, rng)
    for role, at in guesses(design, draw, rng):
        found[role][1:, at] = np.c_[[TINY, 0, 0]]
    return {role: Residuals(rows) for role, rows in found.items()}


def _with_replicate(
    block: Block, observed: np.ndarray, arguments: list[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    mean, variance = block.head.moments(np, *arguments)
    replicate = np.minimum(block.head.sample(rng, *arguments), np.float32(block.log_limit))
    return [mean, np.maximum(variance, TINY), observed - mean, replicate - mean]
