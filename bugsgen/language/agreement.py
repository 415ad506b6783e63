"""What must agree with the items, which a file or else the data name."""

from collections.abc import Iterator, Sequence

import numpy as np

from bugsgen.errors import ModelError, listing, unknown
from bugsgen.model.model import Model
from bugsgen.model.place import Place
from bugsgen.model.qmatrix import QMatrix


def named_items(model: Model) -> Iterator[str]:
    """The items that a model's own statements mention."""
    for side in model.sides:
        for block in side.blocks:
            yield from block.items or ()
    for dif in model.dif.values():
        yield from dif.items
    yield from (anchor.item for anchor in model.anchors if anchor.item and not anchor.from_file)


def check_items(model: Model, items: tuple[str, ...]) -> None:
    """Refuse a model that names other items than these, or leaves one of them out."""
    known = set(items)

    def require(named: Sequence[str], place: Place | None) -> None:
        if stray := [item for item in named if item not in known]:
            raise ModelError(unknown("item", stray[0], items), place)

    for side in model.sides:
        if side.qmatrix:
            require(side.qmatrix.items or (), side.qmatrix.place)
            _check_rows(side.qmatrix, items)
        for block in side.blocks:
            require(block.items or (), block.place)
        covered = set(np.concatenate(side.members(items)).tolist())
        if absent := [item for at, item in enumerate(items) if at not in covered]:
            cause = f"no {side.role.name} family is given for {listing(absent)}; add '{side.role.name} ~ ...'"
            raise ModelError(cause, side.blocks[0].place)
    for dif in model.dif.values():
        require(dif.items, dif.place)
    for anchor in model.anchors:
        if anchor.item and not anchor.from_file:  # a file may hold other items too
            require([anchor.item], anchor.place)


def _check_rows(qmatrix: QMatrix, items: tuple[str, ...]) -> None:
    if qmatrix.items is None:
        if len(qmatrix.rows) != len(items):
            cause = f"Q-matrix '{qmatrix.name}' has {len(qmatrix.rows)} rows for {len(items)} items"
            raise ModelError(f"{cause} ({listing(items, 4)})", qmatrix.place)
        return
    covered = set(qmatrix.items)
    if absent := [item for item in items if item not in covered]:
        raise ModelError(f"Q-matrix '{qmatrix.name}' gives no dimension to {listing(absent)}", qmatrix.place)


def dependence(columns: np.ndarray, names: Sequence[str]) -> str:
    """The names of the earlier columns that the last is a combination of, if it is one."""
    if np.linalg.matrix_rank(columns) == columns.shape[1]:
        return ""
    weights = np.linalg.lstsq(columns[:, :-1], columns[:, -1])[0]
    return (
        listing(f"'{names[other]}'" for other in np.flatnonzero(abs(weights) > 1e-8).tolist()) or "a constant"
    )
