"""Whether a model and its data pin the parameters down: refusals, doubts, and the statement of how."""

from collections.abc import Mapping, Sequence

import numpy as np

from bugsgen.errors import DataError, ModelError, listing
from bugsgen.language.agreement import dependence
from bugsgen.likelihood.anchoring import anchor_lines
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.shearing import open_coefficients
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.model.priors import RELATIVE, HalfT, unit_of
from bugsgen.model.side import Side
from bugsgen.model.terms import Term

_HANDFUL = 20  # of persons


def check_identified(design: Design) -> None:
    """Refuse a design whose data leave a parameter to its prior alone, or have no proper posterior."""
    check_priors(design.layout)
    _check_spreads(design)
    _check_covariates(design)
    _check_links(design)
    _check_varying(design)


def check_priors(layout: Layout) -> None:
    """Refuse a prior that would not mean what it says, or that the data have left without its parameter."""
    model = layout.model
    for scale in layout.scales:
        for name, powers in scale.powers.items():
            if (powers < 0).any() and unit_of(model.priors[name]) != RELATIVE:
                is_slope = name in layout.item_variables
                cause = (
                    f"with every {'slope of a dimension' if is_slope else 'loading'} free, a prior governs"
                )
                cause += f" only their ratios, and the data their common size; write {RELATIVE}({name})"
                raise ModelError(
                    f"{cause} for {name}{', or fix a slope' * is_slope}", model.prior_places.get(name)
                )
    matrix, factors = layout.population.matrix, len(layout.population.factors)
    if (order := model.priors[matrix].order) != factors:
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


def _check_covariates(design: Design) -> None:
    """Refuse a covariate that those before it, or else the means that are free, could stand in for."""
    model = design.model
    for name, regression in model.regressions.items():
        if name in model.located and model.is_wholly_fixed(name):
            raise ModelError(
                f"every {name} is fixed, so no data inform beta_{name}", regression.terms[0].place
            )
        known = {"the intercept": np.ones(len(design.covariates[name]))}
        side = next((side for side in model.sides if side.role.name == name), None)
        if name not in model.located:
            known |= _of_persons(design, side)
        _check_columns(known, design.covariates[name], regression.terms)
        if side:
            _check_within_items(design, side, known, regression.terms)
    for side in model.sides:
        if side.varying:
            columns = np.column_stack(design.cell_columns(side)[-len(side.varying) :])
            _check_columns({"the intercept": np.ones(len(columns))}, columns, side.varying)


def _check_varying(design: Design) -> None:
    """Results part a varying coefficient from free slopes by its covariance, which must then be free."""
    for side in design.model.sides:
        for k in open_coefficients(design, side):
            at = design.population.trait_positions(side)[:, [0, k]]
            if not np.isin(at, design.population.factors).all() or len(side.slopes) > 1:
                term = side.varying[k - len(side.measured)]
                cause = (
                    f"'{term.column}' is the same for everyone on an item, so its varying coefficient cannot"
                )
                raise DataError(
                    f"{cause} be told from free slopes here; use a family without slopes", term.place
                )


def _of_persons(design: Design, side: Side | None) -> dict[str, np.ndarray]:
    """The columns that the population's means rest on: for each person, or for each of a side's cells."""
    model, data = design.model, design.data
    columns: dict[str, np.ndarray] = {}
    if groups := model.groups:
        coded = groups.coded(data.person_columns[groups.column])
        columns |= {f"group {label}": column for label, column in zip(groups.labels, coded.T, strict=True)}
    if side is None:
        return columns
    if (trait := side.role.trait) in model.regressions:
        labelled = zip(model.regressions[trait].labels, design.covariates[trait].T, strict=True)
        columns |= {f"{label} on {trait}": column for label, column in labelled}
    cells = data.cells[side.role.name]
    columns = {label: column[cells.person] for label, column in columns.items()}
    return columns | {
        f"occasion {label}": np.asarray(cells.occasion == at) for at, label in enumerate(data.occasions) if at
    }


def _check_columns(known: Mapping[str, np.ndarray], covariates: np.ndarray, terms: Sequence[Term]) -> None:
    # Centring leaves rounding noise in a constant column, which must not pass for variation.
    matrix = np.column_stack([*known.values(), covariates * (np.ptp(covariates, axis=0) > 0)])
    matrix /= np.maximum(abs(matrix).max(axis=0), 1e-300)
    labels = [*known, *(label for term in terms for label in term.labels)]
    places = [term.place for term in terms for _ in term.labels]
    for column, place in enumerate(places, len(known)):
        if others := dependence(matrix[:, : column + 1], labels):
            raise DataError(f"'{labels[column]}' is collinear with {others}", place)


def _check_within_items(
    design: Design, side: Side, known: Mapping[str, np.ndarray], terms: Sequence[Term]
) -> None:
    """A free location takes up whatever is constant over its item's cells."""
    location, item = side.role.location.name, design.data.cells[side.role.name].item
    is_free, counts = design.layout.item_variables[location].free, design.data.counts(side.role).clip(1)
    matrix = np.column_stack([*known.values(), design.covariates[side.role.name]])
    matrix /= np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    within = np.column_stack(
        [each - (is_free * np.bincount(item, each, len(counts)) / counts)[item] for each in matrix.T]
    )
    triangle = np.linalg.qr(within, mode="r")
    ranks = [
        np.linalg.matrix_rank(triangle[:, :end], tol=1e-8) for end in range(len(known), matrix.shape[1] + 1)
    ]
    by_column = [term for term in terms for _ in term.labels]
    for term, gain in zip(by_column, np.diff(ranks), strict=True):
        if not gain:
            cause = (
                f"'{term.column}' is the same for everyone on an item, so it cannot be told from {location}"
            )
            remedy = f"make it the items' covariate, as in regress {location} on {term.column}"
            raise DataError(f"{cause}; {remedy}", term.place)


