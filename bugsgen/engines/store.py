"""Draws kept in a fixed amount of memory, however long the chains run."""

from collections.abc import Mapping

import numpy as np
import psutil

from bugsgen.engines.engine import Draws
from bugsgen.errors import EngineError
from bugsgen.likelihood.design import Design
from bugsgen.results import storage_type

BUDGET_BYTES = 512 * 2**20
_FEWEST_DRAWS = 1000  # over all chains; with very many persons this overrides the budget
_BYTES_FOR_A_CELL = {"jags": 2000, "nuts": 20, "marginal": 0}  # in each chain


def capacity(design: Design, engine: str, chains: int) -> int:
    """How many draws a chain may keep."""
    return max(BUDGET_BYTES // _draw_bytes(design, engine), _FEWEST_DRAWS) // chains


def check_memory(design: Design, engine: str, chains: int) -> None:
    """Refuse a fit that is sure to exhaust the machine: its fewest draws, and the least its engine takes."""
    cells = sum(map(len, design.data.cells.values()))
    needed = _FEWEST_DRAWS * _draw_bytes(design, engine) + _BYTES_FOR_A_CELL[engine] * cells * chains
    if needed > (total := psutil.virtual_memory().total):
        advice = (
            "fewer chains, --engine nuts or --engine marginal" if engine == "jags" else "--engine marginal"
        )
        raise EngineError(
            f"this fit needs over {needed / 1e9:.0f} GB, and the machine has {total / 1e9:.0f}; try {advice}"
        )


def _draw_bytes(design: Design, engine: str) -> int:
    return sum(
        np.empty(design.shapes[name], storage_type(dims)).nbytes
        for name, dims in design.layout.dims.items()
        if engine != "marginal" or "person" not in dims
    )


class Store:
    """A store keeps every `stride`-th iteration of every variable, so that draws stay paired."""

    def __init__(self, room: int, stride: int, dims: Mapping[str, tuple[str, ...]]) -> None:
        self.room, self.stride, self.count = room, stride, 0
        self._dims = dims
        self._arrays: Draws = {}

    @property
    def iterations(self) -> int:
        return self.count * self.stride

    @property
    def has_diverged(self) -> bool:
        return "diverging" in self._arrays and bool(self._arrays["diverging"][:, : self.count].any())

    def add(self, blocks: list[Draws]) -> None:
        """Append a block of draws from each chain."""
        for name, first in blocks[0].items():
            if name not in self._arrays:
                shape = (len(blocks), self.room, *first.shape[1:])
                self._arrays[name] = np.empty(shape, storage_type(self._dims.get(name, ())))
            for chain, block in enumerate(blocks):
                self._arrays[name][chain, self.count : self.count + len(first)] = block[name]
        self.count += len(first)

    def halve(self) -> None:
        """Drop every other draw, and double the stride. The count must be even."""
        halved = {name: np.empty_like(array) for name, array in self._arrays.items()}
        for name, array in self._arrays.items():
            halved[name][:, : self.count // 2] = array[:, 1 : self.count : 2]
        if "diverging" in halved:  # a divergence counts even where its own draw is dropped
            halved["diverging"][:, : self.count // 2] += self._arrays["diverging"][:, : self.count : 2]
        # One assignment, so that Ctrl-C finds the variables all thinned or none.
        self._arrays, self.count, self.stride = halved, self.count // 2, self.stride * 2

    def draws(self, skip: int, *, persons: bool = True) -> Draws:
        wanted = (name for name in self._arrays if persons or "person" not in self._dims.get(name, ()))
        return {name: self._arrays[name][:, skip : self.count] for name in wanted}
