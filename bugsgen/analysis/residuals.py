"""The observed cells under one draw, beside a replicate of them that the draw generates."""

from dataclasses import dataclass

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values
from bugsgen.model.family import Role


@dataclass(frozen=True)
class Residuals:
    """For each cell of a side. Where there are two rows, they are the observed and the replicated."""

    expected: np.ndarray
    variance: np.ndarray
    raw: np.ndarray
    surprise: np.ndarray  # minus the log density

    @property
    def pearson(self) -> np.ndarray:
        return self.raw / np.sqrt(self.variance)


def residuals(design: Design, draw: Values, rng: np.random.Generator) -> dict[Role, Residuals]:
    """A replicate is censored as the data are, so the two are alike under the model."""
    found = {}
    for side in design.model.sides:
        rows = np.empty((6, len(design.data.cells[side.role.name])))
        found[side.role] = Residuals(rows[0], rows[1], rows[2:4], rows[4:])
    for panel, arguments in design.cell_arguments(draw):
        head, limit, own = panel.head, panel.block.log_limit, found[panel.role]
        at = panel.positions
        mean, variance = head.moments(np, *arguments)
        own.expected[at], own.variance[at] = mean, np.maximum(variance, 1e-12)
        for row, outcome in enumerate([panel.cells.value, np.minimum(head.sample(rng, *arguments), limit)]):
            density = head.log_density(np, outcome, *arguments)
            if (over := outcome >= limit).any():
                density[over] = head.log_survival(np, limit, *(each[over] for each in arguments))
            own.raw[row, at], own.surprise[row, at] = outcome - mean, -density
    return found
