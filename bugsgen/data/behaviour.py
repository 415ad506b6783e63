"""Cells that are no attempts at a solution: omitted, not reached, or too quick."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.errors import DataError, listing, unknown
from bugsgen.families import FAMILIES
from bugsgen.model.block import Block
from bugsgen.model.family import ACCURACY, ENGAGEMENT, OMISSION, TIME
from bugsgen.model.keys import DataKeys
from bugsgen.model.model import Model
from bugsgen.model.side import Side
from bugsgen.tables import matcher

OMITTED, NOT_REACHED = 1, 2  # as the column reader marks them


def check_behaviour_keys(model: Model, keys: DataKeys) -> None:
    if (side := model.side(OMISSION)) and not keys.omitted:
        raise DataError("name the code of an omitted item, as in data { omitted = 9 }", side.blocks[0].place)
    if model.side(OMISSION) and not model.side(ACCURACY):
        raise DataError(
            "omissions need 'accuracy ~ ...', to tell which items were answered", keys.places.get("omitted")
        )
    if keys.rapid and model.side(ENGAGEMENT):
        cause = "rapid removes the very cells that engagement models; choose one of them"
        raise DataError(cause, keys.places.get("rapid"))
    for key, others in (
        ("omitted", keys.not_reached),
        ("omitted", keys.scores),
        ("not_reached", keys.scores),
    ):
        if shared := set(getattr(keys, key)) & set(others or ()):
            raise DataError(
                f"the code {listing(shared)} cannot be {key} and something else", keys.places.get(key)
            )


def sides_to_read(model: Model, keys: DataKeys) -> list[Side]:
    """The model's observed sides, and a plain one for what only the data keys need."""
    sides = {side.role: side for side in model.sides if side.role != ENGAGEMENT}
    for role, family, is_needed in (
        (TIME, "lognormal", keys.rapid),
        (OMISSION, "rasch", keys.omitted or keys.not_reached),
    ):
        if is_needed and role not in sides:
            sides[role] = Side(role, None, (Block(FAMILIES[role.name, family], {}, None, 1),))
    return list(sides.values())


def with_omissions(data: Data) -> Data:
    """From the reader's marks: without the times of marked cells, and with a 0 for each answer."""
    if (marks := data.cells.get(OMISSION.name)) is None:
        return data
    cells, omitted = dict(data.cells), marks.select(marks.value == OMITTED)
    note = f"{len(omitted):,} cells are omitted, and {len(marks) - len(omitted):,} not reached"
    if (times := cells.get(TIME.name)) is not None:
        cells[TIME.name] = times.select(data.matches(times, marks) < 0)
        note += f"; {len(times) - len(cells[TIME.name]):,} of them have a time, which counts as missing"
    cells[OMISSION.name] = reached = _united(data, cells.get(ACCURACY.name, omitted), omitted)
    reached.value[data.matches(reached, omitted) < 0] = 0
    return _noted(replace(data, cells=cells), note)


def without_rapid(data: Data, rapid: float | Mapping[str, float]) -> Data:
    """The effort-moderated rule (Wise and DeMars 2006). The keys then hold each item's limit in seconds."""
    times, counts = data.cells[TIME.name], data.counts(TIME)
    if isinstance(rapid, Mapping):
        limits, match = np.zeros(len(data.items)), matcher(data.items)
        for name, seconds in rapid.items():
            if (item := match(name)) is None:
                raise DataError(unknown("item", name, data.items), data.keys.places.get("rapid"))
            limits[data.items.index(item)] = seconds
    else:
        limits = rapid * np.bincount(times.item, np.exp(times.value), len(counts)) / counts.clip(1)
    # The margin keeps a time that is exactly at its limit, whatever its logarithm has rounded.
    quick = times.select(np.exp(times.value) < limits[times.item] * (1 - 1e-12))
    cells = {
        name: each.select(data.matches(each, quick) < 0) if name in (ACCURACY.name, TIME.name) else each
        for name, each in data.cells.items()
    }
    settled = {item: limit for item, limit in zip(data.items, limits.tolist(), strict=True) if limit}
    note = f"{len(quick):,} cells ({len(quick) / max(len(times), 1):.1%}) are rapid, and count as missing"
    return _noted(replace(data, cells=cells, keys=replace(data.keys, rapid=settled)), note)


def with_engagement(data: Data) -> Data:
    """With a cell of engagement wherever there is a response or a time. Its value is no observation."""
    cells = _united(data, data.cells[ACCURACY.name], data.cells[TIME.name])
    return replace(data, cells={**data.cells, ENGAGEMENT.name: cells})


def _united(data: Data, first: Cells, second: Cells) -> Cells:
    """The cells that are in either, each with the value 1."""
    item, sitting = np.divmod(np.union1d(data.places(first), data.places(second)), data.sitting_count)
    person, occasion = np.divmod(sitting, len(data.occasions) or 1)
    return Cells(person, item, np.ones(len(item)), occasion if data.occasions else None)


def _noted(data: Data, note: str) -> Data:
    return replace(data, reading=replace(data.reading, notes=(*data.reading.notes, note)))
