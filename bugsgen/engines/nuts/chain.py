"""A nutpie chain that hands its draws over one by one, so that it can run on without holding them."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, Queue
from typing import Any

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

type Gradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

_LEAD = 32  # how many draws a chain may make ahead of their use
MOST_DOUBLINGS = 7  # at an acceptance of 0.8, where tuned chains need 4 or 5; more only slow the tuning
_RESERVED_NUMBERS = 2**26  # nutpie reserves address space for every draw of a run, used or not
_PATIENCE = 600  # seconds
_STATS = {
    "diverging": "diverging",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "energy": "energy",
    "lp": "logp",
}


class Chain:
    """A chain gives positions, the first `warm_up` for tuning. A very long one is several tuned runs."""

    def __init__(
        self,
        gradient: Gradient,
        position: np.ndarray,
        warm_up: int,
        seed: int,
        acceptance: float,
        doublings: int = MOST_DOUBLINGS,
    ) -> None:
        self._acceptance, self._doublings = acceptance, doublings
        self._gradient, self._position, self._warm_up = gradient, position, warm_up
        self._seeds = np.random.default_rng(seed)
        self._length = warm_up + int(np.clip(_RESERVED_NUMBERS // len(position), 1000, 100_000))
        self._stats: list[np.ndarray] = []
        self._launch()

    def retune(self, acceptance: float) -> None:
        """Begin again from the last position, with `warm_up` more steps of tuning."""
        self.close()
        self._acceptance = acceptance
        self._launch()

    def _launch(self) -> None:
        queue: Queue[np.ndarray] = Queue(_LEAD)  # each run's own, since a closed run may still put
        self._queue = queue

        def hand_over(position: np.ndarray) -> dict[str, np.ndarray]:
            queue.put(position.copy())  # waits while the queue is full
            return {"nothing": np.zeros(1)}

        start = self._position
        compiled = from_pyfunc(
            len(start),
            lambda: self._gradient,
            lambda *_: hand_over,
            [np.dtype(float)],
            [(1,)],
            ["nothing"],
            make_initial_point_fn=lambda _: start,
        )
        self._run: Any = nutpie.sample(
            compiled,
            tune=self._warm_up,
            draws=self._length - self._warm_up,
            chains=1,
            seed=int(self._seeds.integers(2**63)),
            maxdepth=self._doublings + round(0.5 * math.log2(0.2 / (1 - self._acceptance))),
            target_accept=self._acceptance,
            blocking=False,
            progress_bar=False,
            return_raw_trace=True,
        )
        self._finished: Any = None  # the trace, once a wait has taken it
        self._taken, self._reported = 0, self._warm_up

    def step(self) -> np.ndarray:
        """The next position."""
        if self._taken == self._length:
            self._gather_stats()
            self._launch()
            for _ in range(self._warm_up):
                self.step()
        self._position = self._receive()
        self._taken += 1
        return self._position

    def close(self) -> None:
        """End the run, whose thread may be waiting to hand a draw over."""
        self._queue.maxsize = self._length
        with suppress(Empty):
            self._queue.get_nowait()
        if not self._finished:
            self._run.cancel()

    def _receive(self) -> np.ndarray:
        while True:
            with suppress(Empty):
                return self._queue.get(timeout=1)
            with suppress(TimeoutError):
                if self._queue.empty() and not self._finished:
                    # This raises whatever stopped the run.
                    self._finished = self._run.wait(timeout=0.001).get_arrow_trace()

    def stats(self) -> dict[str, np.ndarray]:
        """The statistics of the steps since the last call, tuning left out."""
        self._gather_stats()
        gathered, self._stats = np.hstack(self._stats), []
        return dict(zip(_STATS, gathered, strict=True))

    def _gather_stats(self) -> None:
        # nutpie records a draw's statistics just after it hands the draw over.
        deadline = time.monotonic() + _PATIENCE
        while (table := self._stats_so_far()).num_rows < self._taken:
            if time.monotonic() > deadline:
                raise TimeoutError("nutpie did not report the statistics of its draws")
            time.sleep(0.001)
        rows = table.slice(self._reported, self._taken - self._reported)
        self._stats.append(np.array([rows.column(name).to_pylist() for name in _STATS.values()], float))
        self._reported = self._taken

    def _stats_so_far(self) -> Any:
        _, (table,) = self._finished or self._run.inspect().get_arrow_trace()
        return table
