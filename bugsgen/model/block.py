"""A family as it applies to some of a side's items."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bugsgen.model.dependence import DEPENDENCE, Dependence
from bugsgen.model.expressions import (
    Column,
    Effect,
    Expression,
    Has,
    Item,
    Leaf,
    Least,
    Loading,
    Needs,
    Outcome,
    Parameter,
    Seen,
    Symbol,
    Trait,
    evaluate,
    leaves,
    write,
)
from bugsgen.model.family import Family, Terms
from bugsgen.model.head import Head
from bugsgen.model.place import Place
from bugsgen.model.priors import power_name
from bugsgen.model.time_heads import Gaussian

MOST_CATEGORIES = 30
# Three categories are the fewest that show all of a family's parameters.
_UNTIL_THE_DATA_SAY = {"categories": 3, "centre": 60.0}


@dataclass(frozen=True)
class Block:
    """A block is items that share a family, its options and their categories, and so one head."""

    family: Family
    options: Mapping[str, Any]
    items: tuple[str, ...] | None  # None: those that no other block of the side names
    dimensions: int
    place: Place | None = field(default=None, compare=False)
    dependence: Dependence | None = None
    terms: Terms = ()  # of the Q-matrix, if its columns are attributes

    @property
    def unsettled(self) -> list[str]:
        """The options that are left for the data to say."""
        return [
            key for key in _UNTIL_THE_DATA_SAY if key in self.family.arguments and key not in self.options
        ]

    @property
    def has_categories(self) -> bool:
        return "categories" in self.family.arguments

    @cached_property
    def head(self) -> Head:
        known: dict[str, Any] = {
            "dimensions": self.dimensions,
            "attributes": sum(len(term) == 1 for term in self.terms),
        }
        known |= {"terms": self.terms, **_UNTIL_THE_DATA_SAY, **self.options}
        return self.family.define(**{name: known[name] for name in self.family.arguments if name in known})

    @cached_property
    def leaves(self) -> list[Leaf]:
        return list(dict.fromkeys(leaf for each in self.head.predictors for leaf in leaves(each)))

    @property
    def traits(self) -> list[Trait]:
        """The leaves that read the traits of the block's own side."""
        return [leaf for leaf in self.leaves if isinstance(leaf, Trait) and not leaf.side]

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        found = [leaf.slopes for leaf in self.traits]
        found += [leaf.parameter for leaf in self.leaves if isinstance(leaf, Item)]
        found += [DEPENDENCE] * bool(self.dependence)
        return {parameter.name: parameter for parameter in found if parameter}

    @property
    def log_limit(self) -> float:
        """Times at or over it are censored. The margin lets 30000 ms reach a limit of 30 s."""
        return math.log(self.options.get("limit", math.inf)) - 1e-12

    @property
    def is_conjugate(self) -> bool:
        """Whether the likelihood is Gaussian in the traits of its own side, and reads no others."""
        if not isinstance(head := self.head, Gaussian) or "limit" in self.options:
            return False
        linear = Item(self.family.role.location) - Trait(self.traits[0].slopes)
        return head.mean == linear and all(isinstance(leaf, Item) for leaf in leaves(head.precision))

    @property
    def has_parts(self) -> bool:
        """Whether an item's time is made of parts, one for each of its dimensions."""
        return not self.head.discrete and all(leaf.dimension for leaf in self.traits)

    @property
    def is_relative(self) -> bool:
        """Whether the cells stay as they are when the trait rises and the location makes up for it."""
        if not self.traits:
            return False
        role, (trait, *others) = self.family.role, self.traits

        def predictors(rise: float) -> list[float]:
            values: dict[Leaf, float] = {trait: rise, Item(role.location): -role.direction * rise}
            return [evaluate(np, each, lambda leaf: values.get(leaf, 1.5)) for each in self.head.predictors]

        return not others and not trait.dimension and np.allclose(predictors(0), predictors(1))

    def outcome(self, values: np.ndarray) -> np.ndarray:
        """Recorded values as the head takes them: categories from 0, and times cut off at the limit."""
        if not (self.options.get("lowest") or "limit" in self.options):
            return values  # and no copy of them
        return np.minimum(values - self.options.get("lowest", 0), self.log_limit)

    def recorded(self, outcome: np.ndarray) -> np.ndarray:
        return np.minimum(outcome, self.log_limit + 1e-12) + self.options.get("lowest", 0)

    def unsupported(self, values: np.ndarray) -> tuple[np.ndarray, str]:
        """Which responses the head cannot give, and what it can, as a message words it."""
        whole = values % 1 == 0
        if self.has_categories and not {"lowest", "categories"} <= self.options.keys():
            return ~whole, "a whole number"
        lowest = self.options.get("lowest", 0)
        highest = lowest + getattr(self.head, "top", math.inf)
        wording = {1: f"{lowest} or {highest}", math.inf: "a count"}
        support = wording.get(highest - lowest, f"a whole number from {lowest} to {highest}")
        return ~(whole & (values >= lowest) & (values <= highest)), support

    def equation(self, predictors: Sequence[Expression] = ()) -> str:
        """In the paper's notation, with the head's own predictors unless others are given."""
        role, predictors = self.family.role, predictors or self.head.predictors
        has_others = any(
            isinstance(leaf, Trait) and leaf.dimension for each in predictors for leaf in leaves(each)
        )

        def spell(leaf: Leaf) -> str:
            if isinstance(leaf, Symbol):
                return leaf.text
            if isinstance(leaf, Has):
                return f"{'alpha' if self.terms else 'membership'}[n,{leaf.number}]"
            if isinstance(leaf, Needs):
                return f"q[i,{leaf.number}]"
            assert not isinstance(leaf, Least)
            if isinstance(leaf, Outcome | Seen):
                return f"{leaf.key}[n,i]"
            if isinstance(leaf, Column):
                return f"x{leaf.number}[n,i]"
            if isinstance(leaf, Effect):
                return f"beta_{role.name}[{leaf.number}]"
            if isinstance(leaf, Loading):
                return f"q[i,{leaf.dimension}]"
            if isinstance(leaf, Item):
                index = [
                    *([] if leaf.parameter.shared else ["i"]),
                    *([str(leaf.column)] if leaf.column else []),
                ]
                return power_name(leaf.parameter.name + f"[{','.join(index)}]" * bool(index), leaf.power)
            if leaf.side:
                other = leaf.side.trait
                return (
                    f"{other}[n,{leaf.dimension}]" if leaf.dimension else f"sum_k q_{other}[i,k] {other}[n,k]"
                )
            k = f",{leaf.dimension or 'k'}" if self.dimensions > 1 or leaf.dimension else ",1" * has_others
            factors = [f"{leaf.slopes.name}[i{k}]"] if leaf.slopes else []
            summed = self.dimensions > 1 and not leaf.dimension
            return " ".join(["sum_k q[i,k]"] * summed + [*factors, f"{role.trait}[n{k}]"])

        text = self.head.equation(f"{role.outcome}[n,i]", *(write(each, spell) for each in predictors))
        return text + (f", censored at {self.options['limit']:g} s" if "limit" in self.options else "")


def unsettled_advice(block: Block) -> str:
    """What to state where there are no data to say it."""
    wordings = {
        "categories": "the number of categories, as in categories=4",
        "centre": "a typical time in seconds, as in centre=30",
    }
    return f"state {wordings[block.unsettled[0]]}"
