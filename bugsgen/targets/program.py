"""What a form of the model hands to a sampler."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.model.model import Model
from bugsgen.targets.starts import Start

type Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class Program(ABC):
    """Code, with the data and starting values that go by its names. The code holds no user's text."""

    model: Model

    @abstractmethod
    def code(self) -> str: ...

    @abstractmethod
    def inits(self, start: Start) -> Values: ...

    def constants(self, data: Data) -> Values:
        """What the code needs besides sizes and observed cells."""
        return {
            f"q_{s.role.trait}": s.loadings(data.items) for s in self.model.sides if len(s.dimensions) > 1
        }

    def data(self, data: Data) -> Values:
        values = {"N": np.array(len(data.persons)), "I": np.array(len(data.items))}
        for side in self.model.sides:
            outcome, cells = side.role.outcome, data.cells[side.role.name]
            values[f"N_{outcome}"] = np.array(len(cells))
            values[f"{outcome}_person"] = cells.person + 1
            values[f"{outcome}_item"] = cells.item + 1
            values[outcome] = cells.value.astype(int) if side.family.head.discrete else cells.value
        return values | self.constants(data)
