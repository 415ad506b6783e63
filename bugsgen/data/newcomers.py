"""The data of new persons, read by the coding of a fit and held against that fit's own data."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Tabular, read_sources
from bugsgen.errors import DataError
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME
from bugsgen.model.model import Model

_MOST_FACTOR = 20  # by which new times may be longer or shorter: units differ by 60 or more


def read_newcomers(
    source: Tabular, model: Model, fitted: Data, keys: Mapping[str, Any], only_responses: bool = False
) -> Data:
    """As `read_data`, but from what the persons have: items, or all their times, may be absent."""
    without_items = {name: each for name, each in model.regressions.items() if name not in model.located}
    reading = replace(model, regressions=without_items)
    if only_responses:
        for key in (key for key in ("time_file", "time_unit") if keys.get(key) is not None):
            raise DataError(f"{key} would have no effect on scores from accuracy alone")
        for term in (
            term for side in model.sides if side.role == ENGAGEMENT for term in model.cell_terms(side)
        ):
            raise DataError(f"the guesses depend on '{term.column}'; score the fit's own persons, or use all")
        reading = replace(reading, sides=model.sides[:1], data=replace(model.data, rapid=None))
        data = responses_alone(model, read_sources(source, reading, keys, fitted), fitted)
        return replace(data, item_columns=fitted.item_columns)
    data = read_sources(source, reading, keys, fitted)
    if TIME.name in data.cells and keys.get("time_unit") is None:
        _check_unit(data, fitted)
    return replace(data, item_columns=fitted.item_columns)


def responses_alone(model: Model, data: Data, fitted: Data | None = None) -> Data:
    """The data without any time or omission. A response may still be a guess."""
    cells = {name: each.select(slice(0)) for name, each in (fitted or data).cells.items()}
    cells[ACCURACY.name] = responses = data.cells[ACCURACY.name]
    if model.side(ENGAGEMENT):
        own = data.cells.get(ENGAGEMENT.name, responses)
        cells[ENGAGEMENT.name] = own.select(data.matches(responses, own))
    return replace(data, cells=cells)


def _check_unit(data: Data, fitted: Data) -> None:
    new, old = (each.cells[TIME.name] for each in (data, fitted))
    counts = fitted.counts(TIME)
    means = np.bincount(old.item, old.value, len(counts)) / np.maximum(counts, 1)
    departures = (new.value - means[new.item])[counts[new.item] > 0]
    if len(departures) and abs(shift := np.median(departures)) > math.log(_MOST_FACTOR):
        raise DataError(
            f"read in {data.keys.time_unit}, the new times are about {math.exp(abs(shift)):,.0f} times as "
            f"{'long' if shift > 0 else 'short'} as those of the fit; state their unit with --time-unit "
            "(in Python, time_unit), even if it is the same"
        )
