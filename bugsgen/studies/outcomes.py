"""Outcomes for a design's cells, drawn under given values of all its variables."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values
from bugsgen.model.family import ACCURACY, ENGAGEMENT, OMISSION, ROLES, TIME, Role
from bugsgen.model.guessing import Mixture


def with_outcomes(design: Design, draw: Values, rng: np.random.Generator) -> Design:
    """A simulated data set on these cells. An omitted cell then has neither a response nor a time."""
    data = drawn_cells(design, draw, rng)
    if (reached := data.cells.get(OMISSION.name)) is not None:
        omitted = reached.select(reached.value == 1)
        kept = {name: each.select(data.matches(each, omitted) < 0) for name, each in data.cells.items()}
        data = replace(data, cells=kept | {OMISSION.name: reached})
    return Design(design.model, data)


def drawn_cells(design: Design, draw: Values, rng: np.random.Generator) -> Data:
    """The design's data with a new outcome in every cell."""
    if not design.model.dependence:
        return _drawn(design, draw, rng, ROLES)
    timed = Design(design.model, _drawn(design, draw, rng, [TIME]))
    return _drawn(timed, draw, rng, [role for role in ROLES if role != TIME])


def _drawn(design: Design, draw: Values, rng: np.random.Generator, roles: Collection[Role]) -> Data:
    data = design.data
    values = {name: cells.value.copy() for name, cells in data.cells.items()}
    for panel, arguments in design.cell_arguments(draw, roles=roles):
        outcomes = panel.head.sample(rng, *arguments)
        values[panel.role.name][panel.positions] = panel.block.recorded(outcomes)
        if isinstance(panel.head, Mixture):  # its cohort's responses and times are drawn by now
            guessed = data.cells[ENGAGEMENT.name].select(panel.positions).select(outcomes == 0)
            guesses = panel.head.guesses(rng, *(each[outcomes == 0] for each in arguments))
            for role, own in zip((ACCURACY, TIME), guesses, strict=True):
                at = data.matches(guessed, data.cells[role.name])
                values[role.name][at[at >= 0]] = panel.rows.formula.partners[role].recorded(own)[at >= 0]
    return replace(
        data, cells={name: replace(cells, value=values[name]) for name, cells in data.cells.items()}
    )
