"""Each person's likelihood with their traits integrated out, and draws of those traits.

The traits of a conjugate side are integrated exactly. The others are importance-sampled, at quasi-random
nodes. These are adapted to each person once, at central values of the item and population parameters, and
then follow the population from draw to draw.
"""

import itertools
import math

import numpy as np
from scipy.special import softmax
from scipy.stats.qmc import Sobol

from bugsgen.likelihood.design import Cohort
from bugsgen.likelihood.panel import Values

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


class Conditional:
    """The joint density of a cohort's cells and remaining traits, under one draw of the parameters."""

    def __init__(self, cohort: Cohort, values: Values) -> None:
        self.cohort, self.own, model = cohort, cohort.own(values), cohort.model
        self.sides = [side for side in model.sides if not side.is_conjugate]
        # Only time can be conjugate, so the remaining traits come first.
        self.size = size = sum(len(side.dimensions) for side in self.sides)
        covariance, means = self.own["Sigma_person"], cohort.means(self.own)
        precision = np.linalg.inv(covariance)
        pull = precision @ means * np.ones(len(cohort.persons))
        self.constant = -0.5 * (
            np.linalg.slogdet(covariance)[1] + size * math.log(2 * math.pi) + (pull * means).sum(0)
        )
        self.linear, self.curvature = pull[:size], precision[None, :size, :size]
        if size < len(precision):
            side, self.coupling = model.sides[-1], precision[size:, :size]
            evidence = cohort.evidence(np, side, self.own)
            exact = precision[size:, size:] + np.moveaxis(evidence.precision, -1, 0)
            linear = pull[size:] + evidence.linear
            self.exact_covariance = np.linalg.inv(exact)
            self.exact_mean = _times(self.exact_covariance, linear)  # where the remaining traits are zero
            self.constant += cohort.log_likelihood(np, side, self.own, np.zeros_like(linear))
            self.constant += 0.5 * ((linear * self.exact_mean).sum(0) - np.linalg.slogdet(exact)[1])
            self.linear = self.linear - self.coupling.T @ self.exact_mean
            self.curvature = self.curvature - self.coupling.T @ self.exact_covariance @ self.coupling

    def log_likelihood(self, traits: np.ndarray) -> np.ndarray:
        cohort, total = self.cohort, np.zeros((*traits.shape[:-2], traits.shape[-1]), traits.dtype)
        for side in self.sides:
            total = total + cohort.log_likelihood(np, side, self.own, traits[..., cohort.model.span(side), :])
        return total

    def log_kernel(self, traits: np.ndarray) -> np.ndarray:
        """The log density less `constant`, at traits of shape (node, trait, person)."""
        gaussian = traits * (self.linear.astype(traits.dtype) - _times(0.5 * self.curvature, traits))
        return self.log_likelihood(traits) + gaussian.sum(axis=-2)

    def completed(self, traits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With a draw of the conjugate side's traits, given these."""
        if self.size == len(self.cohort.model.traits):
            return traits
        mean = self.exact_mean - _times(self.exact_covariance, self.coupling @ traits)
        noise = _times(np.linalg.cholesky(self.exact_covariance), rng.standard_normal(mean.shape))
        return np.concatenate([traits, mean + noise], axis=1)

    def laplace(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's mode, and the inverse curvature there, by Newton's method."""
        unit = _DELTA * np.eye(self.size)
        pairs = list(itertools.combinations(range(self.size), 2))
        stencil = np.array([0 * unit[0], *unit, *-unit, *(unit[k] + unit[m] for k, m in pairs)])[..., None]
        mode = _times(np.linalg.inv(self.curvature), self.linear)
        for _ in range(_NEWTON_STEPS):
            here, up, down, both = np.split(self.log_likelihood(mode + stencil), np.arange(3) * self.size + 1)
            bend = np.eye(self.size) * (up + down - 2 * here).T[:, None]
            for (k, m), value in zip(pairs, both, strict=True):
                bend[:, k, m] = bend[:, m, k] = value - up[k] - up[m] + here[0]
            sizes, axes = np.linalg.eigh(-bend / _DELTA**2)
            # A likelihood with guessing is not concave everywhere.
            covariance = np.linalg.inv(self.curvature + (axes * sizes.clip(0)[:, None]) @ axes.mT)
            slope = (up - down) / (2 * _DELTA) + self.linear - _times(self.curvature, mode)
            tried = mode + _STEP_SHARES * _times(covariance, slope)
            best = np.nan_to_num(self.log_kernel(tried), nan=-np.inf).argmax(axis=0)
            mode = np.take_along_axis(tried, best[None, None], axis=0)[0]
        return mode, covariance


class Proposal:
    """For each person, a distribution close to the posterior of the remaining traits."""

    def __init__(self, centre: Conditional, rng: np.random.Generator) -> None:
        self.rng = rng
        self.centre = centre
        self.size = centre.size
        self.persons = len(centre.cohort.persons)
        if not self.size:
            return
        self.mean, covariance = centre.laplace()
        self.root = np.linalg.cholesky(covariance)
        # A few responses leave a skewed posterior, whose moments serve better than its mode.
        nodes, log_weights = self.nodes(_ADAPTING_NODES)
        weights = softmax(centre.log_kernel(nodes) + log_weights, axis=0)
        self.mean = np.einsum("mn,mkn->kn", weights, nodes)
        spread = np.ascontiguousarray(((nodes - self.mean) * np.sqrt(weights)[:, None]).T)
        trust = (1 / (1 + 2 * self.size * (weights**2).sum(axis=0)))[:, None, None]
        self.root = np.linalg.cholesky(trust * (spread @ spread.mT) + (1 - trust) * covariance)
        sizes, axes = np.linalg.eigh(
            (np.linalg.inv(self.root @ self.root.mT) - centre.curvature).mean(axis=0)
        )
        self.information = (axes * sizes.clip(0)) @ axes.T  # in the average person's cells
        self.whitening = self._precision_root(centre)

    def _precision_root(self, conditional: Conditional) -> np.ndarray:
        """The symmetric one, which turns the nodes least."""
        sizes, axes = np.linalg.eigh(conditional.curvature.mean(axis=0) + self.information)
        return (axes * np.sqrt(sizes)) @ axes.T

    def weighed(
        self, conditional: Conditional, nodes: np.ndarray, log_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The nodes, moved as a normal posterior would under this draw, and their terms of the integral."""
        if self.size:
            spread, centre = np.linalg.inv(self._precision_root(conditional)), self.centre
            pull = (
                conditional.linear
                - centre.linear
                - _times(conditional.curvature - centre.curvature, self.mean)
            )
            stretch = spread @ self.whitening
            shift = self.mean - stretch @ self.mean + spread @ spread @ pull
            nodes = _times(stretch[None], nodes) + shift.astype(nodes.dtype)
            log_weights = log_weights + float(np.linalg.slogdet(stretch)[1])
        return nodes, conditional.log_kernel(nodes) + log_weights

    def log_marginal(
        self, conditional: Conditional, nodes: np.ndarray, log_weights: np.ndarray
    ) -> np.ndarray:
        terms = self.weighed(conditional, nodes, log_weights)[1]
        largest = terms.max(axis=0)
        return conditional.constant + largest + np.log(np.exp(terms - largest).sum(axis=0))

    def nodes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Nodes as (node, trait, person), and log weights that make a sum over them an integral."""
        if not self.size:
            return np.zeros((1, 0, self.persons), np.float32), np.zeros((1, self.persons), np.float32)
        net = (Sobol(self.size, rng=self.rng).random(count) * 2**_BITS).astype(np.int32)
        # Each person's own digital shift keeps the net's balance, and makes their errors independent.
        shifted = net[..., None] ^ self.rng.integers(2**_BITS, size=(self.size, self.persons), dtype=np.int32)
        uniform = (shifted.astype(np.float32) + 0.5) / 2**_BITS
        below, above = np.log(uniform), np.log(1 - uniform)
        root = _LOGISTIC_SCALE * self.root
        volume = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1) - math.log(count)
        nodes = self.mean.astype(np.float32) + _times(root, below - above)
        return nodes, volume.astype(np.float32) - (below + above).sum(axis=1)


def resample(conditional: Conditional, proposal: Proposal, nodes: int, count: int) -> np.ndarray:
    """Draws of every trait, as (draw, trait, person), by stratified resampling of fresh nodes."""
    points, terms = proposal.weighed(conditional, *proposal.nodes(nodes))
    shares = softmax(terms, axis=0).cumsum(axis=0)
    strata = proposal.rng.permuted(np.indices((count, proposal.persons))[0], axis=0)
    # One offset for all strata would fall in step with the net's own period.
    marks = (strata + proposal.rng.random(strata.shape)) / count
    chosen = (shares[:-1] < marks[:, None]).sum(axis=1)
    return conditional.completed(np.take_along_axis(points, chosen[:, None], axis=0), proposal.rng)
