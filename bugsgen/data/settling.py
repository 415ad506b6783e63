"""What the data settle in a model: its items, their categories, and how covariates are coded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.errors import DataError, listing, unknown
from bugsgen.language.agreement import check_structures
from bugsgen.language.anchors import with_item_names
from bugsgen.model.block import MOST_CATEGORIES, Block
from bugsgen.model.family import ACCURACY
from bugsgen.model.model import Model
from bugsgen.model.side import Side
from bugsgen.model.terms import Anchor, Dif, Regression, Term
from bugsgen.tables import fold, to_number

_MOST_LEVELS = 100


def settle(model: Model, data: Data) -> Model:
    """The model with nothing left for data to decide. A settled model stays as it is."""
    anchors = tuple(with_item_names(model.anchors, data.items))
    model = replace(model, items=data.items, anchors=anchors)
    regressions = {}
    for name, regression in _with_mean_effects(model, data).items():
        columns = data.columns_for(name, of_items=name in model.located)
        weights = None
        if data.survey and name not in model.located:
            weights = data.weights[data.cells[name].person] if name in data.cells else data.weights
        regressions[name] = replace(
            regression, terms=tuple(_term(term, columns, weights) for term in regression.terms)
        )
    sides = []
    for side in model.sides:
        varying = tuple(_varying(term, data.cells[side.role.name]) for term in side.varying)
        sides.append(replace(side, blocks=tuple(_blocks(side, data, anchors)), varying=varying))
    groups = model.groups and _term(model.groups, data.person_columns)
    settled = replace(
        model,
        data=data.keys,
        sides=tuple(sides),
        regressions=regressions,
        groups=groups,
        occasions=model.occasions and replace(model.occasions, levels=data.occasions),
        dif={name: _dif(model, name, groups, data) for name in model.dif} if groups else {},
    )
    check_structures(settled)
    return settled


def _with_mean_effects(model: Model, data: Data) -> dict[str, Regression]:
    """A varying coefficient has a mean, unless its covariate is the item's, whose location holds that."""
    regressions = {name: each for name, each in model.regressions.items() if name not in data.cells}
    for side in model.sides:
        name, cells = side.role.name, data.cells[side.role.name]
        terms = {term.column: term for term in model.regressions.get(name, Regression(())).terms}
        for term in side.varying:
            if (np.diff(cells.columns[term.column]) != 0)[np.diff(cells.item) == 0].any():
                terms.setdefault(term.column, Term(term.column, term.place, factor=False))
        if terms:
            regressions[name] = Regression(tuple(terms.values()))
    return regressions


def _varying(term: Term, cells: Cells) -> Term:
    """It counts from its least value, so that the other traits are those at the start."""
    values = cells.columns[term.column]
    if term.extent is None and not np.ptp(values):
        raise DataError(
            f"'{term.column}' is {values[0]:g} in every cell, so it can have no coefficient", term.place
        )
    centre = float(values.min()) if term.centre is None else term.centre
    return replace(term, centre=centre, extent=term.extent or float(np.ptp(values)))


def _dif(model: Model, location: str, groups: Term, data: Data) -> Dif:
    """Without a shift for a group that lacks the item.

    If the reference group lacks it too, the location is that in the first group that has it.
    """
    dif, cells = model.dif[location], data.cells[model.located[location].role.name]
    for level in {level for _, level in dif.exceptions} - set(groups.levels):
        raise DataError(unknown("group", level, groups.levels), dif.place)
    fixed = {anchor.item for anchor in model.anchors if anchor.parameter == location}
    labels, exceptions = np.array(data.person_columns[groups.column]), list(dif.exceptions)
    for item in dif.items:
        seen = set(labels[cells.person[cells.item == data.items.index(item)]].tolist())
        given = [level for level in groups.levels if level in seen]
        shifted = given if fixed & {item, None} else given[1:]
        exceptions += [(item, level) for level in groups.levels[1:] if level not in shifted]
    return replace(dif, exceptions=tuple(dict.fromkeys(exceptions)))


