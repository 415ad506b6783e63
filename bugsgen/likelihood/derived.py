"""A sampler's draws as they are reported, whichever sampler made them."""

from collections.abc import Mapping

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.layout import Layout
from bugsgen.model.scales import rescaled, standardised

type Labelled = dict[str, tuple[tuple[str, ...], np.ndarray]]  # with the dims after chain and draw


def reported(design: Design, draws: Mapping[str, np.ndarray]) -> Labelled:
    """Rescaled, with NaN for unused entries, and with what follows from them."""
    layout = design.layout
    values = {name: draws[name] for name in layout.dims if name in draws}
    if layout.scales:
        covariance = design.population.covariance(np, values)
        values = rescaled(
            layout.scales, _variances(covariance[:, :, 0] if design.model.groups else covariance), values
        )
    dims = reported_dims(layout)
    if "threshold" in dims:
        values["threshold"] = _thresholds(design, values)
    for level in ("person", "item"):
        if (name := f"Sigma_{level}") in values:
            values[f"Cor_{level}"] = standardised(values[name], _variances(values[name]))
    for name, variable in layout.partly_free.items():
        values[name] = np.where(variable.free, values[name], variable.fixed)
    return {name: (dims[name], value) for name, value in values.items()}


def reported_dims(layout: Layout) -> dict[str, tuple[str, ...]]:
    # A family without a location has intercepts to report in place of thresholds.
    stepped = any(
        block.has_categories and side.role.location.name in block.parameters
        for side in layout.model.sides
        for block in side.blocks
    )
    correlations = {
        name.replace("Sigma", "Cor"): dims for name, dims in layout.dims.items() if "Sigma" in name
    }
    return layout.dims | ({"threshold": ("item", "category")} if stepped else {}) | correlations


def _variances(covariance: np.ndarray) -> np.ndarray:
    return np.diagonal(covariance, axis1=-2, axis2=-1)


def _thresholds(design: Design, values: dict[str, np.ndarray]) -> np.ndarray:
    found = np.full(
        (*values[design.population.matrix].shape[:2], *design.layout.shape(("item", "category"))), np.nan
    )
    for panels in design.everyone.panels.values():
        for panel in panels:
            located = panel.block.has_categories and panel.role.location.name in panel.block.parameters
            for step, easiness in enumerate(
                panel.head.thresholds(*panel.at_zero_trait(np, values)) if located else ()
            ):
                found[:, :, panel.items, step] = easiness
    return found
