"""A sampler's draws as they are reported, whichever sampler made them."""

from collections.abc import Mapping

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.labels import relabelled
from bugsgen.likelihood.shearing import sheared
from bugsgen.model.layout import Layout
from bugsgen.model.scales import in_units, oriented, standardised

type Labelled = dict[str, tuple[tuple[str, ...], np.ndarray]]  # with the dims after chain and draw


def reported(design: Design, draws: Mapping[str, np.ndarray]) -> Labelled:
    """Rescaled, with NaN for unused entries, and with what follows from them."""
    layout, population = design.layout, design.population
    values = {name: draws[name] for name in layout.dims if name in draws}
    if population.classes:
        values |= {"mu_person": population.class_means(values)} if population.has_means else {}
        values = relabelled(values, layout.dims)
    for side in population.sides:
        values = sheared(design, side, values)
    values |= population.implied_moments(values) if population.implied else {}
    if layout.scales:
        reference = population.covariance(population.of_group(values, 0, axis=2))
        values = in_units(np, layout.scales, _variances(reference), oriented(layout.scales, values))
    dims = reported_dims(layout)
    if "threshold" in dims:
        values["threshold"] = _thresholds(design, values)
    for name in [name for name in dims if name.startswith("Sigma_")]:
        values[name.replace("Sigma", "Cor")] = standardised(np, values[name], _variances(values[name]))
    for name, variable in layout.partly_free.items():
        if name not in population.implied:
            values[name] = np.where(variable.free, values[name], variable.fixed)
    return {name: (dims[name], value) for name, value in values.items()}


def reported_dims(layout: Layout) -> dict[str, tuple[str, ...]]:
    # A family without a location has intercepts in place of thresholds, and with classes no one set holds.
    stepped = not layout.model.classes and any(
        block.has_categories and side.role.location.name in block.parameters
        for side in layout.model.sides
        for block in side.blocks
    )
    dims = layout.dims | {name: layout.population.moment_dims[name] for name in layout.population.implied}
    correlations = {
        name.replace("Sigma", "Cor"): each for name, each in dims.items() if name.startswith("Sigma_")
    }
    return dims | ({"threshold": ("item", "category")} if stepped else {}) | correlations


def _variances(covariance: np.ndarray) -> np.ndarray:
    return np.diagonal(covariance, axis1=-2, axis2=-1)


def _thresholds(design: Design, values: dict[str, np.ndarray]) -> np.ndarray:
    found = np.full(
        (*values[design.population.matrix].shape[:2], *design.layout.shape(("item", "category"))), np.nan
    )
    for rows in (rows for each in design.rows.values() for rows in each):
        if rows.block.has_categories and rows.side.role.location.name in rows.block.parameters:
            for step, easiness in enumerate(rows.block.head.thresholds(*rows.at_zero_trait(np, values))):
                found[:, :, rows.items, step] = easiness
    return found
