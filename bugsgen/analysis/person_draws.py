"""The persons of a fit that integrated them out: all their draws, or a summary where they are many."""

import numpy as np
import xarray as xr

from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.scores import person_statistics
from bugsgen.likelihood.conditionals import STATISTICS
from bugsgen.likelihood.design import Design

_MOST_DRAWN = 5000  # persons; with more, their draws would take longer than the fit
_PLAUSIBLE = 5


def add_persons(result: xr.DataTree, design: Design) -> None:
    posterior, population = Posterior(result, design), design.population
    if len(design.group) <= _MOST_DRAWN:
        vectors = np.empty(
            (posterior.chains, posterior.length, len(design.group), len(population.labels)), "f4"
        )
        for at, draw in zip(np.ndindex(vectors.shape[:2]), posterior.draws(), strict=True):
            vectors[at] = population.joined(draw)
        result["posterior"] = posterior.variables.merge(_labelled(design, vectors, ("chain", "draw")))
    else:
        vectors = person_statistics(posterior, design, _PLAUSIBLE).mT
        labels = [*STATISTICS, *(f"pv{number + 1}" for number in range(_PLAUSIBLE))]
        result["persons"] = _labelled(design, vectors, ("statistic",)).assign_coords(statistic=labels)


def _labelled(design: Design, vectors: np.ndarray, leading: tuple[str, ...]) -> xr.Dataset:
    dims, traits = design.population.person_dims, design.population.split(vectors)
    coords = {dim: design.coords[dim] for each in dims.values() for dim in each}
    return xr.Dataset({name: ((*leading, *dims[name]), values) for name, values in traits.items()}, coords)
