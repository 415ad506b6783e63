"""A result's model, data and draws, read in chunks."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

from bugsgen.likelihood.design import Cohort, Design
from bugsgen.model.arrays import Values
from bugsgen.results import design_of

_FEWEST_FOR_LOO = 50
_CHUNK_NUMBERS = 2**22
_CELLS_IN_CACHE = 2**19  # times their nodes


class Posterior:
    """A posterior is a result as analyses read it: its design, and its draws in the engines' form."""

    def __init__(self, result: xr.DataTree) -> None:
        self.result, self.name = result, str(result.attrs["name"])
        self.variables = result.children["posterior"].dataset
        self.chains = self.variables.sizes["chain"]
        self.length = self.variables.sizes["draw"]

    @cached_property
    def design(self) -> Design:
        return design_of(self.result)

    @property
    def can_be_compared(self) -> bool:
        return self.chains * self.length >= _FEWEST_FOR_LOO

    def stride(self, most: int | None) -> int:
        """What thins the chains to about this many draws in all."""
        return max(1, self.chains * self.length // most) if most else 1

    def draws(self, most: int | None = None, *, persons: bool = True) -> Iterator[Values]:
        """Evenly spaced draws, chain by chain."""
        names = [name for name, dims in self.design.layout.dims.items() if persons or "person" not in dims]
        stride = self.stride(most)
        span = stride * max(1, _CHUNK_NUMBERS // sum(self.variables[name][0, 0].size for name in names))
        for chain in range(self.chains):
            for first in range(0, self.length, span):
                chunk = [
                    np.nan_to_num(self.variables[name][chain, first : first + span : stride].values)
                    for name in names
                ]
                yield from (dict(zip(names, values, strict=True)) for values in zip(*chunk, strict=True))

    @cached_property
    def means(self) -> Values:
        """Of the item and population variables."""
        names = [name for name, dims in self.design.layout.dims.items() if "person" not in dims]
        return {name: np.nan_to_num(self.variables[name].values.mean(axis=(0, 1))) for name in names}

    def person_chunks(self) -> Iterator[np.ndarray]:
        """All draws of a few persons at a time, as (draw, trait, person)."""
        population, total = self.design.population, self.chains * self.length
        size = max(1, 4 * _CHUNK_NUMBERS // (total * len(population.labels)))
        for first in range(0, len(self.design.group), size):
            chunk = {
                name: self.variables[name][:, :, first : first + size].values
                for name in population.person_dims
            }
            yield population.joined(chunk).reshape(total, -1, len(population.labels)).mT


def over_cohorts(
    design: Design, nodes: int, work: Callable[[Cohort, np.random.Generator], np.ndarray], seed: int = 0
) -> np.ndarray:
    """Work on cohorts small enough for the cache, on as many threads as BLAS may use. Persons come last."""
    seen = max(len(cells) for cells in design.data.cells.values()) / len(design.group)
    cohorts = list(design.cut(max(16, int(_CELLS_IN_CACHE / (nodes * max(seen, 8))))))
    threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)

    def quietly(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
        with np.errstate(all="ignore"):  # far nodes overflow, and get no weight
            return work(cohort, rng)

    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        parts = list(pool.map(quietly, cohorts, np.random.default_rng(seed).spawn(len(cohorts))))
    return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate([each.persons for each in cohorts]))]
