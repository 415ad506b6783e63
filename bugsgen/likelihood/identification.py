"""Whether a model and its data pin the parameters down: refusals, doubts, and the statement of how."""

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Source, data_for
from bugsgen.data.settling import settle
from bugsgen.errors import DataError, ModelError, listing
from bugsgen.language.agreement import dependence
from bugsgen.likelihood.design import Design
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model

_HANDFUL = 20  # persons in a group


def design_for(model: Model, data: Data | Source | None) -> Design:
    """The model laid over the data that a call was given, if together they can be fitted."""
    checked = data_for(model, data)
    design = Design(settle(model, checked), checked)
    check_anchors(design.layout)
    _check_covariates(design)
    _check_links(design)
    return design


def check_anchors(layout: Layout) -> None:
    position = {item: at for at, item in enumerate(layout.items)}
    for anchor in layout.model.anchors:
        variable = layout.item_variables.get(anchor.parameter)
        if variable is None:
            raise ModelError(f"no item has {anchor.parameter}", anchor.place)
        counts = variable.used.reshape(len(position) if "item" in variable.dims else 1, -1).sum(axis=1)
        for count in set(
            counts[counts > 0].tolist() if anchor.item is None else counts[[position[anchor.item]]]
        ):
            if not count or len(anchor.values) not in (1, count):
                owner = f"item '{anchor.item}'" if anchor.item else "an item"
                cause = f"{owner} has {count} of {anchor.parameter}, and {len(anchor.values)} are fixed"
                raise ModelError(cause, anchor.place)


def _check_covariates(design: Design) -> None:
    model = design.model
    for name, regression in model.regressions.items():
        columns = [np.ones((len(design.covariates[name]), 1))]
        labels = ["the intercept"]
        if model.groups and name not in model.located:
            columns.append(model.groups.coded(design.data.person_columns[model.groups.column]))
            labels += [f"group {label}" for label in model.groups.labels]
        matrix, first = np.hstack([*columns, design.covariates[name]]), len(labels)
        matrix /= np.maximum(abs(matrix).max(axis=0), 1e-12)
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
        observed = np.bincount(data.cells[side.role.name].item, minlength=len(data.items)) > 0
        if not observed.all():
            unseen = listing(data.items[at] for at in np.flatnonzero(~observed))
            found.append(f"no {side.role.name} is observed for {unseen}; the estimates there are the prior's")
        for panel in design.everyone.panels[side.role]:
            if alike := panel.items[(panel.observed.count > 1) & (panel.observed.variance < 1e-20)].tolist():
                names = listing(data.items[at] for at in alike)
                found.append(f"everyone has the same {side.role.name} on {names}; the prior shows there")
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
    model, traits = layout.model, np.array(layout.model.traits)
    among = f" in the reference group, {layout.coords['group'][0]}" if model.groups else ""
    given = (
        " where the covariates are at their centres and references"
        if model.person_terms[: -1 if model.groups else None]
        else ""
    )
    lines = {
        f"the population mean is 0{among}{given}": traits[~layout.anchored],
        "the fixed items set the origin, so the mean is free": traits[layout.anchored],
        "a loading is fixed, so the variance is free": traits[~layout.rescaled],
        f"every slope is free, so each draw is rescaled to a variance of 1{among}": traits[layout.rescaled],
    }
    stated = [f"{listing(names)}: {text}" for text, names in lines.items() if len(names)]
    for name, variable in layout.item_variables.items():
        if fixed := int((~np.isnan(variable.fixed)).sum()):
            stated.append(f"{name}: {fixed} of {variable.used.sum()} are fixed")
    return stated
