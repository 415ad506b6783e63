"""Whether a model and its data pin the parameters down: refusals, doubts, and the statement of how."""

import numpy as np

from bugsgen.errors import DataError, ModelError, listing
from bugsgen.language.agreement import dependence
from bugsgen.likelihood.anchoring import anchor_lines
from bugsgen.likelihood.design import Design
from bugsgen.model.layout import Layout
from bugsgen.model.priors import RELATIVE, HalfT, unit_of
from bugsgen.model.side import Side

_HANDFUL = 20  # of persons


def check_identified(design: Design) -> None:
    """Refuse a design whose data leave a parameter to its prior alone, or have no proper posterior."""
    check_priors(design.layout)
    _check_spreads(design)
    _check_covariates(design)
    _check_links(design)


def check_priors(layout: Layout) -> None:
    """Refuse a prior that would not mean what it says, or that the data have left without its parameter."""
    model = layout.model
    for side in model.sides:
        for name in side.slopes:
            rescaled = layout.item_variables[name].free & layout.unpinned(side)
            if rescaled.any() and unit_of(model.priors[name]) != RELATIVE:
                raise ModelError(
                    f"with every slope of a dimension free, a prior governs only their ratios, and the data "
                    f"their common size; write {RELATIVE}({name}) for {name}, or fix a slope",
                    model.prior_places.get(name),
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


def _check_covariates(design: Design) -> None:
    model = design.model
    for name, regression in model.regressions.items():
        if name in model.located and model.is_wholly_fixed(name):
            raise ModelError(
                f"every {name} is fixed, so no data inform beta_{name}", regression.terms[0].place
            )
        columns = [np.ones((len(design.covariates[name]), 1))]
        labels = ["the intercept"]
        if model.groups and name not in model.located:
            columns.append(model.groups.coded(design.data.person_columns[model.groups.column]))
            labels += [f"group {label}" for label in model.groups.labels]
        matrix, first = np.hstack([*columns, design.covariates[name]]), len(labels)
        # Centring leaves rounding noise in a constant column, which must not pass for variation.
        matrix[:, first:] *= np.ptp(matrix[:, first:], axis=0) > 0
        matrix /= np.maximum(abs(matrix).max(axis=0), 1e-300)
        labels += regression.labels
        places = [term.place for term in regression.terms for _ in term.labels]
        for column, place in enumerate(places, first):
            if others := dependence(matrix[:, : column + 1], labels):
                raise DataError(f"'{labels[column]}' is collinear with {others}", place)


def _check_links(design: Design) -> None:
    """On each dimension, common items without DIF must tie every group to the reference or an anchor."""
    model, layout, groups = design.model, design.layout, design.model.groups
    for side in model.sides if groups else ():
        name, cells = side.role.location.name, design.data.cells[side.role.name]
        seen = np.zeros(layout.shape(("group", "item")), bool)
        seen[design.group[cells.person], cells.item] = True
        seen &= ~layout.independent[f"dif_{name}"].free.T if name in model.dif else True
        fixed = ~np.isnan(layout.item_variables[name].fixed) if name in model.located else False
        for dimension, loads in zip(side.dimensions, layout.loadings[side.role].T > 0, strict=True):
            own = seen & loads
            linked = (own & fixed).any(axis=1) if (own & fixed).any() else np.arange(len(seen)) == 0
            for _ in seen:
                linked |= own[:, own[linked].any(axis=0)].any(axis=1)
            if groups and not linked.all():
                apart = listing(np.array(groups.levels)[~linked])
                cause = f"on {side.role.dim} '{dimension}', group {apart} shares no item without DIF"
                raise DataError(f"{cause}, so its mean cannot be told from the items'", groups.place)


def doubts(design: Design) -> list[str]:
    """Where the data say little, so that the priors will show in the estimates."""
    model, data, found = design.model, design.data, []
    for side in model.sides:
        observed = data.counts(side.role) > 0
        if not observed.all():
            unseen = listing(data.items[at] for at in np.flatnonzero(~observed))
            found.append(f"no {side.role.name} is observed for {unseen}; the estimates there are the prior's")
        if alike := _constant_items(design, side, 2):
            found.append(f"everyone has the same {side.role.name} on {listing(alike)}; the prior shows there")
        for dimension, count in zip(side.dimensions, observed @ side.loadings(data.items), strict=True):
            if count < 2:
                amount = "one" if count else "no"
                found.append(f"{side.role.dim} '{dimension}' has {amount} item, so it leans on the prior")
    for label, count in zip(
        model.groups.levels if model.groups else (), np.bincount(design.group), strict=False
    ):
        if count < _HANDFUL:
            found.append(f"group '{label}' has {count} persons, so its mean and covariance lean on the prior")
    return found


def constraints(layout: Layout) -> list[str]:
    """How the model is identified."""
    model, traits = layout.model, np.array(layout.population.labels)
    anchored = np.concatenate([layout.anchored(side) for side in model.sides])
    unpinned = np.concatenate([layout.unpinned(side) for side in model.sides])
    among = f" in the reference group, {layout.coords['group'][0]}" if model.groups else ""
    given = " where the covariates are at their centres and references" if layout.population.regressed else ""
    lines = {
        f"the population mean is 0{among}{given}": traits[~anchored],
        "the fixed items set the origin, so the mean is free": traits[anchored],
        "a loading is fixed, so the variance is free": traits[~unpinned],
        f"every slope is free, so each draw is rescaled to a variance of 1{among}": traits[unpinned],
    }
    stated = [f"{listing(names)}: {text}" for text, names in lines.items() if len(names)]
    for name, dif in model.dif.items():
        if dif.exceptions:
            pairs = listing(f"{item} in {level}" for item, level in dif.exceptions)
            stated.append(
                f"dif_{name}: none for {pairs}; {name} is that of the first group that has the item"
            )
    return stated + anchor_lines(layout)
