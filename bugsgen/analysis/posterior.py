"""A result's model, data and draws, read in chunks."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import batched

import numpy as np
import xarray as xr
from rich.console import Console
from rich.progress import track

from bugsgen.analysis.cohorts import cohorts_of, joined, on_every_core
from bugsgen.likelihood.conditionals import Conditionals
from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values
from bugsgen.results import design_of

PARAMETER_DRAWS = 64
_WELL_KNOWN = (
    2000  # persons behind each item and group, from which on their uncertainty adds under 1% to an SD
)
_FEWEST_FOR_LOO = 50
_CHUNK_NUMBERS = 2**22
_NODES_OF_A_DRAW = 4
_CELLS_AT_ONCE = 2e7


class Posterior:
    """A posterior is a result as analyses read it: its design, and its draws in the engines' form."""

    def __init__(self, result: xr.DataTree, design: Design | None = None) -> None:
        """A caller who has the result's design spares its unpacking."""
        self.result, self.name, self._design = result, str(result.attrs["name"]), design
        self.seed = int(result.attrs.get("seed", 0))
        self.variables = result.children["posterior"].dataset
        self.chains = self.variables.sizes["chain"]
        self.length = self.variables.sizes["draw"]

    @cached_property
    def design(self) -> Design:
        return self._design or design_of(self.result)

    @property
    def has_person_draws(self) -> bool:
        return self.design.layout.dims.keys() <= set(self.variables)

    @property
    def cells(self) -> int:
        return sum(map(len, self.design.data.observed.values()))

    @property
    def can_be_compared(self) -> bool:
        return self.chains * self.length >= _FEWEST_FOR_LOO

    def stride(self, most: int | None) -> int:
        """What thins the chains to about this many draws in all."""
        return max(1, self.chains * self.length // most) if most else 1

    def draws(self, most: int | None = None, *, persons: bool = True) -> Iterator[Values]:
        """Evenly spaced draws, chain by chain. Persons whose draws the result lacks are drawn now."""
        if persons and not self.has_person_draws:
            return self._with_persons(self._stored(most, persons=False))
        return self._stored(most, persons=persons)

    def over_draws[Found](
        self, title: str, most: int, work: Callable[[Values, np.random.Generator], Found]
    ) -> Iterator[Found]:
        """What some work on all cells finds under about so many draws. It shows its progress."""
        size, total = int(np.clip(_CELLS_AT_ONCE / self.cells, 1, 32)), self.count(most)
        found = (
            each
            for batch in batched(enumerate(self.draws(most)), size, strict=False)
            for each in on_every_core(lambda pair: work(pair[1], np.random.default_rng(pair[0])), batch)
        )
        console = Console(stderr=True)
        yield from track(
            found, title, total, console=console, transient=True, disable=not console.is_terminal
        )

    def count(self, most: int | None) -> int:
        """How many draws that thinning leaves."""
        return self.chains * -(-self.length // self.stride(most))

    def _with_persons(self, draws: Iterator[Values]) -> Iterator[Values]:
        cohorts, means = cohorts_of(self.design, _NODES_OF_A_DRAW, self.seed), self.means
        conditionals = list(on_every_core(lambda each: Conditionals(each[0], means, each[1]), cohorts))
        for draw in draws:
            parts = on_every_core(partial(Conditionals.draw, values=draw), conditionals)
            yield {**draw, **self.design.layout.split_persons(joined(cohorts, parts).T)}

    def _stored(self, most: int | None, *, persons: bool) -> Iterator[Values]:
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

    @cached_property
    def for_scoring(self) -> list[Values]:
        """The draws over which persons' posteriors are averaged; or the means, if those are all but sure."""
        is_sure = self.design.peer_counts.min() >= _WELL_KNOWN and not self.design.model.profiles
        return [self.means] if is_sure else list(self.draws(PARAMETER_DRAWS, persons=False))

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
