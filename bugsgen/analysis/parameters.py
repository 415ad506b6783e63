"""The item and population parameters of a posterior, side by side."""

from collections.abc import Iterator

import numpy as np
import xarray as xr


def scalar_parameters(result: xr.DataTree) -> tuple[list[str], np.ndarray]:
    """Their labels, and their draws as (parameter, chain, draw)."""
    labels, draws = zip(*_scalars(result.children["posterior"]), strict=True)
    return list(labels), np.stack(draws)


def free_parameters(result: xr.DataTree) -> tuple[list[str], np.ndarray]:
    """The same without the correlations, which follow from the covariances."""
    labels, draws = scalar_parameters(result)
    free = [at for at, label in enumerate(labels) if not label.startswith("Cor_")]
    return [labels[at] for at in free], draws[free]


def _scalars(posterior: xr.DataTree) -> Iterator[tuple[str, np.ndarray]]:
    for name, variable in posterior.data_vars.items():
        dims = variable.dims[2:]
        if "person" in dims:
            continue
        values, coords = variable.values, [variable[dim].values for dim in dims]
        # A symmetric matrix counts once, and a correlation matrix's diagonal is constant by declaration.
        gap = int(str(name).startswith("Cor_"))
        symmetric = len(dims) == 2 and dims[1] == f"{dims[0]}2"
        for index in np.ndindex(values.shape[2:]):
            if not symmetric or index[1] - index[0] >= gap:
                subscript = ", ".join(str(labels[at]) for labels, at in zip(coords, index, strict=True))
                yield f"{name}[{subscript}]" if dims else str(name), values[(..., *index)]
