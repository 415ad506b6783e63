"""Validated, labelled data that hold observed cells only."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.keys import DataKeys
from bugsgen.model.model import Model


@dataclass(frozen=True)
class Cells:
    """One side's observed cells, sorted by item and then person. Times are log seconds."""

    person: np.ndarray
    item: np.ndarray
    value: np.ndarray

    def __len__(self) -> int:
        return len(self.value)


@dataclass(frozen=True)
class Data:
    persons: tuple[str, ...]
    items: tuple[str, ...]
    cells: Mapping[str, Cells]  # by the name of the side
    keys: DataKeys  # how they were read

    def coords(self, model: Model) -> dict[str, list[str]]:
        """The labels along each dim of the posterior."""
        locations = [location.name for location in model.locations]
        return {
            "person": list(self.persons),
            "item": list(self.items),
            **{side.role.dim: list(side.dimensions) for side in model.sides},
            "trait": model.traits,
            "trait2": model.traits,
            "item_param": locations,
            "item_param2": locations,
        }

    def shapes(self, model: Model) -> dict[str, tuple[int, ...]]:
        """The shape of one draw of each variable."""
        coords = self.coords(model)
        return {name: tuple(len(coords[dim]) for dim in dims) for name, dims in model.variables.items()}

    def __str__(self) -> str:
        lines = [f"{len(self.persons):,} persons, {len(self.items):,} items"]
        for name, cells in self.cells.items():
            missing = 1 - len(cells) / (len(self.persons) * len(self.items))
            line = f"{name}: {len(cells):,} cells observed, {missing:.1%} missing"
            if name == ACCURACY.name:
                line += f"; mean score {cells.value.mean():.2f}"
            if name == TIME.name:
                low, median, high = np.exp(np.quantile(cells.value, [0, 0.5, 1]))
                line += f"; median {median:.4g} s, from {low:.4g} to {high:.4g} s"
            lines.append(line)
        seen = np.unique(np.concatenate([cells.person for cells in self.cells.values()]))
        if absent := len(self.persons) - len(seen):
            lines.append(f"{absent:,} persons have nothing observed; they get the population's distribution")
        return "\n  ".join(["Data", *lines])
