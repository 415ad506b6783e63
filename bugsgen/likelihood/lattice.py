"""Evenly spaced nodes that all persons share, where one trait remains.

The cells' log densities are then a small table by node, item and score, and a matrix product sums them for
everyone. For a normal posterior, a step of h SDs misses by 2 exp(-2 pi^2 / h^2) by Poisson's summation
formula, which is 3e-4 at h = 1.5.
"""

import math

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.integration import Integrand
from bugsgen.likelihood.persons import Partition, Persons
from bugsgen.model.arrays import Array

type Nodes = tuple[np.ndarray, np.ndarray]  # as (node, 1, 1), with their log weights as (node, 1)

_FEWEST_PERSONS = 1000  # with fewer, the population moves too much between draws for nodes that stand still
_FEWEST_NODES, _MOST_NODES = 32, 300
_REACH = 5  # posterior SDs beyond the outermost persons


def lattice_size(design: Design) -> int:
    """The nodes that most tests of this length need, or 0 where persons need nodes of their own."""
    partition = Partition(design.model)
    if partition.remaining != 1 or design.model.profiles or len(design.group) < _FEWEST_PERSONS:
        return 0
    panels = [panel for side in partition.remaining_sides for panel in design.everyone.panels[side.role]]
    if any(not panel.scores or panel.grid.sparse or panel.grid.columns for panel in panels):
        return 0
    steps = sum(len(panel.rows) * panel.scores[-1] for panel in panels)
    return max(_FEWEST_NODES, 4 * math.isqrt(steps))  # a posterior's SD falls as that root


def lattice(means: np.ndarray, sds: np.ndarray, size: int, widening: int = 0) -> Nodes:
    """That of so many nodes, for posteriors of about these moments."""
    reach = (_REACH + widening) * sds
    nodes, step = np.linspace((means - reach).min(), (means + reach).max(), size, retstep=True)
    return nodes[:, None, None], np.full((size, 1), np.log(step))


def fine_lattice(design: Design, means: np.ndarray, sds: np.ndarray) -> Nodes | None:
    """One whose step is at most the smallest SD, unless it does not suit or the persons lie too far apart."""
    if not lattice_size(design):
        return None
    size = (np.ptp(means) + 2 * _REACH * sds.max()) / sds.min()
    return lattice(means, sds, max(_FEWEST_NODES, math.ceil(size) + 1)) if size < _MOST_NODES else None


class OnLattice(Integrand):
    """This is an integrand whose nodes are values of the trait itself, so it needs no stand-in."""

    def __init__(self, persons: Persons) -> None:
        self.persons, self.log_constant = persons, persons.quadratic.constant

    def traits(self, z: Array) -> Array:
        return z

    def log_ratio(self, traits: Array) -> Array:
        quadratic, trait = self.persons.quadratic, traits[:, 0]
        normal_part = trait * (quadratic.linear[0] - quadratic.curvature[0, 0] * trait / 2)
        return self.persons.log_likelihood(traits) + normal_part

    def rough_moments(self, nodes: np.ndarray, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trait's mean and SD, as (1, person). Each node is spread over its step, so no SD is 0."""
        shares, step = self._shares(nodes, log_weights), np.exp(log_weights[0])
        mean = (shares * nodes).sum(axis=0)
        return mean, np.sqrt((shares * (nodes - mean) ** 2).sum(axis=0) + step**2 / 12)
