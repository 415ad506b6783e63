"""What an engine provides. Run length, storage and convergence are the same for all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

type Draws = dict[str, np.ndarray]


class Chain(Protocol):
    """One chain, alive in a process of its own."""

    def warm_up(self, iterations: int) -> None: ...

    def sample(self, count: int, stride: int) -> Draws:
        """The last iteration of each of `count` strides, as arrays of shape (count, ...)."""


@dataclass(frozen=True)
class Job:
    """An engine made ready for a model and its data."""

    chains: list[Callable[[], Chain]]  # each is called in its own process
    burnin: int
    facts: dict[str, str]  # for the result: the form and the code that ran
