"""The mode of the marginal posterior, the likelihood's expansion there, and how far both can be trusted."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from bugsgen.analysis.accuracy import MOST_SHIFT, MOST_STRETCH
from bugsgen.engines.marginal.likelihood import Chunk, Likelihood
from bugsgen.engines.marginal.posterior import Expansion, LogPosterior, positive_part
from bugsgen.engines.marginal.subsample import sample_weights
from bugsgen.engines.nuts.parameters import Coordinates
from bugsgen.engines.progress import Stages
from bugsgen.errors import EngineError
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import starts

_REFINEMENTS = 4
# The cells of each item in the samples: for the first mode, and the fewest and most for the curvature.
_ROUGH_CELLS, _CELLS = 700, (2000, 5000)
_PASSES = 20  # over everyone, which the curvature may cost
_FIRST_CLIMBS = (5, 10, 20)  # iterations, between which the nodes are laid anew
_MOST_CLIMBS, _CLIMB = 8, 25
_NEAR = 0.3  # posterior SDs from the mode
_PAIRS, _MOST_PAIRS = 4, 128  # of probes
_NO_MODE = "the marginal engine found no mode for this model and these data; use --engine nuts"


@dataclass(frozen=True)
class Distance:
    """This is how far the posterior under the expansion may be from the true one, at worst."""

    shift: float
    stretch: float
    is_bent: bool  # whether no better curvature would help

    @property
    def is_small(self) -> bool:
        return self.shift <= MOST_SHIFT and self.stretch <= MOST_STRETCH


class Approximation:
    """An approximation is found in steps: a rough mode on a sample, the mode, a rule, and an expansion."""

    def __init__(self, design: Design, seed: int, stages: Stages) -> None:
        self.design, self.show, self.rng = design, stages.show, np.random.default_rng([seed, 6])
        self.likelihood = Likelihood(design, seed, stages)
        self.level, self.weights = self.likelihood.first_level, design.data.weights
        self.everyone = self.likelihood.chunks(self.weights, np.ones(len(self.weights), bool))
        self.cells = _ROUGH_CELLS
        sampled = self._take_sample()
        (start,) = starts(Design(design.model, design.data.of_persons(np.flatnonzero(sampled))), 1, seed)
        space = Coordinates(design, start)
        self.posterior = LogPosterior(space, self.likelihood.points)
        self._find_rough_mode(space.position(start), space.rough_sds())
        self._find_mode(is_rough=self.sample is not self.everyone)
        self.integration_error = self._choose_rule()
        self.distance = self._expand()

    def _take_sample(self) -> np.ndarray:
        """Returns who is in it."""
        factors = sample_weights(self.design, self.cells, self.rng)
        is_all = (factors == 1).all()
        self.sample = self.everyone if is_all else self.likelihood.chunks(self.weights * factors, factors > 0)
        return factors > 0

    def log_likelihood(self, chunks: list[Chunk], point: np.ndarray) -> tuple[float, np.ndarray]:
        (value,), (gradient,) = self.likelihood.at(chunks, self.level, point[None])
        return value, gradient

    def _climb(self, chunks: list[Chunk], origin: np.ndarray, axes: np.ndarray, steps: int) -> np.ndarray:
        """The step towards the mode, along these axes, that SciPy finds."""
        self.likelihood.adapt(chunks, self.posterior.point(origin))
        likelihood = partial(self.log_likelihood, chunks)
        lowest: list[float] = []

        def depth(standard: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.posterior.exactly(origin + axes @ standard, likelihood)
            if not np.isfinite([value, *gradient]).all():  # a line search needs a number to turn back from
                return abs(lowest[0]) + 1e3 if lowest else math.nan, np.zeros(len(standard))
            lowest[:] = lowest or [value]
            return lowest[0] - value, -gradient @ axes

        options = {"maxiter": steps, "gtol": _NEAR, "ftol": 0, "maxcor": 30}
        return minimize(depth, np.zeros(len(origin)), jac=True, method="L-BFGS-B", options=options).x

    def _find_rough_mode(self, position: np.ndarray, sds: np.ndarray) -> None:
        self.show("a first mode")
        for steps in _FIRST_CLIMBS:
            position = position + sds * self._climb(self.sample, position, np.diag(sds), steps)
        self._bend(position)

    def _bend(self, position: np.ndarray) -> None:
        """Measure the curvature here on the sample, and take the frame that it gives."""
        self.show("curvature")
        point = self.posterior.point(position)
        self.likelihood.adapt(self.sample, point)
        parts = self.likelihood.differences(self.sample, self.level, point)
        curvature = sum((each for _, each, _ in parts), np.zeros(1))
        if not np.isfinite(curvature).all():
            raise EngineError(_NO_MODE)
        self.expansion = Expansion(point, 0 * point, positive_part(curvature))
        self.frame = self.posterior.frame(position, self.expansion)
        if not np.isfinite(self.frame.axes).all():
            raise EngineError(_NO_MODE)

    def _find_mode(self, *, is_rough: bool = False) -> None:
        """Climb on everyone until a climb ends where its curvature and nodes still hold."""
        for _ in range(_MOST_CLIMBS):
            self.show("the mode")
            step = self._climb(self.everyone, self.frame.origin, self.frame.axes, _CLIMB)
            position = self.frame.position(step)
            if is_rough:
                self.cells = int(np.clip(_PASSES * len(self.weights) / len(self.expansion.centre), *_CELLS))
                self._take_sample()
                is_rough = False
            elif abs(step).max() < 1:
                self.frame = replace(self.frame, origin=position)
                return
            self._bend(position)

    def shifts(self, gradients: np.ndarray) -> np.ndarray:
        """How far adding these to the likelihood's gradient would move each parameter, in its SD."""
        return self.frame.in_sds(gradients @ self.frame.point_axes)

    def error_of_rule(self, points: np.ndarray, level: int, correction: np.ndarray | float = 0) -> float:
        """The largest shift by a rule of four times the nodes, as a root mean square over these points."""
        if not self.likelihood.partition.remaining:
            return 0
        return self.largest_shift(self.lack(points, level) - correction)

    def lack(self, points: np.ndarray, level: int) -> np.ndarray:
        """What a rule's gradient lacks of that of a rule with four times the nodes of the one chosen."""
        own, finer = (self.likelihood.at(self.everyone, each, points)[1] for each in (level, self.level + 2))
        return finer - own

    def miss_of_expansion(self, points: np.ndarray) -> float:
        """Likewise for the true gradient in place of the expansion's."""
        own = self.likelihood.at(self.everyone, self.level, points)[1]
        return self.largest_shift(own - self.expansion.gradient(points))

    def largest_shift(self, gradients: np.ndarray) -> float:
        return float(np.nan_to_num(np.sqrt((self.shifts(gradients) ** 2).mean(axis=0)).max(), nan=math.inf))

    def refine(self) -> bool:
        """Go on to the next rule, if there is one."""
        self.level += (is_finer := self.level < self.likelihood.first_level + _REFINEMENTS)
        return is_finer

    def _choose_rule(self) -> float:
        while True:
            self.show("checking the integrals")
            error = self.error_of_rule(self.posterior.point(self.frame.origin)[None], self.level)
            if error <= MOST_SHIFT or not self.refine():
                return error
            self._find_mode()

    def _expand(self) -> Distance:
        while True:
            distance = self._probe()
            if distance.is_small or distance.is_bent or self.sample is self.everyone:
                return distance
            self.cells *= 5
            self._take_sample()
            self._bend(self.frame.origin)

    def _probe(self) -> Distance:
        """Set the expansion's slope, and measure what is left of the true gradient at opposite probes.

        The part of that remainder which is alike in a pair comes from skew. Its mean joins the slope, and its
        variance stretches the posterior. The part which is opposite comes from a wrong curvature.
        """
        self.show("checking the expansion")
        frame, standard, remainders = self.frame, np.empty((0, len(self.frame.origin))), []
        while True:
            fresh = self.rng.standard_normal((max(len(standard), _PAIRS), len(frame.origin)))
            points = np.array([self.posterior.point(frame.position(each)) for each in (*fresh, *-fresh)])
            gradients = self.likelihood.at(self.everyone, self.level, points)[1]
            standard = np.vstack([standard, fresh])
            remainders.append((gradients - self.expansion.gradient(points)).reshape(2, len(fresh), -1))
            forth, back = np.concatenate(remainders, axis=1)
            if not np.isfinite([forth, back]).all():
                return Distance(math.inf, math.inf, True)
            alike, opposite = self.shifts((forth + back) / 2), self.shifts((forth - back) / 2)
            skew, moves = alike.var(axis=0, ddof=1), frame.in_sds(standard)
            wrong = abs((moves * opposite).mean(axis=0)) + (opposite**2).mean(axis=0)
            # The mean's own error, at two standard errors.
            shift = 2 * math.sqrt(skew.max() / len(standard))
            is_bent = skew.max() / 2 > MOST_STRETCH * (1 + 16 / len(standard))
            distance = Distance(shift, float((skew + wrong).max() / 2), skew.max() > wrong.max())
            is_wrong = wrong.max() / 2 > MOST_STRETCH * (1 + 16 / len(standard))
            if distance.is_small or is_bent or is_wrong or len(standard) >= _MOST_PAIRS:
                slope = self.expansion.slope + (forth + back).mean(axis=0) / 2
                self.expansion = replace(self.expansion, slope=slope)
                return distance
