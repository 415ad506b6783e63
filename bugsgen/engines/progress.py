"""A fit's progress bar, and its one forecast of a slow run."""

import math
import time
from collections.abc import Iterable, Iterator
from threading import Timer

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from bugsgen.engines.engine import Job

_FORECAST_AFTER = 12.0  # seconds
_SLOW = 60  # seconds still to go


def _bar(shown: bool) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[state]}", markup=False),
        console=Console(stderr=True),
        disable=not shown,
        redirect_stdout=False,
    )


class Stages:
    """This shows the stage of some work on the persons, and how many of its parts are done."""

    def __init__(self, name: str, *, shown: bool) -> None:
        self._bar = _bar(shown)
        self._task = self._bar.add_task(name, total=None, state="compiling")

    def __enter__(self) -> Stages:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def show(self, state: str) -> None:
        self._bar.update(self._task, state=state)

    def counted[Part](self, parts: Iterable[Part], total: int) -> Iterator[Part]:
        for done, part in enumerate(parts, 1):
            self._bar.update(self._task, total=total, completed=done)
            yield part


class Watch:
    """A watch shows how far a run is, and how long a slow one may take, even while it still compiles."""

    def __init__(self, name: str, job: Job, expected: int, most_seconds: float, *, shown: bool) -> None:
        """`expected` is a guess at the iterations that a chain will need, burn-in included."""
        self.expected = expected
        self._most_seconds = most_seconds
        self._advice = job.slow_advice if shown else ""  # until it is given
        self._guessed_pace = job.iteration_seconds
        self._iterations, self._busy = 0, 0.0
        self._started = time.monotonic()
        self._timer = Timer(_FORECAST_AFTER, self._forecast)
        self._bar = _bar(shown)
        self._task = self._bar.add_task(name, total=None, state="compiling")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def __enter__(self) -> Watch:
        self._bar.start()
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._bar.stop()

    def show(self, state: str) -> None:
        self._bar.update(self._task, state=state)

    def aim_at(self, further: int) -> None:
        """End the bar this many iterations from here."""
        self._bar.update(self._task, total=self._iterations + further)

    def advance(self, iterations: int, seconds: float) -> None:
        self._iterations += iterations
        self._busy += seconds
        self._bar.advance(self._task, iterations)
        if self._timer.finished.is_set():  # a run that looked quick may turn out slow
            self._forecast()

    def _forecast(self) -> None:
        pace = self._busy / self._iterations if self._iterations else self._guessed_pace
        left = (self.expected - self._iterations) * pace
        if not self._advice or left < _SLOW:
            return
        if self.seconds + left < self._most_seconds:
            outlook = f"take roughly {math.ceil((self.seconds + left) / 60)} minutes"
        else:
            outlook = f"probably run until max_minutes ({self._most_seconds / 60:g}) without converging"
        note = f"Note: this fit will {outlook}; {self._advice}."
        self._advice = ""
        self._bar.console.print(note, markup=False, highlight=False, soft_wrap=True)
