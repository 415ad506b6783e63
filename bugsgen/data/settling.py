"""What the data settle in a model: its items, their categories, and how covariates are coded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.errors import DataError, listing, unknown
from bugsgen.model.block import MOST_CATEGORIES, Block
from bugsgen.model.family import ACCURACY
from bugsgen.model.model import Model, Side
from bugsgen.model.structure import Term
from bugsgen.tables import fold, to_number

_MOST_LEVELS = 100


def settle(model: Model, data: Data) -> Model:
    """The model with nothing left for data to decide. A settled model stays as it is."""
    regressions = {}
    for name, regression in model.regressions.items():
        columns = data.item_columns if name in model.located else data.person_columns
        regressions[name] = replace(
            regression, terms=tuple(_term(term, columns) for term in regression.terms)
        )
    return replace(
        model,
        items=data.items,
        data=data.keys,
        sides=tuple(replace(side, blocks=tuple(_blocks(side, data))) for side in model.sides),
        anchors=tuple(
            each for each in model.anchors if not each.from_file or each.item in (None, *data.items)
        ),
        regressions=regressions,
        groups=model.groups and _term(model.groups, data.person_columns),
    )


def _term(term: Term, columns: Mapping[str, Sequence[str]]) -> Term:
    cells = columns[term.column]
    if term.levels or term.centre is not None:
        return term
    values = np.array([to_number(cell) for cell in cells])
    if not term.factor and np.isfinite(values).all():
        return replace(term, factor=False, centre=float(values.mean()))
    levels = sorted(set(cells), key=lambda cell: (cell != term.reference, to_number(cell), fold(cell), cell))
    if term.reference not in (None, levels[0]):
        raise DataError(unknown(f"level of {term.column},", str(term.reference), levels), term.place)
    if not 1 < len(levels) <= _MOST_LEVELS:
        cause = f"a factor has from 2 to {_MOST_LEVELS} levels, and '{term.column}' has {len(levels)}"
        raise DataError(f"{cause}: {listing(levels, 4)}", term.place)
    return replace(term, factor=True, levels=tuple(levels))


def _blocks(side: Side, data: Data) -> Iterator[Block]:
    cells = data.cells[side.role.name]
    by_item = np.split(cells.value, np.searchsorted(cells.item, np.arange(1, len(data.items))))
    for block, members in zip(side.blocks, side.members(data.items), strict=True):
        codes = {data.items[at]: np.unique(by_item[at]) for at in members} if side.role == ACCURACY else {}
        parts = _by_categories(block, codes) if block.has_categories and codes else [block]
        for part in parts if len(members) else []:
            for item in (part.items or codes) if codes else ():
                wrong, support = part.unsupported(codes[item])
                if wrong.any():
                    raise DataError(
                        f"item '{item}' has {codes[item][wrong][0]:g}, which is not {support}", part.place
                    )
            yield part


def _by_categories(block: Block, codes: Mapping[str, np.ndarray]) -> list[Block]:
    """The block cut into items that have the same categories."""
    pooled = np.unique(np.concatenate(list(codes.values())))
    stated = block.options
    common = "categories" in stated or any(each.shared for each in block.parameters.values())
    members: dict[tuple[int, int], list[str]] = {}
    for item, own in codes.items():
        seen = pooled if common or not len(own) else own
        lowest = stated.get("lowest", int(seen[0]) if len(seen) else 0)
        count = stated.get("categories", int(seen.max(initial=lowest)) - lowest + 1)
        if "categories" not in stated and not 1 < count == len(seen) <= MOST_CATEGORIES:
            raise DataError(
                f"item '{item}' has the codes {listing(f'{code:g}' for code in seen)}, which are not 2 to "
                f"{MOST_CATEGORIES} categories without a gap. List a code for a missing response under "
                "missing_response; if a category is unused, state the options categories and lowest",
                block.place,
            )
        members.setdefault((lowest, count), []).append(item)
    return [
        replace(
            block,
            options={**stated, "categories": count, "lowest": lowest},
            items=tuple(items) if len(members) > 1 else block.items,
        )
        for (lowest, count), items in members.items()
    ]