def _check_links(design: Design) -> None:
    """On each dimension, common items without DIF must tie every group and occasion to the reference."""
    model, layout = design.model, design.layout
    if not (term := model.groups or model.occasions):
        return
    groups = [f"group {label}" for label in model.groups.levels] if model.groups else [""]
    occasions = [f"occasion {label}" for label in design.data.occasions] or [""]
    names = np.array([[" on ".join(filter(None, (group, when))) for when in occasions] for group in groups])
    for side in model.sides:
        name, cells = side.role.location.name, design.data.cells[side.role.name]
        seen = np.zeros((*names.shape, len(layout.items)), bool)
        seen[design.group[cells.person], 0 if cells.occasion is None else cells.occasion, cells.item] = True
        # An item with DIF is another item in each group.
        has_dif = layout.independent[f"dif_{name}"].free.T if name in model.dif else np.zeros_like(seen[:, 0])
        copies = [seen & ~has_dif[:, None]]
        copies += [seen & has_dif[:, None] & own[:, None, None] for own in np.eye(len(groups), dtype=bool)]
        fixed = (
            ~np.isnan(layout.item_variables[name].fixed)
            if name in model.located
            else np.zeros(len(layout.items), bool)
        )
        takes_mean = layout.population.takes_mean(side)
        for k in np.flatnonzero(takes_mean[0]).tolist():
            loads = layout.loadings[side.role][:, k] > 0 if k < len(side.measured) else True
            anchored = (copies[0] & loads & fixed).any(axis=2).ravel()
            given = np.concatenate([each & loads for each in copies], axis=2).reshape(names.size, -1)
            linked = _linked(given, anchored if anchored.any() else np.arange(names.size) == 0).reshape(
                names.shape
            )
            if not takes_mean[:, k].all():  # the means lie on a line, which two occasions fix
                linked |= (linked.sum(axis=1) > 1)[:, None]
            if not linked.all():
                cause = f"on {side.role.dim} '{side.dimensions[k]}', {listing(names[~linked])} shares no item"
                cause += " without DIF" if model.groups else " with the first"
                raise DataError(f"{cause}, so its mean cannot be told from the items'", term.place)


def _linked(given: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """The rows of a 0/1 matrix that a chain of common columns ties to the flagged ones."""
    for _ in given:
        linked = linked | given[:, given[linked].any(axis=0)].any(axis=1)
    return linked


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
        for dimension, count in zip(side.measured, observed @ side.loadings(data.items), strict=False):
            if count < 2:
                amount = "one" if count else "no"
                found.append(f"{side.role.dim} '{dimension}' has {amount} item, so it leans on the prior")
    for label, count in zip(
        model.groups.levels if model.groups else (), np.bincount(design.group), strict=False
    ):
        if count < _HANDFUL:
            found.append(f"group '{label}' has {count} persons, so its mean and covariance lean on the prior")
    return found


def constraints(subject: Layout | Design) -> list[str]:
    """How the model is identified. A layout alone gives what does not depend on the data."""
    layout = subject.layout if isinstance(subject, Design) else subject
    model, population = layout.model, layout.population
    traits = np.array(population.trait_labels)
    anchored = np.concatenate([layout.anchored(side) for side in model.sides])
    unpinned = np.concatenate([layout.unpinned(side) for side in model.sides])
    measured = np.concatenate([layout.loadings[side.role].any(axis=0) for side in model.sides])
    specific = ~np.concatenate([population.takes_mean(side)[0] for side in model.sides])
    among = f" in the reference group, {layout.coords['group'][0]}" if model.groups else ""
    if model.occasions:
        among = f" on the first occasion{among}"
    given = " where the covariates are at their centres and references" if population.regressed else ""
    loaded = [
        population.labels[each.reference]
        for each in layout.scales
        if each.reference >= population.trait_count
    ]
    lines = {
        f"the population mean is 0{among}{given}": traits[~anchored & ~specific],
        "the mean is 0 for everyone": traits[specific],
        "the fixed items set the origin, so the mean is free": traits[anchored],
        "a loading is fixed, so the variance is free": traits[~unpinned & measured],
        f"every slope is free, so each draw is rescaled to a variance of 1{among}": traits[unpinned],
        f"every loading is free, so each draw is rescaled to a variance of 1{among}": np.array(loaded),
    }
    stated = [f"{listing(names)}: {text}" for text, names in lines.items() if len(names)]
    for side in model.sides:
        for k in open_coefficients(subject, side) if isinstance(subject, Design) else ():
            label, general = traits[population.trait_positions(side)[0, [k, 0]]]
            stated.append(f"{label}: the slopes are free, so it is uncorrelated with {general}{among}")
        for number, label in enumerate(_column_meanings(model, side), 1):
            stated.append(f"x{number} of {side.role.name}: {label}")
    for name, dif in model.dif.items():
        if dif.exceptions:
            pairs = listing(f"{item} in {level}" for item, level in dif.exceptions)
            stated.append(
                f"dif_{name}: none for {pairs}; {name} is that of the first group that has the item"
            )
    return stated + anchor_lines(layout)


def _column_meanings(model: Model, side: Side) -> list[str]:
    """What each column of a side's design matrix holds."""
    return [
        f"{label} less {term.centre:.4g}" if term.centre else label
        for term in model.cell_terms(side)
        for label in term.labels
    ]
