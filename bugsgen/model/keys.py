"""The keys of the `data` and `sample` blocks, with their defaults."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bugsgen.model.place import Place

# For each unit: whether it is a logarithm already, and the logarithm of its length in seconds.
TIME_UNITS = {
    "seconds": (False, 0.0),
    "ms": (False, math.log(0.001)),
    "minutes": (False, math.log(60)),
    "days": (False, math.log(86_400)),  # as a spreadsheet stores a duration
    "log_seconds": (True, 0.0),
    "log_minutes": (True, math.log(60)),
}
ENGINES = ("jags", "nuts", "marginal")
IN_ORDER = "in_order"
# Keys that say how a file is laid out, and how its numbers are written. Each file can have its own value.
FILE_KEYS = ("sheet", "skip", "skip_last", "widths", "separator")
MARK_KEYS = ("decimal", "thousands")
SURVEY_KEYS = ("weight", "replicate_weights", "replicate_scale", "cluster")
DATA_FILES = ("file", "time_file", "person_file", "item_file")


@dataclass(frozen=True)
class Form:
    """A form says how one file is laid out, and how its numbers are written."""

    file: str = "file"  # the key or statement that names it
    has_header: bool = True
    sheet: str | None = None
    skip: int = 0
    skip_last: int = 0
    widths: tuple[int, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None

    @property
    def stated_decimal(self) -> str | None:
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")

    @property
    def usual_decimal(self) -> str:
        """The mark that is parsed quickly. Unless one is stated, cells with the other are read too."""
        return self.stated_decimal or ("," if self.separator == ";" else ".")

    def setting(self, key: str, value: object) -> str:
        """How a model gives this file's key that value, for a message."""
        return f"{key} = {value}" if self.file == "file" else f"{key} = {{{self.file}: {value}}}"


@dataclass(frozen=True)
class DataKeys:
    """These keys say where the data are, and how they are coded."""

    file: Path | None = None
    time_file: Path | None = None
    person_file: Path | None = None
    item_file: Path | None = None
    person: str | None = None
    item: str | None = None
    response: str | Mapping[str, str] | None = None  # a pattern, a long file's column, or each item's column
    time: str | Mapping[str, str] | None = None
    time_unit: str | None = None
    missing_response: tuple[str, ...] = ()
    missing_time: tuple[str, ...] = ()
    missing_covariate: tuple[str, ...] = ()
    omitted: tuple[str, ...] = ()
    not_reached: tuple[str, ...] = ()
    rapid: float | Mapping[str, float] | None = None  # a share of each item's mean time, or its own seconds
    scores: Mapping[str, float] | None = None
    count: str | None = None
    weight: str | None = None
    replicate_weights: str | None = None  # a pattern
    replicate_scale: float | None = None
    cluster: str | None = None
    header: str | None = None
    encoding: str | None = None
    # By the key or statement that names the file.
    sheet: Mapping[str, str] = field(default_factory=dict)
    skip: Mapping[str, int] = field(default_factory=dict)
    skip_last: Mapping[str, int] = field(default_factory=dict)
    widths: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    separator: Mapping[str, str] = field(default_factory=dict)
    decimal: Mapping[str, str] = field(default_factory=dict)
    thousands: Mapping[str, str] = field(default_factory=dict)
    places: Mapping[str, Place] = field(default_factory=dict, compare=False)  # of keys set in a file

    @property
    def survey(self) -> list[str]:
        """Those of the survey's keys that are set."""
        return [key for key in SURVEY_KEYS if getattr(self, key)]

    def form(self, file: str) -> Form:
        stated = {
            key: getattr(self, key)[file] for key in FILE_KEYS + MARK_KEYS if file in getattr(self, key)
        }
        return Form(file, self.header is None or file not in ("file", "time_file"), **stated)


@dataclass(frozen=True)
class SampleKeys:
    """These are the keys of a `sample` block. None leaves the choice to the engine or the target."""

    engine: str = "jags"
    chains: int | None = None
    burnin: int | None = None
    draws: int | None = None
    thin: int = 1
    seed: int | None = None
    ess: int | None = None
    max_minutes: float = 60
