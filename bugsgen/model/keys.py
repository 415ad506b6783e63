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
    "log_seconds": (True, 0.0),
    "log_minutes": (True, math.log(60)),
}
ENGINES = ("jags", "nuts")
IN_ORDER = "in_order"


@dataclass(frozen=True)
class DataKeys:
    file: Path | None = None
    time_file: Path | None = None
    person_file: Path | None = None
    item_file: Path | None = None
    person: str | None = None
    item: str | None = None
    response: str | None = None
    time: str | None = None
    time_unit: str | None = None
    missing_response: tuple[str, ...] = ()
    missing_time: tuple[str, ...] = ()
    scores: Mapping[str, float] | None = None
    count: str | None = None
    header: str | None = None
    encoding: str | None = None
    places: Mapping[str, Place] = field(default_factory=dict, compare=False)  # of keys set in a file


@dataclass(frozen=True)
class SampleKeys:
    """None leaves the choice to the engine or the target."""

    engine: str = "jags"
    chains: int | None = None
    burnin: int | None = None
    draws: int | None = None
    thin: int = 1
    seed: int | None = None
    ess: int | None = None
    max_minutes: float = 60
