"""What NUTS samples: the prior times the likelihood's expansion, or times the likelihood itself."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from bugsgen.analysis.accuracy import MOST_SHIFT, Accuracy
from bugsgen.engines.engine import Draws
from bugsgen.engines.marginal.approximation import Approximation
from bugsgen.engines.marginal.sandwich import widening
from bugsgen.engines.nuts.chain import MOST_DOUBLINGS
from bugsgen.engines.nuts.sampler import NutsSampler
from bugsgen.engines.progress import Stages
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import seed_for
from bugsgen.model.keys import SampleKeys

_AUDITED = 4  # draws
# Seven steps take a standard normal to an independent draw. More lead to its mirror image, of the same size.
_DOUBLINGS = 3
_FARTHEST = 1.5  # SDs by which the expansion's gradient may miss at a draw, if the probes told the truth
# A rough cost of sampling the likelihood itself. A clock would make a seed's draws depend on the machine.
_GRADIENTS, _SECONDS_FOR_A_NUMBER = 20_000, 8e-9


class Target:
    """A target is the cheapest density that is close enough to the posterior, in a frame's coordinates.

    Where that is the likelihood itself, a coarse rule serves. Its error changes slowly with the parameters,
    so a finer rule measures the error's slope once, and that is taken out.
    """

    def __init__(self, design: Design, keys: SampleKeys, stages: Stages) -> None:
        self.keys, self.show = keys, stages.show
        self.rng = np.random.default_rng([seed := seed_for(keys), 7])
        self.approximation = approximation = Approximation(design, seed, stages)
        self._widening = widening(approximation) if design.data.survey else None
        self._latest: deque[np.ndarray] = deque(maxlen=16 * _AUDITED)  # positions that were drawn
        self.is_exact, self._level = False, approximation.likelihood.first_level
        if not approximation.distance.is_small:
            frame = approximation.frame
            standard = self.rng.standard_normal((_AUDITED // 2, len(frame.origin)))
            self._latest.extend(map(frame.position, [*standard, *-standard]))
            self.is_exact = self._correct_rule()

    def _points(self) -> np.ndarray:
        positions = self.rng.permutation(self._latest)[:_AUDITED]
        return np.array([self.approximation.posterior.point(each) for each in positions])

    def _correct_rule(self) -> bool:
        """Find the coarsest rule that serves once it is corrected, and say whether there is time for it."""
        approximation, points = self.approximation, self._points()
        while self._is_affordable():
            self.show("correcting the integrals")
            lacks = approximation.lack(points, self._level)
            self._correction = lacks.mean(axis=0)
            if (
                self._level >= approximation.level
                or approximation.largest_shift(lacks - self._correction) < MOST_SHIFT / 2
            ):
                return True
            self._level += 1
        return False

    def _is_affordable(self) -> bool:
        likelihood, design = self.approximation.likelihood, self.approximation.design
        refinements = self._level - likelihood.first_level
        passes = 2 ** (refinements + 1) if refinements else 1
        numbers = passes * likelihood.effort * design.height * len(design.group)
        return _GRADIENTS * _SECONDS_FOR_A_NUMBER * numbers < 60 * self.keys.max_minutes

    def _exact_density(self) -> Callable[[np.ndarray], tuple]:
        approximation, correction = self.approximation, self._correction
        coarse = approximation.likelihood.for_chains(approximation.everyone, self._level)

        def corrected(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = coarse(point)
            return value + correction @ point, slope + correction

        return lambda position: approximation.posterior.exactly(position, corrected)

    def sampler(self, warm_up: int, acceptances: Sequence[float]) -> NutsSampler:
        frame, posterior = self.approximation.frame, self.approximation.posterior
        quadratic = posterior.under(self.approximation.expansion)
        density = self._exact_density() if self.is_exact else quadratic

        def gradient(standard: np.ndarray) -> tuple[float, np.ndarray]:
            with np.errstate(all="ignore"):
                value, slope, *_ = density(frame.position(standard))
                return value, slope @ frame.axes

        # Skew moves the centre off the frame's origin, by about the gradient there.
        centre = quadratic(frame.origin)[1] @ frame.axes

        def expand(standard: np.ndarray, _: np.random.Generator) -> Draws:
            self._latest.append(frame.position(standard))
            if self._widening is not None:
                standard = centre + self._widening @ (standard - centre)
            return posterior.values(frame.position(standard))

        chains = range(self.keys.chains or 1)
        beginnings = [(self.rng.standard_normal(len(centre)), int(self.rng.integers(2**31))) for _ in chains]
        self._latest.clear()
        doublings = MOST_DOUBLINGS if self.is_exact else _DOUBLINGS
        return NutsSampler(gradient, expand, beginnings, warm_up, acceptances, doublings)

    def audit(self) -> Accuracy:
        """Check at some of the last draws what was measured at the mode, since they may lie elsewhere."""
        self.show("checking the draws")
        approximation, distance, points = self.approximation, self.approximation.distance, self._points()
        if self.is_exact:
            typical = approximation.error_of_rule(points, self._level, self._correction)
            return Accuracy(max(typical, self._mean_error()), 0, 0)
        miss = approximation.miss_of_expansion(points)
        shift = distance.shift if miss < _FARTHEST else max(miss, distance.shift)
        return Accuracy(approximation.integration_error, shift, distance.stretch)

    def _mean_error(self) -> float:
        """The largest shift by a finer rule, as a mean over all the last draws, at two standard errors.

        A few draws can miss an error that lies in a tail, as that of a variance which the data hardly bound.
        """
        approximation = self.approximation
        points = np.array([approximation.posterior.point(each) for each in self._latest])
        shifts = approximation.shifts(approximation.lack(points, self._level) - self._correction)
        bounds = abs(shifts.mean(axis=0)) + 2 * shifts.std(axis=0) / np.sqrt(len(points))
        return float(np.nan_to_num(bounds.max(), nan=np.inf))

    def improve(self, accuracy: Accuracy) -> bool:
        """Go on to a density that is closer, if there is one that `max_minutes` allows."""
        if not accuracy.integration_shift <= MOST_SHIFT:
            self._level += self.is_exact
            if self._level >= self.approximation.level and not self.approximation.refine():
                return False
        self.is_exact = self._correct_rule()
        return self.is_exact
