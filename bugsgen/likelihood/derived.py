"""A sampler's draws as they are reported, whichever sampler made them."""

from collections.abc import Mapping

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.layout import Layout

type Labelled = dict[str, tuple[tuple[str, ...], np.ndarray]]  # with the dims after chain and draw


def reported(design: Design, draws: Mapping[str, np.ndarray]) -> Labelled:
    """Rescaled, with NaN for unused entries, and with what follows from them."""
    layout = design.layout
    values = {name: draws[name] for name in layout.dims if name in draws}
    if layout.rescaled.any():
        _rescale(layout, values)
    dims = reported_dims(layout)
    if "threshold" in dims:
        values["threshold"] = _thresholds(design, values)
    for level in ("person", "item"):
        if (name := f"Sigma_{level}") in values:
            values[f"Cor_{level}"] = _standardised(values[name], _variances(values[name]))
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


def _standardised(covariance: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """One root of the product leaves exactly 1 on the diagonal. ArviZ would diagnose rounding noise there."""
    return covariance / np.sqrt(variances[..., :, None] * variances[..., None, :])


def _rescale(layout: Layout, values: dict[str, np.ndarray]) -> None:
    """Give each trait with free slopes a variance of 1 in the reference group. The likelihood stays."""
    model, covariance = layout.model, values["Sigma_person"]
    reference = covariance[:, :, 0] if model.groups else covariance
    variances = np.where(layout.rescaled, _variances(reference), 1)
    sd = np.sqrt(variances)
    by_group = sd[:, :, None] if model.groups else sd
    values["Sigma_person"] = _standardised(covariance, variances[:, :, None] if model.groups else variances)
    if model.has_means:
        values["mu_person"] = values["mu_person"] / by_group
    for side in model.sides:
        trait, own = side.role.trait, sd[:, :, None, model.span(side)]
        if trait in values:
            values[trait] = np.divide(values[trait], own, dtype=values[trait].dtype)
        if trait in model.regressions:
            values[f"beta_{trait}"] = values[f"beta_{trait}"] / own
        for name in layout.slopes(side):
            values[name] = values[name] * own


def _thresholds(design: Design, values: dict[str, np.ndarray]) -> np.ndarray:
    found = np.full((*values["Sigma_person"].shape[:2], *design.layout.shape(("item", "category"))), np.nan)
    for panels in design.everyone.panels.values():
        for panel in panels:
            located = panel.block.has_categories and panel.role.location.name in panel.block.parameters
            for step, easiness in enumerate(
                panel.head.thresholds(*panel.at_zero_trait(values)) if located else ()
            ):
                found[:, :, panel.items, step] = easiness
    return found