def _term(
    term: Term, columns: Mapping[str, Sequence[str] | np.ndarray], weights: np.ndarray | None = None
) -> Term:
    cells = columns[term.column]
    if term.levels or term.centre is not None:
        return term
    distinct, inverse = np.unique(cells, return_inverse=True)
    values = distinct if distinct.dtype.kind == "f" else np.array(list(map(to_number, distinct.tolist())))
    if not term.factor and np.isfinite(values).all():
        return replace(term, factor=False, centre=float(np.average(values[inverse], weights=weights)))
    levels = sorted(
        distinct.tolist(), key=lambda cell: (cell != term.reference, to_number(cell), fold(cell), cell)
    )
    if term.reference not in (None, levels[0]):
        raise DataError(unknown(f"level of {term.column},", str(term.reference), levels), term.place)
    if not 1 < len(levels) <= _MOST_LEVELS:
        cause = f"a factor has from 2 to {_MOST_LEVELS} levels, and '{term.column}' has {len(levels)}"
        raise DataError(f"{cause}: {listing(levels, 4)}", term.place)
    return replace(term, factor=True, levels=tuple(levels))


def _blocks(side: Side, data: Data, anchors: Sequence[Anchor]) -> Iterator[Block]:
    by_item = [own.value for own in data.cells[side.role.name].by_item(len(data.items))]
    for block, members in zip(side.blocks, side.members(data.items), strict=True):
        codes = {data.items[at]: np.unique(by_item[at]) for at in members} if side.role == ACCURACY else {}
        parts = _by_categories(block, codes, anchors) if block.has_categories and codes else [block]
        if "centre" in block.unsettled and len(members):
            parts = [_with_centre(block, np.concatenate([by_item[at] for at in members]), anchors)]
        for part in parts if len(members) else []:
            for item in (part.items or codes) if codes else ():
                wrong, support = part.unsupported(codes[item])
                if wrong.any():
                    cause = f"item '{item}' has {codes[item][wrong][0]:g}, which is not {support}"
                    if anchor := next(
                        (each for each in anchors if each.item == item and each.calibrated), None
                    ):
                        raise DataError(f"{cause}, the codes of its anchor", anchor.place)
                    raise DataError(cause, part.place)
            yield part


def _with_centre(block: Block, log_times: np.ndarray, anchors: Sequence[Anchor]) -> Block:
    """That of the anchors' calibration, or else the times' geometric mean to two digits."""
    calibrated = (
        each.options for anchor in anchors if (each := anchor.calibrated) and each.family == block.family
    )
    typical = float(f"{np.exp(log_times.mean()):.2g}") if len(log_times) else 60.0
    return replace(block, options={**block.options, "centre": next(calibrated, {}).get("centre", typical)})


def _by_categories(block: Block, codes: Mapping[str, np.ndarray], anchors: Sequence[Anchor]) -> list[Block]:
    """The block cut into items that have the same categories.

    Its items share their lowest code, whether or not anyone chose it. An anchor keeps the categories of its
    calibration.
    """
    calibrated = {
        anchor.item: {key: each.options[key] for key in ("categories", "lowest") if key in each.options}
        for anchor in anchors
        if (each := anchor.calibrated) and each.family == block.family
    }
    pooled = np.unique(np.concatenate(list(codes.values())))
    common = "categories" in block.options or any(each.shared for each in block.parameters.values())
    members: dict[tuple[int, int], list[str]] = {}
    for item, own in codes.items():
        stated = calibrated.get(item, calibrated.get(None, {})) | dict(block.options)
        seen = pooled if common or not len(own) else own
        lowest = stated.get("lowest", int(pooled[0]) if len(pooled) else 0)
        count = stated.get("categories", int(seen.max(initial=lowest)) - lowest + 1)
        if "categories" not in stated and ((np.diff(seen) > 1).any() or not 1 < count <= MOST_CATEGORIES):
            whose, shown = f"item '{item}' has", seen
            if count > MOST_CATEGORIES and len(seen) and seen[0] > lowest:  # the fault lies with another item
                whose, shown = "these items have", pooled
            raise DataError(
                f"{whose} the codes {listing(f'{code:g}' for code in shown)}, which are not 2 to "
                f"{MOST_CATEGORIES} categories without a gap. List a code for a missing response under "
                "missing_response; if a category is unused, state the options categories and lowest",
                block.place,
            )
        members.setdefault((lowest, count), []).append(item)
    return [
        replace(
            block,
            options={**block.options, "categories": count, "lowest": lowest},
            items=tuple(items) if len(members) > 1 else block.items,
        )
        for (lowest, count), items in members.items()
    ]
