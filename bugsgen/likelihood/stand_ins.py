"""For each person, a quadratic that stands in for the log-likelihood of the cells that are not normal.

With it the person's posterior is a normal, around which nodes are laid. So it may be rough.
"""

import numpy as np

from bugsgen.likelihood.lattice import OnLattice, fine_lattice
from bugsgen.likelihood.normals import normals
from bugsgen.likelihood.panel import Evidence
from bugsgen.likelihood.persons import Persons

_MOST_STEPS = 25
_SETTLED = 0.3  # posterior SDs; the step after such a one would be far shorter
_SPAN = 1.7  # posterior SDs to either side, over which differences are taken


def fitted_stand_in(persons: Persons, start: Evidence | None = None) -> Evidence:
    """By Newton's method on NumPy, from an earlier one or from none."""
    size, count = persons.partition.remaining, len(persons.cohort.persons)
    stand_in = nothing = Evidence(np.zeros((size, size, count)), np.zeros((size, count)))
    if not size:
        return nothing
    pairs, (mean, sd) = _pairs(persons), rough_moments(persons, nothing)
    longest, last_step = sd, np.zeros(mean.shape)
    if start:
        mean, sd = rough_moments(persons, start)
    elif nodes := fine_lattice(persons.cohort.design, mean, sd):
        # This costs less than a step, and saves several.
        mean, sd = OnLattice(persons).rough_moments(*nodes)
    for _ in range(_MOST_STEPS):
        stand_in = _through_points(persons, mean, _SPAN * sd, pairs)
        target, new_sd = rough_moments(persons, stand_in)
        step = target - mean
        if (abs(step) < _SETTLED * new_sd).all() and (abs(sd / new_sd - 1) < _SETTLED).all():
            break
        # Where the likelihood is flat a step overshoots, so one that turns back is held shorter.
        longest = np.where(step * last_step < 0, np.maximum(longest / 2, _SETTLED * new_sd), longest)
        last_step = step / np.maximum(abs(step / longest).max(axis=0), 1)
        mean, sd = mean + last_step, new_sd
    return stand_in


def _pairs(persons: Persons) -> np.ndarray:
    """The pairs of remaining traits that an item or a class reads together, as (pair, 2)."""
    sides, rows = persons.partition.remaining_sides, persons.cohort.design.rows
    reads = np.vstack(
        [np.hstack([each.reads(other.role) for other in sides]) for side in sides for each in rows[side.role]]
    )
    return np.argwhere(np.triu((reads.T @ reads) | bool(persons.cohort.model.classes), 1))


def rough_moments(persons: Persons, stand_in: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Each trait's mean and SD under the normal that a stand-in gives.

    The SD is at most what the stand-in allows when the trait moves alone, as it does in the differences.
    """
    quadratic, zeros = persons.quadratic, np.zeros(stand_in.linear.shape)
    posterior = normals(np, quadratic.curvature + stand_in.precision)
    root = posterior.draw(zeros, np.eye(len(zeros))[..., None] + zeros)
    precision = np.maximum(1 / (root**2).sum(axis=0), np.diagonal(stand_in.precision).T)
    return posterior.draw(quadratic.linear + stand_in.linear, zeros), precision**-0.5


def _through_points(persons: Persons, centre: np.ndarray, spans: np.ndarray, pairs: np.ndarray) -> Evidence:
    """The quadratic of the log-likelihood's central differences, without any upward bend."""
    size, (first, second) = len(centre), pairs.T
    axes = np.eye(size)
    directions = np.vstack([axes, axes[first] + axes[second]])
    points = centre + np.vstack([np.zeros(size), directions, -directions])[..., None] * spans
    values = np.nan_to_num(persons.log_likelihood(points.astype(np.float32)), nan=-1e30).astype(float)
    up, down = np.split(values[1:] - values[0], 2)
    bends = -(up + down)
    precision = axes[..., None] * bends[:size]
    precision[first, second] = precision[second, first] = (bends[size:] - bends[first] - bends[second]) / 2
    if len(pairs):  # a likelihood with guessing is not concave everywhere
        sizes, vectors = np.linalg.eigh(precision.T)
        precision = np.ascontiguousarray(((vectors * sizes.clip(0)[:, None]) @ vectors.mT).T)
    else:
        precision = precision.clip(0)
    precision /= spans[:, None] * spans
    return Evidence(precision, (up - down)[:size] / (2 * spans) + (precision * centre).sum(axis=1))
