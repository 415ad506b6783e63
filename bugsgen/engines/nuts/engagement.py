"""Coordinates for the persons' engagement.

Most persons never guess, so that theirs follows the population. The few who do are well measured. No one
amount of non-centring suits both, so each person gets their own.
"""

import jax.numpy as jnp
import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, softmax

from bugsgen.likelihood.panel import Panel
from bugsgen.likelihood.persons import Persons
from bugsgen.model.arrays import Array
from bugsgen.model.family import ENGAGEMENT

_NODES, _STEPS = np.linspace(-4.5, 4.5, 37), 40


def with_own_engagement(persons: Persons, means: Array, root: Array, z: Array) -> tuple[Array, Array]:
    """Coordinates that take in each person's roughly sorted cells, and their log Jacobian.

    Without those cells, the traits would be `means + root @ z`.
    """
    log_jacobian, panels = jnp.zeros(()), persons.cohort.panels[ENGAGEMENT]
    easiness = persons.own[ENGAGEMENT.location.name].mean()
    for k, at in enumerate(persons.cohort.model.population.positions(panels[0].rows.side)):
        information, centre = _measurements(panels, k, z.shape[1])
        centre = centre - easiness
        # This is a normal measurement of the one direction of z that moves this trait.
        sd = jnp.linalg.norm(root[at])
        direction, gain = root[at] / sd, 1 + information * sd**2
        along = direction @ z
        moved = along * gain**-0.5 + information * sd * (centre - means[at]) / gain
        z, log_jacobian = z + direction[:, None] * (moved - along), log_jacobian - 0.5 * jnp.log(gain).sum()
    return z, log_jacobian


def _measurements(panels: list[Panel], k: int, persons: int) -> tuple[np.ndarray, np.ndarray]:
    """Each person's cells as a normal measurement of trait k plus the mean e: its information and its value.

    EM fits a Rasch model to the sorted cells. Times that model's population, a measurement then has the mean
    and the variance of the person's posterior.
    """

    def table(panel: Panel, values: np.ndarray) -> sparse.csr_array:
        whole = sparse.csr_array((values, (panel.cells.item, panel.cells.person)), (len(panel.rows), persons))
        return whole[panel.rows.loadings({})[:, k] > 0]

    engaged = sparse.vstack([table(panel, panel.cells.value) for panel in panels])
    seen = sparse.vstack([table(panel, np.ones(len(panel.cells))) for panel in panels])
    totals, log_odds, sd = engaged.sum(axis=0)[:, None], np.full((seen.shape[0], 1), 3.0), 1.5
    for _ in range(_STEPS):
        logits = log_odds + (nodes := sd * _NODES)
        shares = softmax(totals * nodes + seen.T @ log_expit(-logits) - _NODES**2 / 2, axis=1)
        mean, variance = shares @ nodes, shares @ nodes**2 - (shares @ nodes) ** 2
        counts, chances = seen @ shares, expit(logits)
        surplus = engaged.sum(axis=1) - (counts * chances).sum(axis=1) + (3 - log_odds[:, 0]) / 9
        log_odds += (surplus / ((counts * chances * (1 - chances)).sum(axis=1) + 1 / 9)).clip(-1, 1)[:, None]
        before, sd = sd, np.sqrt(np.var(mean) + variance.mean())
        log_odds += mean.mean()
    information = (1 / variance - before**-2).clip(1e-4)
    return information, mean / variance / information + log_odds.mean()
