"""What an engine provides. Run length, storage and convergence are the same for all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

type Draws = dict[str, np.ndarray]


class Sampler(Protocol):
    """A sampler is one chain or several, alive in a process of their own."""

    def warm_up(self, iterations: int) -> None: ...

    def close(self) -> None: ...

    def shorten_steps(self) -> None:
        """Begin to tune again from where the chains are, for shorter steps. Only for a job with retries."""

    def sample(self, count: int, stride: int) -> list[Draws]:
        """For each chain, the last iteration of each of `count` strides, as arrays of shape (count, ...)."""


@dataclass(frozen=True)
class Job:
    """A job is an engine made ready for a model and its data."""

    samplers: list[Callable[[], Sampler]]  # each is called in its own process
    burnin: int
    facts: dict[str, str]  # for the result: the form and the code that ran
    tunes: bool = False  # for the whole burn-in, which therefore cannot be cut short
    discarded_share: float = 0  # of the draws, dropped as further burn-in
    slow_advice: str = ""  # for a run that drags on or does not converge
    retries: int = 0  # how often a divergence may start the run again
    # Rough guesses for a forecast: the time of one iteration of all chains, and iterations for each ESS.
    iteration_seconds: float = 0
    autocorrelation_time: float = 1
