"""Integrals over each person's remaining traits, and draws of them, by importance sampling.

The nodes are quasi-random. They are adapted to each person once, at central values of the item and population
parameters, and then follow the population from draw to draw. Traits have the shape (node, trait, person).
"""

import itertools
import math

import numpy as np
from scipy.special import softmax
from scipy.stats.qmc import Sobol

from bugsgen.likelihood.persons import Persons

_NEWTON_STEPS = 6
_STEP_SHARES = np.array([0, 0.02, 0.1, 0.3, 0.6, 1])[:, None, None]
_DELTA = 1e-3  # of finite differences
_ADAPTING_NODES = 256
_LOGISTIC_SCALE = 0.6  # its tails are heavier than any posterior's, so the weights have a finite variance
_BITS = 23


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Matrices as (person, k, l), of which one may stand for all, times vectors as (..., l, person)."""
    matrices = matrices.astype(vectors.dtype)
    if len(matrices) == 1:
        return matrices[0] @ vectors
    return np.einsum("kln,...ln->...kn", np.ascontiguousarray(matrices.transpose(1, 2, 0)), vectors)


def _positive_part(matrices: np.ndarray) -> np.ndarray:
    """Symmetric matrices with their negative eigenvalues set to zero."""
    sizes, axes = np.linalg.eigh(matrices)
    return (axes * sizes.clip(0)[..., None, :]) @ axes.mT


def _log_kernel(persons: Persons, traits: np.ndarray) -> np.ndarray:
    """Each person's log density at each node, less the constant of its quadratic part."""
    quadratic = persons.quadratic
    slope = quadratic.linear.astype(traits.dtype) - _times(0.5 * quadratic.curvature, traits)
    return persons.log_likelihood(traits) + (traits * slope).sum(axis=-2)


