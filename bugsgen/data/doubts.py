"""Values and patterns that can be fitted, but are likelier a fault. The rules are few on purpose."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.errors import listing
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.keys import TIME_UNITS
from bugsgen.model.model import Model
from bugsgen.model.side import Side
from bugsgen.tables import to_number

_NINES = re.compile(r"-?(9|9+[6-9])(\.9+)?")  # 9, -99, 9998 and 999.9, as codebooks have them
_REPEATS = 3  # of one value, which a measured quantity seldom has
_USUAL_SECONDS = (0.02, 7200)  # for the typical time on an item
_FEWEST_CELLS = 20  # to call something a pattern


def data_doubts(model: Model, data: Data) -> list[str]:
    """A sentence for each thing in the data that a user should look at before trusting a fit."""
    found: list[str] = []
    for side in model.sides:
        if side.role in (ACCURACY, TIME) and len(cells := data.cells[side.role.name]):
            found += _time_doubts(cells, data) if side.role == TIME else _code_doubts(side, cells, data)
    if model.side(ACCURACY) and model.side(TIME):
        found += _unreached(data)
    for name, column in (*data.person_columns.items(), *data.item_columns.items()):
        values = np.array([to_number(cell) for cell in column])
        if np.isfinite(values).all():
            found += _unlisted(values, f"the covariate '{name}' is", "missing_covariate")
    for name, values in {
        name: each for cells in data.cells.values() for name, each in cells.columns.items()
    }.items():
        if len(values) and values.dtype.kind == "f":
            found += _unlisted(values, f"the covariate '{name}' is", "missing_covariate")
    return found


def _by_sitting(cells: Cells, data: Data) -> Cells:
    """The cells as if each occasion had other persons."""
    return Cells(data.sittings(cells), cells.item, cells.value)


def _could_be_code(value: float) -> bool:
    return bool(re.fullmatch(r"-?[1-9]\d*(\.9+)?", f"{value:.10g}"))


def _unlisted(values: np.ndarray, subject: str, key: str) -> Iterator[str]:
    """A highest or lowest value that stands apart from all the others, and is repeated or made of nines."""
    for end in dict.fromkeys([values.max(), values.min()]):
        spelled = f"{end:.10g}"
        is_nines = bool(_NINES.fullmatch(spelled))
        if not _could_be_code(end):
            continue
        # Codes come in runs, as 97, 98 and 99 do.
        is_code = abs(values - end) < (3.5 if is_nines and abs(end) > 90 else 1e-9 * abs(end))
        rest, count = values[~is_code], int(is_code.sum())
        if not len(rest) or (width := np.ptp(rest)) == 0 or count > len(rest):
            continue
        is_apart = max(end - rest.max(), rest.min() - end) >= width and len(values) >= _FEWEST_CELLS
        is_repeated = count >= _REPEATS
        # Two or three levels of a design, such as 1, 2 and 4, are far apart by nature.
        if is_nines:
            is_doubtful = is_apart or (is_repeated and abs(end) > 990)
        else:
            is_doubtful = is_apart and is_repeated and (end < 0 or len(np.unique(rest)) > _FEWEST_CELLS)
        if is_doubtful:
            yield (
                f"{subject} {spelled} in {count:,} cells, and otherwise from {rest.min():.4g} to "
                f"{rest.max():.4g}; if that marks a missing value, list it under {key}"
            )


def _code_doubts(side: Side, cells: Cells, data: Data) -> Iterator[str]:
    by_item = cells.by_item(len(data.items))
    for block, members in zip(side.blocks, side.members(data.items), strict=True):
        own = {data.items[at]: by_item[at].value for at in members if len(by_item[at])}
        if not own or data.keys.scores:
            continue
        if not block.has_categories:
            if not block.unsupported(np.array([99]))[0]:  # counts
                yield from _unlisted(
                    np.concatenate(list(own.values())), "the response is", "missing_response"
                )
            continue
        lows, highs = ({item: end(values) for item, values in own.items()} for end in (np.min, np.max))
        lowest, highest = min(lows.values()), max(highs.values())
        advice = "if it marks a missing response, list it under missing_response"
        if "lowest" not in block.options:
            if lowest < 0 and -lowest != highest:
                yield f"the code {lowest:g} is taken as the lowest category; {advice}"
            elif unused := [item for item, low in lows.items() if low > lowest]:
                yield (
                    f"nobody has the lowest code, {lowest:g}, on {listing(unused)}, so the prior shows "
                    "there; items on another scale need a statement of their own"
                )
        # One item of a right-or-wrong test may well give partial credit; a rating scale's items are alike.
        tops = Counter(highs.values())
        is_scale = len(tops) == 2 and min(tops) - lowest >= 2 and tops[min(tops)] >= _REPEATS
        if is_scale and tops[highest] == 1 and "categories" not in block.options:
            item = max(highs, key=highs.__getitem__)
            yield f"only item '{item}' has the code {highest:g}, and the rest end at {min(tops):g}; {advice}"


def _time_doubts(cells: Cells, data: Data) -> Iterator[str]:
    unit = data.keys.time_unit or "seconds"
    logged, offset = TIME_UNITS[unit]

    def recorded(values: np.ndarray) -> np.ndarray:
        return values - offset if logged else np.exp(values - offset)

    # Turning every time back takes long, and is needless if neither end looks like a code.
    if any(map(_could_be_code, recorded(np.array([cells.value.min(), cells.value.max()])))):
        yield from _unlisted(recorded(cells.value), "the time is", "missing_time")
    if not _USUAL_SECONDS[0] < (typical := np.exp(cells.value.mean())) < _USUAL_SECONDS[1]:
        yield f"a typical time is {typical:.3g} s; check that time_unit = {unit} is right"
    cells, last = _by_sitting(cells, data), np.full(data.sitting_count, -np.inf)
    has_fallen, counts = np.zeros(len(last), bool), np.bincount(cells.person, minlength=len(last))
    for own in cells.by_item(len(data.items)):
        has_fallen[own.person] |= own.value < last[own.person]
        last[own.person] = own.value
    telling = ~has_fallen[counts >= 4]  # by chance, one in 24 at the most
    if len(telling) >= _FEWEST_CELLS and telling.mean() > 0.9:
        yield (
            f"the times of {telling.sum():,} persons are the same on every item, or only ever rise; they "
            "look like the time of a whole session or a running clock, and not like each item's own"
        )


def _unreached(data: Data) -> Iterator[str]:
    """Responses that have no time, and nearly always the lowest score, were probably never given."""
    responses, times = (
        _by_sitting(data.cells[role.name], data).by_item(len(data.items)) for role in (ACCURACY, TIME)
    )
    untimed, above, expected = 0, 0, 0.0
    for own, timed in zip(responses, times, strict=True):
        if len(own) and not np.array_equal(own.person, timed.person):
            has_time = np.zeros(data.sitting_count, bool)
            has_time[timed.person] = True
            has_time, is_above = has_time[own.person], own.value > own.value.min()
            if has_time.any():
                untimed += int((~has_time).sum())
                above += int(is_above[~has_time].sum())
                expected += (~has_time).sum() * is_above[has_time].mean()
    if expected >= _FEWEST_CELLS and above < expected / 4:
        yield (
            f"{untimed - above:,} of the {untimed:,} responses that have no time are wrong; if these are "
            "items not reached and scored as wrong, speed will pass for ability: give them a missing code"
        )
