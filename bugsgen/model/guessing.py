"""Cells that are either engaged or rapid guesses (Wang and Xu 2015; Ulitzsch, von Davier and Pohl 2020)."""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array
from bugsgen.model.expressions import Expression
from bugsgen.model.head import Head
from bugsgen.model.response_heads import Bernoulli, Discrete
from bugsgen.model.time_heads import Gaussian


@dataclass(frozen=True, kw_only=True)
class Engaged(Bernoulli):
    """Under this head a cell is engaged, or else it is a guess with a lognormal time.

    A guess wins each point with probability `chance`, until it loses one.
    """

    chance: Expression
    mean: Expression
    precision: Expression

    @property
    def rapid_time(self) -> Gaussian:
        return Gaussian(self.mean, self.precision)

    def equation(self, outcome: str, *predictors: str) -> str:
        linear, chance, mean, precision = predictors
        guess = f"right with probability {chance}, and logT[n,i] ~ Normal({mean}, precision {precision})"
        return f"{super().equation(outcome, linear)}; where {outcome} = 0, the response is {guess}"


@dataclass(frozen=True, kw_only=True)
class Mixture(Engaged):
    """This is the density of a cell's response and time together, with its engagement summed out.

    `response` and `time` each hold whether that was seen, its outcome, and then its head's predictors.
    """

    response: tuple[Expression, ...]
    time: tuple[Expression, ...]
    response_head: Discrete
    time_head: Head
    log_limit: float

    def log_density(self, xp: ModuleType, outcome: Array, *arguments: Array) -> Array:
        """Whatever the outcome, since nobody observes engagement."""
        engaged, guessed = self.log_densities(xp, *arguments)
        log_odds, engaged = arguments[0], arguments[0] + engaged
        # This is logaddexp(engaged, guessed) - logaddexp(log_odds, 0), with one logarithm.
        ratio = (1 + xp.exp(-abs(engaged - guessed))) / (1 + xp.exp(-abs(log_odds)))
        return xp.maximum(engaged, guessed) - xp.maximum(log_odds, 0) + xp.log(ratio)

    def log_densities(self, xp: ModuleType, *arguments: Array) -> tuple[Array, Array]:
        """Those of the cell if it is engaged, and if it is a guess."""
        (_, chance, *rapid), end = arguments[:4], 4 + len(self.response)
        (has_score, score, *of_score), (has_time, time, *of_time) = arguments[4:end], arguments[end:]
        lost = (score < self.response_head.top) * xp.log(1 - chance + 1e-30)
        guessed = has_score * (score * xp.log(chance + 1e-30) + lost)
        engaged = has_score * self.response_head.log_density(xp, score, *of_score)
        return (
            engaged + has_time * self._of_time(xp, self.time_head, time, *of_time),
            guessed + has_time * self._of_time(xp, self.rapid_time, time, *rapid),
        )

    def guesses(self, rng: np.random.Generator, *arguments: np.ndarray) -> list[np.ndarray]:
        """A score and a log time for each cell, if it were a guess."""
        _, chance, mean, precision = arguments[:4]
        points = (rng.random((int(self.response_head.top), len(chance))) < chance).cumprod(axis=0).sum(axis=0)
        return [points, self.rapid_time.sample(rng, mean, precision)]

    def _of_time(self, xp: ModuleType, head: Head, time: Array, *arguments: Array) -> Array:
        density = head.log_density(xp, time, *arguments)
        if self.log_limit == math.inf:
            return density
        return xp.where(time >= self.log_limit, head.log_survival(xp, time, *arguments), density)
