"""The persons of a fit that integrated them out: all their draws, or a summary where they are many."""

import numpy as np
import xarray as xr

from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.scores import person_statistics
from bugsgen.likelihood.conditionals import STATISTICS
from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values

_MOST_DRAWN = 5000  # persons; with more, their draws would take longer than the fit
_PLAUSIBLE = 5


def add_persons(result: xr.DataTree, design: Design) -> None:
    posterior, dims = Posterior(result, design), design.layout.dims
    if len(design.group) <= _MOST_DRAWN:
        shape = posterior.chains, posterior.length
        arrays = {
            name: np.empty(shape + design.shapes[name], "f4") for name in dims if "person" in dims[name]
        }
        for at, draw in zip(np.ndindex(shape), posterior.draws(), strict=True):
            for name, array in arrays.items():
                array[at] = draw[name]
        result["posterior"] = posterior.variables.merge(_labelled(design, arrays, ("chain", "draw")))
    elif design.population.labels:
        arrays = design.population.split(person_statistics(posterior, design, _PLAUSIBLE).mT)
        labels = [*STATISTICS, *(f"pv{number + 1}" for number in range(_PLAUSIBLE))]
        result["persons"] = _labelled(design, arrays, ("statistic",)).assign_coords(statistic=labels)


def _labelled(design: Design, arrays: Values, leading: tuple[str, ...]) -> xr.Dataset:
    dims = design.layout.dims
    coords = {dim: design.coords[dim] for name in arrays for dim in dims[name]}
    return xr.Dataset({name: ((*leading, *dims[name]), values) for name, values in arrays.items()}, coords)
