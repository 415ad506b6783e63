"""Whether a model and its data pin the parameters down: refusals, and doubts."""

import numpy as np

from bugsgen.errors import DataError, ModelError, listing
from bugsgen.likelihood.collinearity import check_covariates, check_varying
from bugsgen.likelihood.design import Design
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.layout import Layout
from bugsgen.model.priors import RELATIVE, HalfT, unit_of
from bugsgen.model.side import Side

_HANDFUL = 20  # of persons


def check_identified(design: Design) -> None:
    """Refuse a design whose data leave a parameter to its prior alone, or have no proper posterior."""
    check_priors(design.layout)
    _check_spreads(design)
    check_covariates(design)
    _check_links(design)
    check_varying(design)


def check_priors(layout: Layout) -> None:
    """Refuse a prior that would not mean what it says, or that the data have left without its parameter."""
    model = layout.model
    relative = (
        name for scale in layout.scales for name, powers in scale.powers.items() if (powers < 0).any()
    )
    for name in relative:
        if unit_of(model.priors[name]) != RELATIVE:
            is_slope = name in layout.item_variables
            raise ModelError(
                f"with every {'slope of a dimension' if is_slope else 'loading'} free, a prior governs only "
                f"their ratios, and the data their common size; write {RELATIVE}({name}) for {name}"
                + (", or fix a slope" if is_slope else ""),
                model.prior_places.get(name),
            )
    matrix, factors = layout.population.matrix, len(layout.population.factors)
    if factors and (order := model.priors[matrix].order) != factors:
        cause = f"this prior is of order {order}, and the matrix of order {factors}"
        raise ModelError(
            f"{cause}; list the occasions, as in levels = [1, 2]", model.prior_places.get(matrix)
        )
    if model.hierarchy and (order := model.priors["Sigma_item"].order) != len(model.hierarchy):
        raise ModelError(
            f"this prior is of order {order}, but only {listing(model.hierarchy)} has items that are not "
            "fixed; declare the items, and state it for that alone",
            model.prior_places.get("Sigma_item"),
        )


def _check_spreads(design: Design) -> None:
    """If an item's times are all equal, a prior that lets their SD reach 0 leaves no proper posterior."""
    model, data = design.model, design.data
    if not isinstance(getattr(model.priors.get("omega"), "distribution", None), HalfT):
        return
    side = next(side for side in model.sides if "omega" in side.parameters)
    blocks = side.blocks_by_item(data.items)
    for item, value in _constant_items(design, side, _HANDFUL).items():
        free = design.layout.item_variables["omega"].free[data.items.index(item)]
        if free and value < blocks[item].log_limit:
            raise DataError(
                f"every time on item '{item}' is {np.exp(value):g} s, which leaves no spread to estimate; "
                "make them missing, or bound the spread, as with prior omega^-2 ~ inv_gamma(1, 1)",
                blocks[item].place,
            )


def _constant_items(design: Design, side: Side, fewest: int) -> dict[str, float]:
    """The items with at least so many cells, all of one value, with that value."""
    items = design.data.items
    by_item = design.data.cells[side.role.name].by_item(len(items))
    return {
        item: own.value[0]
        for item, own in zip(items, by_item, strict=True)
        if len(own) >= fewest and np.ptp(own.value) < 1e-10
    }


def _check_links(design: Design) -> None:
    """On each dimension, common items without DIF must tie every group and occasion to the reference."""
    model, layout = design.model, design.layout
    if not (term := model.groups or model.occasions):
        return
    groups = [f"group {label}" for label in model.groups.levels] if model.groups else [""]
    occasions = [f"occasion {label}" for label in design.data.occasions] or [""]
    names = np.array([[" on ".join(filter(None, (group, when))) for when in occasions] for group in groups])
    for side in model.sides:
        given, is_anchor = _items_given(design, side, names.shape)
        takes_mean = layout.population.takes_mean(side)
        for k in np.flatnonzero(takes_mean[0]).tolist():
            loads = layout.loadings[side.role][:, k] > 0 if k < len(side.measured) else True
            own = (given & loads).reshape(names.size, -1)
            anchored = own[:, is_anchor.ravel()].any(axis=1)
            first = anchored if anchored.any() else np.arange(names.size) == 0
            linked = _linked(own, first).reshape(names.shape)
            if not takes_mean[:, k].all():  # the means lie on a line, which two occasions fix
                linked |= (linked.sum(axis=1) > 1)[:, None]
            if not linked.all():
                cause = f"on {side.role.dim} '{side.dimensions[k]}', {listing(names[~linked])} shares no item"
                cause += " without DIF" if model.groups else " with the first"
                raise DataError(f"{cause}, so its mean cannot be told from the items'", term.place)


def _items_given(design: Design, side: Side, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Who met which item, as (group, occasion, version, item); and which of the last two are anchors.

    The first version of an item is the common one. With DIF, each group has its own, which can tie only
    that group's occasions.
    """
    layout, name, cells = design.layout, side.role.location.name, design.data.cells[side.role.name]
    group, version = design.group[cells.person], np.zeros(len(cells), int)
    if name in design.model.dif:
        version = group * layout.independent[f"dif_{name}"].free[cells.item, group]
    given = np.zeros((*shape, version.max(initial=0) + 1, len(layout.items)), bool)
    given[group, 0 if cells.occasion is None else cells.occasion, version, cells.item] = True
    is_anchor = np.zeros(given.shape[2:], bool)
    if name in design.model.located:
        is_anchor[0] = ~np.isnan(layout.item_variables[name].fixed)
    return given, is_anchor


def _linked(given: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """The rows of a 0/1 matrix that a chain of common columns ties to the flagged ones."""
    while (reached := given[:, given[linked].any(axis=0)].any(axis=1) & ~linked).any():
        linked = linked | reached
    return linked


def doubts(design: Design) -> list[str]:
    """Where the data say little, so that the priors will show in the estimates."""
    model, data, found = design.model, design.data, []
    for side in model.sides:
        if side.role == ENGAGEMENT:
            continue
        observed = data.counts(side.role) > 0
        if not observed.all():
            unseen = listing(data.items[at] for at in np.flatnonzero(~observed))
            found.append(f"no {side.role.name} is observed for {unseen}; the estimates there are the prior's")
        if alike := _constant_items(design, side, 2):
            found.append(f"everyone has the same {side.role.name} on {listing(alike)}; the prior shows there")
        for dimension, count in zip(side.measured, observed @ side.loadings(data.items), strict=False):
            # Two items give only the product of their slopes on a dimension that correlates with no other.
            if count < (3 if side.has_specifics and side.slopes else 2):
                amount = ("no item", "one item", "two items")[int(count)]
                found.append(f"{side.role.dim} '{dimension}' has {amount}, so it leans on the prior")
    if model.profiles and (joined := [label for label in model.profiles.labels if "|" in label]):
        found.append(
            f"the Q-matrix cannot tell some profiles apart, so they are reported together: {listing(joined)}"
        )
    for label, count in zip(
        model.groups.levels if model.groups else (), np.bincount(design.group), strict=False
    ):
        if count < _HANDFUL:
            found.append(f"group '{label}' has {count} persons, so its mean and covariance lean on the prior")
    return found
