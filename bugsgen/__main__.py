"""The command's entry, which is ready for Ctrl-C before anything slow is imported."""

import signal
import sys
import threading
from types import FrameType

from bugsgen.signals import STOPS, interrupt


def _interrupt_after_imports(number: int, frame: FrameType | None) -> None:
    """A library that is loading might swallow the KeyboardInterrupt, or make another error of it."""
    while frame is not None and frame.f_globals.get("__name__") != "importlib._bootstrap":
        frame = frame.f_back
    if frame is None:
        interrupt(number, frame)
    else:
        retry = threading.Timer(0.05, signal.raise_signal, [number])
        retry.daemon = True
        retry.start()


def run() -> None:
    stops = [number for number in STOPS if signal.getsignal(number) != signal.SIG_IGN]
    try:
        for number in stops:
            signal.signal(number, _interrupt_after_imports)
        from bugsgen.cli import main

        main()
    except KeyboardInterrupt:
        sys.exit("\nAborted!")
    finally:
        for number in stops:  # only the clearing up is left
            signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    run()
