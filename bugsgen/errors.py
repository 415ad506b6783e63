"""The errors that users see, each with its place and cause."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from bugsgen.model.place import Place

if TYPE_CHECKING:
    from xarray import DataTree


class BugsgenError(Exception):
    """This is something that the user can mend. The command line prints it without a traceback."""

    def __init__(self, cause: str, place: Place | str | None = None) -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        if self.place is None:
            return self.cause
        excerpt = f"\n{self.place.excerpt()}" if isinstance(self.place, Place) else ""
        return f"{self.place}: {self.cause}{excerpt}"


class ModelError(BugsgenError):
    """This is a mistake in a model file, or in a key given beside it."""


class DataError(BugsgenError):
    """This is a mistake in a data file, a table or a saved result."""


class EngineError(BugsgenError):
    """The sampler could not run or finish. `partial` holds the draws made until then, if any."""

    partial: DataTree | None = None


class ConvergenceWarning(UserWarning):
    """The draws that `fit` returned do not meet the convergence criteria."""


class DataWarning(UserWarning):
    """The data can be fitted, but hold what looks like a mistake, such as an unlisted missing code."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """The first few names, for a message."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among the known ones, with the nearest that is."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"unknown {kind} '{name}'; did you mean '{by_folded[nearest[0]]}'?"
    choices = f"choose from {listing(by_folded.values(), 16)}" if by_folded else "none is declared"
    return f"unknown {kind} '{name}'; {choices}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning at the line of the caller's own code."""
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(str(Path(__file__).parent),))