def _derivatives(persons: Persons, traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-likelihood's gradient as (trait, person), and minus its Hessian as (person, trait, trait)."""
    size = len(traits)
    steps, pairs = _DELTA * np.eye(size), list(itertools.combinations(range(size), 2))
    stencil = np.array([np.zeros(size), *steps, *-steps, *(steps[k] + steps[m] for k, m in pairs)])
    values = persons.log_likelihood(traits + stencil[..., None])
    here, up, down, both = np.split(values, [1, 1 + size, 1 + 2 * size])
    bend = np.eye(size) * (up + down - 2 * here).T[:, None]
    for (k, m), value in zip(pairs, both, strict=True):
        bend[:, k, m] = bend[:, m, k] = value - up[k] - up[m] + here[0]
    return (up - down) / (2 * _DELTA), -bend / _DELTA**2


def _laplace(persons: Persons) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mode and the inverse curvature there, by Newton's method with a line search."""
    linear, curvature = persons.quadratic.linear, persons.quadratic.curvature
    mode = _times(np.linalg.inv(curvature), linear)
    for _ in range(_NEWTON_STEPS):
        gradient, information = _derivatives(persons, mode)
        # A likelihood with guessing is not concave everywhere.
        covariance = np.linalg.inv(curvature + _positive_part(information))
        tried = mode + _STEP_SHARES * _times(covariance, gradient + linear - _times(curvature, mode))
        best = np.nan_to_num(_log_kernel(persons, tried), nan=-np.inf).argmax(axis=0)
        mode = np.take_along_axis(tried, best[None, None], axis=0)[0]
    return mode, covariance


class Proposal:
    """A proposal is, for each person, a distribution close to the posterior of the remaining traits.

    It is `mean` plus `root` times independent logistic variates. A few responses leave a skewed posterior,
    so those two are matched to its moments, from a first set of nodes around its mode.
    """

    def __init__(self, centre: Persons, rng: np.random.Generator) -> None:
        self.rng, self.centre = rng, centre.quadratic
        self.size, self.count = centre.partition.remaining, len(centre.cohort.persons)
        if not self.size:
            return
        self.mean, at_mode = _laplace(centre)
        self.root = np.linalg.cholesky(at_mode)
        nodes, log_weights = self.nodes(_ADAPTING_NODES)
        weights = softmax(_log_kernel(centre, nodes) + log_weights, axis=0)
        self.mean = np.einsum("mn,mkn->kn", weights, nodes)
        spread = np.ascontiguousarray(((nodes - self.mean) * np.sqrt(weights)[:, None]).T)
        # The fewer nodes carry the weight, the less their covariance is trusted.
        trust = (1 / (1 + 2 * self.size * (weights**2).sum(axis=0)))[:, None, None]
        covariance = trust * (spread @ spread.mT) + (1 - trust) * at_mode
        self.root = np.linalg.cholesky(covariance)
        # What the average person's cells add to the precision.
        self.information = _positive_part((np.linalg.inv(covariance) - self.centre.curvature).mean(axis=0))
        self.whitening = self._precision_root(centre)

    def _precision_root(self, persons: Persons) -> np.ndarray:
        """A root of the average posterior precision: the symmetric one, which turns the nodes least."""
        sizes, axes = np.linalg.eigh(persons.quadratic.curvature.mean(axis=0) + self.information)
        return (axes * np.sqrt(sizes)) @ axes.T

    def nodes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Fresh nodes, and log weights as (node, person) that make a sum over them an integral."""
        if not self.size:
            return np.zeros((1, 0, self.count), np.float32), np.zeros((1, self.count), np.float32)
        net = (Sobol(self.size, rng=self.rng).random(count) * 2**_BITS).astype(np.int32)
        # Each person's own digital shift keeps the net's balance, and makes their errors independent.
        shifted = net[..., None] ^ self.rng.integers(2**_BITS, size=(self.size, self.count), dtype=np.int32)
        uniform = (shifted.astype(np.float32) + 0.5) / 2**_BITS
        # The logistic variate at u is log(u) - log(1 - u), and its density is u (1 - u).
        below, above = np.log(uniform), np.log(1 - uniform)
        root = _LOGISTIC_SCALE * self.root
        volume = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1) - math.log(count)
        nodes = self.mean.astype(np.float32) + _times(root, below - above)
        return nodes, volume.astype(np.float32) - (below + above).sum(axis=1)

    def _followed(self, persons: Persons, nodes: np.ndarray) -> tuple[np.ndarray, float]:
        """The nodes, moved as a normal posterior would move under this draw, and the move's log Jacobian.

        They are stretched about their mean to the new precision, and shifted by one Newton step.
        """
        if not self.size:
            return nodes, 0.0
        now, before = persons.quadratic, self.centre
        spread = np.linalg.inv(self._precision_root(persons))
        gradient = now.linear - before.linear - _times(now.curvature - before.curvature, self.mean)
        stretch = spread @ self.whitening
        shift = self.mean - stretch @ self.mean + spread @ spread @ gradient
        return _times(stretch[None], nodes) + shift.astype(nodes.dtype), float(np.linalg.slogdet(stretch)[1])

    def log_marginal(self, persons: Persons, nodes: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Each person's log-likelihood with all traits integrated out."""
        nodes, log_jacobian = self._followed(persons, nodes)
        terms = _log_kernel(persons, nodes) + log_weights
        largest = terms.max(axis=0)
        return (
            persons.quadratic.constant + log_jacobian + largest + np.log(np.exp(terms - largest).sum(axis=0))
        )

    def draws(self, persons: Persons, nodes: int, count: int) -> np.ndarray:
        """Draws of the person vector, as (draw, entry, person), by stratified resampling of fresh nodes."""
        points, log_weights = self.nodes(nodes)
        points, _ = self._followed(persons, points)
        shares = softmax(_log_kernel(persons, points) + log_weights, axis=0).cumsum(axis=0)
        strata = self.rng.permuted(np.indices((count, self.count))[0], axis=0)
        # One offset for all strata would fall in step with the net's own period.
        marks = (strata + self.rng.random(strata.shape)) / count
        chosen = (shares[:-1] < marks[:, None]).sum(axis=1)
        noise = self.rng.standard_normal((count, persons.partition.redrawn, self.count))
        return persons.completed(np.take_along_axis(points, chosen[:, None], axis=0), noise)
