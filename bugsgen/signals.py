"""Ctrl-C, and SIGTERM, by which a cluster ends a job. Both become a KeyboardInterrupt."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def handling(number: int, handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Handle a signal for a while. One that the caller ignores, as under nohup, stays ignored."""
    earlier = signal.getsignal(number)
    if earlier in (signal.SIG_IGN, None) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier)


def interrupt(number: int, _: Any) -> None:
    if number == signal.SIGTERM:
        # A wrapper such as `uv run` passes on a second one, which must not cut the saving short.
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


@contextmanager
def postponing_stops() -> Iterator[None]:
    """Let a short step finish, and only then act on a signal that came meanwhile."""
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        received.append(number)

    with handling(signal.SIGINT, note), handling(signal.SIGTERM, note):
        yield
    if received:
        signal.raise_signal(received[0])
