"""The item and population parameters of a posterior, side by side."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from bugsgen.model.arrays import Array
from bugsgen.model.family import ACCURACY
from bugsgen.model.layout import Layout
from bugsgen.results import is_declared, layout_of

type Scalar = tuple[str, np.ndarray]  # a label, and draws as (chain, draw)


def scalar_parameters(result: xr.DataTree) -> tuple[list[str], np.ndarray]:
    """The labels of all that vary, derived ones too, and their draws as (parameter, chain, draw)."""
    if not is_declared(result):
        return _stacked(_of_nodes(result))
    layout = layout_of(result)
    return _stacked(
        scalar
        for name, variable in variables(result).items()
        for scalar in _scalars(name, variable, varying(layout, name, variable.values))
    )


def _of_nodes(result: xr.DataTree) -> Iterator[Scalar]:
    """Without a declaration, only the draws show what is constant or undefined."""
    nodes, masks = result.children["posterior"].dataset.data_vars, {}
    for name, node in nodes.items():
        if "person" not in node.dims:
            masks[name] = ~np.isnan(node.values).all(axis=(0, 1)) & (np.ptp(node.values, axis=(0, 1)) != 0)
    if not any(mask.any() for mask in masks.values()):  # so short or so stuck a run must fail its verdict
        masks = {name: np.ones(node.shape[2:], bool) for name, node in nodes.items()}
    return (scalar for name, mask in masks.items() for scalar in _scalars(str(name), nodes[name], mask))


def free_parameters(result: xr.DataTree) -> tuple[list[str], np.ndarray]:
    """The same without those that follow from others."""
    layout, posterior = layout_of(result), result.children["posterior"].dataset
    sampled = (name for name, dims in layout.dims.items() if "person" not in dims)
    masks = {name: varying(layout, name, posterior[name].values) for name in sampled}
    return _stacked(
        scalar for name, mask in masks.items() for scalar in _scalars(name, posterior[name], mask)
    )


def variables(result: xr.DataTree) -> dict[str, xr.DataArray]:
    """The posterior without the persons, and with the difficulty b of each item that has one dimension."""
    layout, posterior = layout_of(result), result.children["posterior"].dataset
    found = {str(name): each for name, each in posterior.data_vars.items() if "person" not in each.dims}
    if (side := layout.model.located.get(ACCURACY.location.name)) is not None and not side.attributes:
        single = layout.loadings[ACCURACY].sum(axis=1) == 1
        difficulty = -found[ACCURACY.location.name].where(xr.DataArray(single, dims="item"))
        for name in side.slopes:
            slope = found[name].sum(ACCURACY.dim, min_count=1).fillna(1)
            # Where a slope may be zero, the ratio has neither a mean nor an SD.
            signed = (slope > 0).all(("chain", "draw")) | (slope < 0).all(("chain", "draw"))
            difficulty = difficulty / slope.where(signed)
        found["b"] = difficulty
    return found


def _stacked(scalars: Iterator[Scalar]) -> tuple[list[str], np.ndarray]:
    labels, draws = zip(*scalars, strict=True)
    return list(labels), np.stack(draws)


def _scalars(name: str, variable: xr.DataArray, mask: np.ndarray) -> Iterator[Scalar]:
    values: Array = variable.values
    coords = [variable[dim].values for dim in variable.dims[2:]]
    for index in np.argwhere(mask).tolist():
        subscript = ", ".join(str(labels[at]) for labels, at in zip(coords, index, strict=True))
        yield f"{name}[{subscript}]" if coords else name, values[:, :, *index]


def varying(layout: Layout, name: str, draws: np.ndarray) -> np.ndarray:
    """The entries that are not constant by declaration. A symmetric matrix counts once."""
    mask, population = np.ones(draws.shape[2:], bool), layout.population
    if name in layout.partly_free and name not in population.implied:
        return layout.partly_free[name].free
    if name.startswith(("Cor_", "Sigma_")):
        mask = np.triu(mask, int(name.startswith("Cor_")))
    is_moment = name.startswith("Cor_") or name in (
        population.matrix,
        *population.implied,
        *population.parameters,
    )
    if name in layout.dims and not is_moment:
        return mask
    # What is derived or rescaled may follow from constants alone, which the draws show.
    if draws.shape[:2] != (1, 1):
        mask &= ~(np.ptp(draws, axis=(0, 1)) <= 1e-11 * abs(draws).max(axis=(0, 1)))
    return mask if is_moment else mask & ~np.isnan(draws[0, 0])  # some items have no such value
