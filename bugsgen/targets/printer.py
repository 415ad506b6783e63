"""What every dialect's printer shares: the parts of the model, named and spelled for its templates."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.model.expressions import Item, write
from bugsgen.model.model import Model, Side
from bugsgen.model.priors import Gamma, LogNormal, Normal
from bugsgen.targets.rendering import number, render
from bugsgen.targets.starts import Start

type Values = dict[str, np.ndarray]


def power_node(name: str, power: float) -> str:
    """The node that holds a power of a parameter: omega2 for omega^2, omega_inv2 for omega^-2."""
    return name if power == 1 else f"{name}{'_inv' if power < 0 else ''}{abs(power):g}"


@dataclass(frozen=True)
class Printer(ABC):
    """Code, with the data and starting values that go by its names. The code holds no user's text."""

    model: Model

    template: ClassVar[str]
    cell: ClassVar[str]  # the subscript that picks one cell, in a dialect that loops over them

    @abstractmethod
    def distribution(self, prior: Normal | LogNormal | Gamma) -> str: ...

    @abstractmethod
    def trait(self, side: Side, person: str, item: str) -> str:
        """The Q-weighted trait of a cell."""

    @abstractmethod
    def likelihood(self, side: Side, predictors: list[str]) -> dict[str, Any]:
        """What the template needs to print a side's head."""

    @abstractmethod
    def inits(self, start: Start) -> Values: ...

    def code(self) -> str:
        return render(self.template, **self.context())

    def context(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "sides": [self.side_context(side) for side in self.model.sides],
            "means": [
                {"name": name, "stated": self.model.priors[name], "distribution": self.distribution(prior)}
                for name, prior in self.model.mean_priors.items()
            ],
            "positives": [self._positive_context(name) for name in self.model.positive_priors],
        }

    def side_context(self, side: Side) -> dict[str, Any]:
        outcome = side.role.outcome
        person, item = f"{outcome}_person{self.cell}", f"{outcome}_item{self.cell}"

        def parameter(leaf: Item) -> str:
            return f"{power_node(leaf.name, leaf.power)}[{item}]"

        trait = self.trait(side, person, item)
        return {
            "equation": side.equation,
            "outcome": outcome,
            "trait": side.role.trait,
            "size": len(side.dimensions),
            "offset": self.model.span(side).start,
            **self.likelihood(side, [write(each, parameter, trait) for each in side.family.head.predictors]),
        }

    def _positive_context(self, name: str) -> dict[str, Any]:
        """The prior on one power of a parameter, and from it the powers that are used or reported."""
        power, prior = self.model.positive_priors[name].sampled()
        leaves = [leaf for side in self.model.sides for leaf in side.family.head.predictors]
        needed = {1.0} | {leaf.power for leaf in leaves if isinstance(leaf, Item) and leaf.name == name}
        return {
            "stated": self.model.priors[name],
            "sampled": power_node(name, power),
            "distribution": self.distribution(prior),
            "derived": [
                (power_node(name, other), number(other / power)) for other in sorted(needed - {power})
            ],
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

    def constants(self, data: Data) -> Values:
        """What the code needs besides sizes and observed cells."""
        several = [side for side in self.model.sides if len(side.dimensions) > 1]
        return {f"q_{side.role.trait}": side.loadings(data.items).astype(int) for side in several}

    def location_inits(self, start: Start) -> Values:
        return {location.name: start.item[:, at] for at, location in enumerate(self.model.locations)}

    def prior_inits(self, start: Start) -> Values:
        """Starts for the item means and the positive parameters."""
        values = dict(zip(self.model.mean_priors, map(np.array, start.item.mean(axis=0)), strict=True))
        for name, prior in self.model.positive_priors.items():
            power, _ = prior.sampled()
            values[power_node(name, power)] = start.positives[name] ** power
        return values

    def saved(self, data: Data) -> dict[str, tuple[int, ...]]:
        """The variables that a run in another tool must save, with their shapes."""
        return data.shapes(self.model)

    def extra_deviance(self, draw: Mapping[str, np.ndarray]) -> float:
        """What the tool's deviance holds beyond the observed cells."""
        return 0.0
