"""What must agree within a model, and with the items that a file or else the data name."""

from collections.abc import Iterator, Sequence

import numpy as np

from bugsgen.errors import ModelError, listing, unknown
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME
from bugsgen.model.model import Model
from bugsgen.model.place import Place
from bugsgen.model.qmatrix import QMatrix
from bugsgen.model.response_heads import Binomial, Poisson
from bugsgen.model.side import GENERAL, Side
from bugsgen.model.vector import PersonVector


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
            _check_rows(side, side.qmatrix, items)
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


def _check_rows(side: Side, qmatrix: QMatrix, items: tuple[str, ...]) -> None:
    if qmatrix.items is None and len(qmatrix.rows) != len(items):
        cause = f"Q-matrix '{qmatrix.name}' has {len(qmatrix.rows)} rows for {len(items)} items"
        raise ModelError(f"{cause} ({listing(items, 4)})", qmatrix.place)
    q = side.needs(items) if side.attributes else side.loadings(items)
    if absent := [item for item, row in zip(items, q, strict=True) if not row.any()]:
        raise ModelError(f"Q-matrix '{qmatrix.name}' gives no dimension to {listing(absent)}", qmatrix.place)
    for dimension, column in zip(qmatrix.dimensions, q.T[1:], strict=False) if side.has_specifics else ():
        if column.all():
            cause = f"every item loads on '{dimension}', so it cannot be told apart from '{GENERAL}'"
            raise ModelError(cause, qmatrix.place)


def check_structures(model: Model) -> None:
    """Refuse a structure, or a covariate of cells, that its side or the occasions do not allow."""
    times = PersonVector(model.sides, model.occasions).times
    for side in model.sides:
        if structure := side.structure:
            try:
                list(structure.define(side, times))
            except ValueError as error:
                raise ModelError(f"{structure.name} {error}", structure.place) from None
            if side.measured.count(GENERAL) > 1:
                cause = f"{structure.name} adds the dimension '{GENERAL}'; leave it out of the Q-matrix"
                raise ModelError(cause, structure.place)
        for term in side.varying:
            if term.column in side.measured:
                raise ModelError(f"{side.role.trait} has a dimension '{term.column}' already", term.place)
        location = side.role.location.name
        for block in side.blocks if (terms := model.cell_terms(side)) else ():
            if location not in block.parameters:
                cause = (
                    f"a covariate of cells is added to {location}, which {block.family.name} does not have"
                )
                raise ModelError(cause, terms[0].place)


def check_behaviour(model: Model) -> None:
    """Refuse dependence, engagement or a power where the families give it no meaning."""
    accuracy, time, engagement = (model.side(role) for role in (ACCURACY, TIME, ENGAGEMENT))
    if accuracy and (stated := accuracy.dependence):
        for block in (block for block in accuracy.blocks if "d" not in block.parameters):
            raise ModelError(
                f"dependence is added to d, which {block.family.name} does not have", stated.place
            )
    for anchor in (
        anchor for anchor in model.anchors if (anchor.parameter, anchor.values) == ("power", (0,))
    ):
        raise ModelError("at a power of 0 the times are lognormal; use that family", anchor.place)
    if not engagement:
        return
    place = engagement.blocks[0].place
    if not (accuracy and time):
        raise ModelError("engagement needs both 'accuracy ~ ...' and 'time ~ ...'", place)
    for block in (block for block in time.blocks if "xi" not in block.parameters):
        raise ModelError(f"a guess is quicker than every xi, which {block.family.name} does not have", place)
    for block in accuracy.blocks:
        if isinstance(block.head, Binomial | Poisson) or (
            block.has_categories and "d" not in block.parameters
        ):
            raise ModelError(
                f"a guess is right or wrong, which has no meaning for {block.family.name}", place
            )


def check_profiles(model: Model) -> None:
    """Refuse attributes or classes beside a statement with which they have no single meaning."""
    first = model.sides[0]
    varying = [term for side in model.sides for term in side.varying]
    if first.attributes:
        place = first.blocks[0].place
        others: dict[str, object] = {
            "occasions": model.occasions,
            "classes": model.classes,
            "a varying coefficient of accuracy": first.varying,
        }
        for name in filter(others.get, others):
            raise ModelError(f"attributes cannot go with {name}", place)
        if model.groups and not first.is_higher_order:
            raise ModelError(
                "groups differ in their attributes only under structure alpha ~ higher_order",
                model.groups.place,
            )
    if not model.classes:
        return
    if not all("d" in block.parameters for block in first.blocks):
        raise ModelError(
            "classes differ in d, so every item needs an accuracy family that has it", model.classes.place
        )
    locations = {side.role.location.name for side in model.sides}
    others = {
        "groups": model.groups,
        "occasions": model.occasions,
        "a structure": model.population.is_structured,
        "a varying coefficient": varying,
        "fixed locations": any(anchor.parameter in locations for anchor in model.anchors),
    }
    for name in filter(others.get, others):
        raise ModelError(f"classes cannot go with {name}", model.classes.place)


def dependence(columns: np.ndarray, names: Sequence[str]) -> str:
    """The names of the earlier columns that the last is a combination of, if it is one."""
    if np.linalg.matrix_rank(columns) == columns.shape[1]:
        return ""
    weights = np.linalg.lstsq(columns[:, :-1], columns[:, -1])[0]
    return (
        listing(f"'{names[other]}'" for other in np.flatnonzero(abs(weights) > 1e-8).tolist()) or "a constant"
    )
