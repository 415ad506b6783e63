"""Validated, labelled data that hold observed cells only."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.keys import DataKeys


@dataclass(frozen=True)
class Cells:
    """One side's observed cells, sorted by item and then person. Times are log seconds."""

    person: np.ndarray
    item: np.ndarray
    value: np.ndarray

    def __len__(self) -> int:
        return len(self.value)

    def select(self, which: np.ndarray) -> "Cells":
        return Cells(self.person[which], self.item[which], self.value[which])


@dataclass(frozen=True)
class Data:
    persons: tuple[str, ...]
    items: tuple[str, ...]
    cells: Mapping[str, Cells]  # by the name of the side
    keys: DataKeys  # how they were read
    # Covariates and group labels by column, as text.
    person_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    item_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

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
