"""Covariates whose effects the data cannot tell from something else in the model."""

from collections.abc import Mapping, Sequence

import numpy as np

from bugsgen.errors import DataError, ModelError
from bugsgen.language.agreement import dependence
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.shearing import open_coefficients
from bugsgen.model.side import Side
from bugsgen.model.terms import Term


def check_covariates(design: Design) -> None:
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


def check_varying(design: Design) -> None:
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
    counts = design.data.counts(side.role).clip(1)
    is_free = design.layout.item_variables[location].free.reshape(len(counts), -1).any(axis=1)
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
