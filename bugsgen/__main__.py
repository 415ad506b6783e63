"""The command's entry, which is ready for Ctrl-C before anything slow is imported."""

import signal
import sys
from typing import Any

from bugsgen.signals import handling, interrupt


def run() -> None:
    received: list[int] = []

    def stop(number: int, frame: Any) -> None:
        received.append(number)
        interrupt(number, frame)

    try:
        with handling(signal.SIGINT, stop), handling(signal.SIGTERM, stop):
            from bugsgen.cli import main

            main()
    except (KeyboardInterrupt, Exception):
        # A library that is interrupted while it loads may raise any error of its own.
        if not received:
            raise
        sys.exit("\nAborted!")
    finally:
        for number in received:  # the work is done, and only the clearing up is left
            signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    run()
