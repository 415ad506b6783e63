"""Whether anchors mean here what they meant where they were estimated, and do what they claim."""

import numpy as np

from bugsgen.errors import DataError, ModelError, listing
from bugsgen.language.writer import family_call
from bugsgen.likelihood.design import Design
from bugsgen.model.block import Block
from bugsgen.model.layout import Layout
from bugsgen.model.priors import spell
from bugsgen.model.terms import Anchor

_MOST_LISTED = 200


def check_anchors(layout: Layout) -> None:
    position = {item: at for at, item in enumerate(layout.items)}
    sides = {name: side for side in layout.model.sides for name in side.parameters}
    blocks = {side.role: side.blocks_by_item(layout.items) for side in layout.model.sides}
    for anchor in layout.model.anchors:
        if anchor.parameter not in sides:
            raise ModelError(f"no item has {anchor.parameter}", anchor.place)
        side, variable = sides[anchor.parameter], layout.item_variables[anchor.parameter]
        having = [block for block in side.blocks if anchor.parameter in block.parameters]
        for block in [blocks[side.role][anchor.item]] if anchor.item else having:
            _check_family(anchor, block)
        used = variable.used.reshape(len(position) if "item" in variable.dims else 1, -1)
        used = used[[position[anchor.item]]] if anchor.item else used[used.any(axis=1)]
        owner = f"item '{anchor.item}'" if anchor.item else "an item"
        if anchor.dimensions and (ours := tuple(np.array(side.dimensions)[used[0]])) != anchor.dimensions:
            cause = f"{owner} is on {listing(ours) or 'no dimension with a slope'} here"
            raise ModelError(f"{cause}, and its anchor on {listing(anchor.dimensions)}", anchor.place)
        for count in set(used.sum(axis=1).tolist()):
            if not count or len(anchor.values) not in (1, count):
                cause = f"{owner} has {count} of {anchor.parameter}, and {len(anchor.values)} are fixed"
                raise ModelError(cause, anchor.place)


def _check_family(anchor: Anchor, block: Block) -> None:
    """The head holds the distribution, link, slopes and categories, whatever the family is called."""
    theirs = anchor.calibrated
    if theirs and (theirs.head, theirs.options.get("lowest", 0)) != (
        block.head,
        block.options.get("lowest", 0),
    ):
        subject = f"{anchor.parameter}[{anchor.item}]" if anchor.item else anchor.parameter
        raise ModelError(
            f"{subject} was estimated under {family_call(theirs)}, and means something else under "
            f"{family_call(block)}; an anchor needs the same family, link, slopes and codes",
            anchor.place,
        )
    # A residual leaves d the easiness at the expected time; log time makes it that at one second.
    if theirs and anchor.parameter in ("d", "dependence") and _is_timed(theirs) != _is_timed(block):
        cause = f"{anchor.parameter} means something else with 'dependence on log_time' than without it"
        raise ModelError(f"{cause}; an anchor needs the same dependence", anchor.place)


def _is_timed(block: Block) -> bool:
    return bool(block.dependence and not block.dependence.is_centred)


def check_answered(design: Design) -> None:
    """An anchor that nobody answered can set neither an origin nor a unit."""
    model, layout = design.model, design.layout
    if not model.anchors:
        return
    for side in model.sides:
        seen = design.data.counts(side.role) > 0
        without_origin = layout.anchored(side) & ~layout.anchored(side, seen)
        without_unit = ~layout.unpinned(side) & ~layout.pinning(side)[seen].any(axis=0)
        for lacking, names, what in (
            (without_origin, {side.role.location.name}, "origin"),
            (without_unit, side.slopes, "unit"),
        ):
            anchors = [anchor for anchor in model.anchors if anchor.parameter in names]
            if lacking.any() and anchors:
                unseen = np.array(layout.items)[~seen & layout.loadings[side.role][:, lacking].any(axis=1)]
                raise DataError(
                    f"no {side.role.name} is observed for {listing(unseen)}, so no anchor sets the {what} of "
                    f"{side.role.dim} '{side.dimensions[lacking.argmax()]}'",
                    anchors[0].place,
                )


def anchor_lines(layout: Layout) -> list[str]:
    """What is fixed, item by item."""
    lines = []
    for name, variable in layout.item_variables.items():
        if count := int((~np.isnan(variable.fixed)).sum()):
            owners = [f"{item} = " for item in layout.items] if "item" in variable.dims else [""]
            rows = variable.fixed.reshape(len(owners), -1)
            listed = [
                owner + " ".join(spell(round(value, 4)) for value in row[~np.isnan(row)])
                for owner, row in zip(owners, rows, strict=True)
                if not np.isnan(row).all()
            ]
            lines.append(
                f"{name}: {count} of {variable.used.sum()} are fixed: {listing(listed, _MOST_LISTED)}"
            )
    return lines
