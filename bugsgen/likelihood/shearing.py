"""Varying coefficients that free slopes could stand in for, and how each draw tells the two apart.

Where every item has a free slope a on one general trait t, and x is the same for everyone on an item,

    a t + x u = (a + c x) t + x (u - c t)

for any c. So the data say nothing of the covariance of t and u. Results take the c that makes it 0, in the
reference group and on the first occasion, as Fox and Marianti (2016) do.
"""

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values
from bugsgen.model.side import Side


def open_coefficients(design: Design, side: Side) -> dict[int, np.ndarray]:
    """The dimensions of a side for which that holds, each with its x for every item."""
    has_general = len(side.measured) == 1 or side.has_specifics
    if not (side.varying and has_general and design.layout.unpinned(side)[0]):
        return {}
    item, found = design.data.cells[side.role.name].item, {}
    for dimension, column in enumerate(design.cell_columns(side)[-len(side.varying) :], len(side.measured)):
        by_item = np.zeros(len(design.data.items))
        by_item[item] = column
        if np.array_equal(by_item[item], column):
            found[dimension] = by_item
    return found


def sheared(design: Design, side: Side, draws: Values) -> dict[str, np.ndarray]:
    """Draws as (chain, draw, ...), with those coefficients uncorrelated with the side's general trait."""
    population, values = design.population, dict(draws)
    trait, positions = side.role.trait, population.trait_positions(side)
    rows = np.searchsorted(population.factors, positions)  # in the matrix that samplers draw
    for k, by_item in open_coefficients(design, side).items():
        reference = population.of_group(values, 0, axis=2)[population.matrix]
        c = reference[..., rows[0, k], rows[0, 0]] / reference[..., rows[0, 0], rows[0, 0]]
        places = {trait: (k, 0), f"beta_{trait}": (k, 0), "mu_person": (positions[0, k], positions[0, 0])}
        for name in places.keys() & values.keys():
            values[name] = _less(values[name], c, *places[name])
        matrix = _less(
            _less(values[population.matrix], c, rows[:, k], rows[:, 0]).mT, c, rows[:, k], rows[:, 0]
        )
        own = matrix[:, :, 0] if design.model.groups else matrix
        own[..., rows[0, k], rows[0, 0]] = own[..., rows[0, 0], rows[0, k]] = 0  # and not rounding noise
        values[population.matrix] = matrix
        for name in side.slopes:
            values[name] = values[name].copy()
            values[name][..., 0] += c[..., None] * by_item
    return values


def _less(value: np.ndarray, c: np.ndarray, at: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
    """Draws with some entries of their last axis less c times some others."""
    found, taken = value.copy(), value[..., other]
    found[..., at] -= np.expand_dims(c, tuple(range(2, taken.ndim))) * taken
    return found
