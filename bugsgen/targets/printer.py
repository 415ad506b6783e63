"""What every dialect's printer shares: the parts of the model, named and spelled for its templates."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start
from bugsgen.model.arrays import Values
from bugsgen.model.expressions import Datum, Effect, Has, Item, Leaf, Least, Loading, Needs, Trait, write
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.model.priors import (
    PER_SD,
    Beta,
    Dirichlet,
    Gamma,
    HalfT,
    LogNormal,
    Normal,
    PowerPrior,
    stated,
    unit_of,
)
from bugsgen.model.side import Side
from bugsgen.model.ties import columns_of
from bugsgen.model.variable import Variable
from bugsgen.rendering import number, render
from bugsgen.targets.names import Names, power_node
from bugsgen.targets.offered import cell_data, model_data, pool_data
from bugsgen.targets.parts import Part, parts_of

type Distribution = Normal | LogNormal | Gamma | Beta | HalfT | Dirichlet

_SIZES = {"item": "I", "group": "G", "class": "G"}


class Printer(ABC):
    """A printer gives a model's code in one dialect, with the data and starting values that go by its names.

    The code holds no user's text.
    """

    template: ClassVar[str]
    dot: ClassVar[str] = ""  # what marks a product or a quotient of two cells' values
    least: ClassVar[str] = "min({}[1:I])"
    error_power: ClassVar[float] = 1  # of its SD, that a normal distribution takes

    def __init__(self, subject: Model | Design) -> None:
        """A model alone gives code; data and starting values need its design."""
        self.design: Any = subject if isinstance(subject, Design) else None
        self.layout = subject.layout if isinstance(subject, Design) else Layout(subject)
        self.model, self.population = self.layout.model, self.layout.population
        self.names = Names(self.model)
        self.use = self.names.use

    @abstractmethod
    def distribution(self, prior: Distribution) -> str: ...

    @abstractmethod
    def entry(self, part: Part, name: str, column: int | None) -> str:
        """An item variable at the part's cells."""

    @abstractmethod
    def shifted(self, part: Part, name: str) -> str:
        """A variable of items by groups at the part's cells."""

    @abstractmethod
    def shared(self, part: Part, name: str, column: int | None) -> str:
        """A variable that all items share, at the part's cells."""

    @abstractmethod
    def of_cell(self, part: Part, kind: str) -> str:
        """The data of the part's cells: their person, item, group or occasion, or a covariate such as x1."""

    @abstractmethod
    def trait(self, part: Part, side: Side, leaf: Trait) -> str:
        """A leaf that reads this side's traits, at the part's cells."""

    @abstractmethod
    def has(self, part: Part, number: int) -> str:
        """An entry of the person's profile, at the part's cells."""

    @abstractmethod
    def likelihood(self, part: Part, predictors: list[str]) -> dict[str, Any]:
        """What the template needs to print a part's head."""

    @abstractmethod
    def inits(self, start: Start) -> dict[str, np.ndarray]: ...

    @cached_property
    def parts(self) -> list[Part]:
        """An empty one is left out, since the tools cannot read an empty array."""
        parts = [part for side in self.model.sides for part in parts_of(self.layout, side)]
        return [part for part in parts if not self.design or len(part.cells(self.design))]

    @cached_property
    def independent(self) -> dict[str, Variable]:
        """The layout's, but with the occasions and traits of mu_person in one axis."""
        found = dict(self.layout.independent)
        if self.model.occasions and (means := found.get("mu_person")):
            dims = (*means.dims[:-2], "occasion_trait")
            shape = self.layout.shape(dims)
            found["mu_person"] = Variable(dims, means.free.reshape(shape), means.fixed.reshape(shape))
        return found

    def code(self) -> str:
        return render(self.template, **self.context())

    def context(self) -> dict[str, Any]:
        model, located = self.model, self.model.located
        return {
            "model": model,
            "population": self.population,
            "use": self.use,
            "used": self.names.used,
            "stated": {name: stated(name, prior) for name, prior in model.priors.items()},
            "parts": [self._part_context(part) for part in self.parts],
            "sides": [
                {
                    "trait": (trait := side.role.trait),
                    "size": len(side.dimensions),
                    "covariates": self.size(f"{trait}_covariate") if trait in model.regressions else None,
                }
                for side in model.sides
                if side.dimensions
            ],
            "locations": [
                {
                    "name": name,
                    "meaning": side.parameters[name].meaning,
                    "covariates": self.size(f"{name}_covariate") if name in model.regressions else None,
                    "position": model.hierarchy.index(name) + 1 if name in model.hierarchy else None,
                    "raw": self.raw_name(name),
                    "modelled": name in model.modelled,
                }
                for name, side in located.items()
            ],
            "variables": [self.variable_context(*pair) for pair in self.independent.items()],
        }

    def size(self, dim: str) -> str:
        """A dim's length, by its name in the data where the data decide it."""
        length = len(self.layout.coords[dim])
        if dim.endswith("_covariate") and (length > 1 or not self.design):
            return self.use(f"P_{dim.removesuffix('_covariate')}")
        return self.use(_SIZES[dim]) if dim in _SIZES else str(length)

    def raw_name(self, location: str) -> str:
        """The node that the hierarchy holds: the location itself, unless some of that is constant."""
        return location if self.layout.item_variables[location].free.all() else f"{location}_raw"

    def _part_context(self, part: Part) -> dict[str, Any]:
        def spell(leaf: Leaf) -> str:
            if isinstance(leaf, Trait):
                return self.trait(part, (leaf.side and self.model.side(leaf.side)) or part.side, leaf)
            if isinstance(leaf, Datum):
                return self.of_cell(part, leaf.key)
            if isinstance(leaf, Effect):
                return self.shared(part, f"beta_{(leaf.side or part.side.role).name}", leaf.number)
            if isinstance(leaf, Loading):
                return self.entry(part, self.use(f"q_{(leaf.side or part.side.role).trait}"), leaf.dimension)
            if isinstance(leaf, Needs):
                return self.entry(part, self.use("q_alpha"), leaf.number)
            if isinstance(leaf, Has):
                return self.has(part, leaf.number)
            assert isinstance(leaf, Item)
            name = leaf.parameter.name
            look_up = self.shared if leaf.parameter.shared else self.entry
            text = look_up(part, power_node(name, leaf.power), leaf.column)
            return f"({text} + {self.shifted(part, f'dif_{name}')})" if name in self.model.dif else text

        predictors = [write(each, spell, self.dot) for each in part.predictors]
        return {"name": part.name, "equation": part.formula.equation, **self.likelihood(part, predictors)}

    def sampled(self, name: str) -> tuple[str, float, Distribution]:
        """The node that has a variable's prior, the power of the variable that it is, and that prior."""
        prior = self.model.priors[name]
        if unit_of(prior) == PER_SD:
            return f"{name}_per_sd", 1, prior
        power, prior = self.on_power(prior) if isinstance(prior, PowerPrior) else (1, prior)
        node = power_node(self.stem(name), power)
        return node if self.independent[name].free.all() else f"{node}_free", power, prior

    def stem(self, name: str) -> str:
        """The node that a variable's prior is about: the variable itself, or the amounts of its tie."""
        return f"{name}_{unit_of(self.model.priors[name])}" if name in self.layout.ties else name

    def _tie_lines(self, name: str) -> list[tuple[str, str]]:
        """Each column of a tied variable at item i, with its value."""
        parameter, variable, lines = self.layout.ties[name], self.independent[name], []

        def at(node: str, column: int | None) -> str:
            return node + ("" if parameter.shared else f"[i, {column}]" if column else "[i]")

        for column, expression in columns_of(parameter, variable).items():
            amount = at(self.stem(name), column)

            def spell(leaf: Leaf, amount: str = amount) -> str:
                if isinstance(leaf, Least):
                    return self.least.format(leaf.parameter.name)
                return at(leaf.parameter.name, leaf.column) if isinstance(leaf, Item) else amount

            value = write(expression, spell, self.dot)
            if value != amount and not variable.free.all():
                value = f"{amount} + {at(self.use(f'{name}_is_free'), column)} * ({value} - {amount})"
            lines.append((at(name, column), value))
        return lines

    def on_power(self, prior: PowerPrior) -> tuple[float, Distribution]:
        """The power of a positive parameter that this dialect samples, with the distribution to print."""
        return prior.sampled()

    def variable_context(self, name: str, variable: Variable) -> dict[str, Any]:
        """A variable with constants is looked up in a pool: its free values, and then those."""
        node, power, prior = self.sampled(name)
        leaves = [leaf for part in self.parts for leaf in part.leaves if isinstance(leaf, Item)]
        needed = {1.0} | {leaf.power for leaf in leaves if leaf.parameter.name == name}
        needed |= {self.error_power} if name in self.population.parameters_of("sigma") else set()
        pooled = not variable.free.all()
        source, base = (self.stem(name), 1.0) if pooled else (node, power)
        return {
            "name": (stem := self.stem(name)),
            "stated": stated(name, self.model.priors[name]),
            "tie": {"name": name, "lines": self._tie_lines(name)} if stem != name else None,
            "is_simplex": isinstance(prior, Dirichlet),
            "constant": number(variable.fixed.item()) if pooled and not variable.dims else None,
            "sizes": [self.size(dim) for dim in variable.dims],
            "node": node if variable.free.any() else None,
            "distribution": self.distribution(prior),
            "bounds": self.model.priors[name].bounds,
            "pooled": pooled and bool(variable.dims),
            "per_sd": unit_of(prior) == PER_SD,
            "root": number(1 / power) if power != 1 else None,
            "source": source,
            "derived": [(power_node(stem, other), number(other / base)) for other in sorted(needed - {base})],
        }

    def data(self) -> Values:
        """Only what the code names, since some tools refuse more."""
        self.code()
        return {name: np.asarray(value) for name, value in self.offered().items() if name in self.names.used}

    def offered(self) -> dict[str, Any]:
        """All the data that code may refer to."""
        values = model_data(self.design)
        for part in self.parts:
            values |= cell_data(self.design, part)
        for name, variable in self.independent.items():
            values |= pool_data(name, self.stem(name), variable)
        return values

    def location_inits(self, start: Start) -> dict[str, np.ndarray]:
        return {
            self.raw_name(name): column
            for name, column in zip(self.model.hierarchy, start.item.T, strict=True)
        }

    def independent_inits(self, start: Start) -> dict[str, np.ndarray]:
        values = {}
        for name, variable in self.independent.items():
            node, power, prior = self.sampled(name)
            if variable.free.any():
                value = start.values[self.stem(name)].reshape(variable.free.shape) * (
                    self.design.covariate_sd(name) if unit_of(prior) == PER_SD else 1
                )
                values[node] = np.asarray((value if variable.free.all() else value[variable.free]) ** power)
        return values

    def factor_covariance(self, start: Start) -> np.ndarray:
        return start.person_covariance[np.ix_(self.population.factors, self.population.factors)]

    def by_group(self, matrix: np.ndarray) -> np.ndarray:
        return np.broadcast_to(matrix, self.design.shapes[self.population.matrix])

    def saved(self) -> dict[str, tuple[int, ...]]:
        """The variables that a run in another tool must save, with their shapes in the code."""
        constant = {name for name, variable in self.layout.partly_free.items() if not variable.free.any()}
        shapes = self.design.shapes | {name: each.free.shape for name, each in self.independent.items()}
        return {name: shape for name, shape in shapes.items() if name not in constant}

    @property
    def observed(self) -> list[str]:
        """The observed stochastic nodes."""
        return [part.name for part in self.parts if part.is_observed]

    def deviance_error(self, draw: Mapping[str, np.ndarray]) -> float:
        """How far the tool's deviance may lie from ours and the extra, for what a run does not save."""
        return 0

    @property
    def bookkeeping(self) -> list[str]:
        """The nodes that a run must save for `extra_deviance` alone."""
        return []

    def extra_deviance(self, draw: Mapping[str, np.ndarray]) -> float:
        """What the tool's deviance holds beyond ours: here, the Jacobian between times and their logs."""
        raw = [part.cells(self.design).value for part in self.parts if part.in_seconds and not part.censored]
        return 2 * sum(float(np.log(seconds).sum()) for seconds in raw)
