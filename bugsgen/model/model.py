"""A checked model: its sides, priors and the variables of its posterior."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bugsgen.model.expressions import Array, Item, write
from bugsgen.model.family import Family, Location, Positive, Role
from bugsgen.model.keys import DataKeys, SampleKeys
from bugsgen.model.priors import InverseWishart, Normal, PowerPrior
from bugsgen.model.qmatrix import QMatrix


def power_name(name: str, power: float) -> str:
    return name if power == 1 else f"{name}^{power:g}"


@dataclass(frozen=True)
class Side:
    """A family on a Q-matrix."""

    family: Family
    qmatrix: QMatrix | None

    @property
    def role(self) -> Role:
        return self.family.role

    @property
    def dimensions(self) -> tuple[str, ...]:
        return self.qmatrix.dimensions if self.qmatrix else ("general",)

    def loadings(self, items: tuple[str, ...]) -> Array:
        """The 0/1 matrix of items by dimensions."""
        return np.array(self.qmatrix.rows_for(items), float) if self.qmatrix else np.ones((len(items), 1))

    @property
    def equation(self) -> str:
        def item(leaf: Item) -> str:
            return power_name(f"{leaf.name}[i]", leaf.power)

        trait = f"sum_k q[i,k] {self.role.trait}[n,k]" if self.qmatrix else f"{self.role.trait}[n]"
        predictors = (write(predictor, item, trait) for predictor in self.family.head.predictors)
        return self.family.head.equation.format(*predictors, outcome=f"{self.role.outcome}[n,i]")


@dataclass(frozen=True)
class Model:
    name: str
    source: str
    sides: tuple[Side, ...]  # accuracy before time
    items: tuple[str, ...] | None  # None: the data say
    mean_priors: Mapping[str, Normal]
    positive_priors: Mapping[str, PowerPrior]
    person_prior: InverseWishart
    item_prior: InverseWishart
    data: DataKeys
    sample: SampleKeys

    @property
    def traits(self) -> list[str]:
        """The labels of the person vector."""
        return [f"{side.role.trait}[{dimension}]" for side in self.sides for dimension in side.dimensions]

    def span(self, side: Side) -> slice:
        """Where a side's traits stand in the person vector."""
        start = sum(len(earlier.dimensions) for earlier in self.sides[: self.sides.index(side)])
        return slice(start, start + len(side.dimensions))

    @property
    def locations(self) -> list[Location]:
        return [side.family.location for side in self.sides]

    @property
    def positives(self) -> list[Positive]:
        return [positive for side in self.sides for positive in side.family.positives]

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """Each variable that a sampler returns, with its dims after chain and draw."""
        variables: dict[str, tuple[str, ...]] = {
            side.role.trait: ("person", side.role.dim) for side in self.sides
        }
        variables |= {location.name: ("item",) for location in self.locations}
        variables |= {positive.name: ("item",) for positive in self.positives}
        variables |= {location.mean_name: () for location in self.locations}
        return variables | {"Sigma_person": ("trait", "trait2"), "Sigma_item": ("item_param", "item_param2")}

    @property
    def equations(self) -> list[str]:
        persons = ", ".join(f"{side.role.trait}[n,]" for side in self.sides)
        items = ", ".join(f"{location.name}[i]" for location in self.locations)
        means = ", ".join(self.mean_priors)
        return [
            *(side.equation for side in self.sides),
            f"({persons}) ~ MVN(0, Sigma_person)",
            f"({items}) ~ MVN(({means}), Sigma_item)",
        ]

    @property
    def priors(self) -> dict[str, str]:
        """Each prior as a `prior` statement would give it, by the parameter's name."""
        stated = {name: f"{name} ~ {prior}" for name, prior in self.mean_priors.items()}
        for name, prior in self.positive_priors.items():
            stated[name] = f"{power_name(name, prior.power)} ~ {prior.distribution}"
        return stated | {
            "Sigma_person": f"Sigma_person ~ {self.person_prior}",
            "Sigma_item": f"Sigma_item ~ {self.item_prior}",
        }

    def __str__(self) -> str:
        traits = " and ".join(side.role.trait for side in self.sides)
        sections = {
            f"Model {self.name}": self.equations,
            "Dimensions": [f"{side.role.dim}: {', '.join(side.dimensions)}" for side in self.sides],
            "Priors": list(self.priors.values()),
            "Fixed": [f"the population means of {traits} at 0, and every loading at its q[i,k]"],
        }
        return "\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())
