"""A person's unobserved values that are discrete: which attributes they have, or which class they are of.

Either is a profile, which is one of a few rows of 0s and 1s. Cells read its entries, and whatever
integrates the persons out sums over the rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import ClassVar

import numpy as np

from bugsgen.model.arrays import Array, Values
from bugsgen.model.expressions import Has, Item, Leaf, Needs, evaluate
from bugsgen.model.head import log_cdf
from bugsgen.model.population import Population
from bugsgen.model.priors import RELATIVE, Dirichlet, Normal, Prior
from bugsgen.model.side import Side

MOST_ATTRIBUTES, MOST_CLASSES = 8, 6


def patterns_of(attributes: int) -> np.ndarray:
    """Every profile of so many, as (profile, attribute). The first attribute changes fastest."""
    return (np.arange(2**attributes)[:, None] >> np.arange(attributes)) % 2.0


def alike_profiles(side: Side, items: tuple[str, ...]) -> tuple[int, ...]:
    """For each profile, the number of its set. Within a set, every item's predictor is the same."""
    patterns, needs = patterns_of(len(side.attributes)), side.needs(items)
    rng = np.random.default_rng(0)  # for parameters at no special value

    def value(leaf: Leaf) -> np.ndarray:
        if isinstance(leaf, Has):
            return patterns[:, [leaf.number - 1]]
        if isinstance(leaf, Needs):
            return needs[:, leaf.number - 1]
        assert isinstance(leaf, Item)
        return rng.uniform(0.1, 0.3) * (
            side.needs_term(items, leaf.column) if leaf.column else np.ones(len(items))
        )

    blocks = zip(side.blocks, side.members(items), strict=True)
    rows = np.hstack([evaluate(np, block.head.predictors[0], value)[:, members] for block, members in blocks])
    numbers: dict[tuple[float, ...], int] = {}
    return tuple(numbers.setdefault(tuple(row), len(numbers)) for row in rows.round(10))


@dataclass(frozen=True)
class Profiles(ABC):
    """These are the profiles that a person may have, with how likely each is."""

    name: ClassVar[str]  # of the variable that holds each person's
    dim: ClassVar[str]
    columns: tuple[str, ...]  # the labels of its entries
    population: Population

    @property
    @abstractmethod
    def patterns(self) -> np.ndarray:
        """As (profile, entry)."""

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """Those of the sets of profiles that the data can tell apart."""

    @property
    def sets(self) -> np.ndarray:
        """The 0/1 matrix of profiles by those sets."""
        return np.eye(len(self.patterns))

    @property
    def coords(self) -> dict[str, list[str]]:
        return {self.dim: list(self.columns)}

    @property
    @abstractmethod
    def parameters(self) -> dict[str, tuple[tuple[str, ...], Prior]]:
        """The variables of their distribution, each with its dims and its default prior."""

    @property
    @abstractmethod
    def equation(self) -> str: ...

    @abstractmethod
    def log_chances(self, xp: ModuleType, own: Values, traits: Array, means: Array) -> Array:
        """Those of the profiles, as (..., profile, person), given the first traits as (..., trait, person).

        `means` are the population's. One column may stand for all persons.
        """


@dataclass(frozen=True)
class Attributes(Profiles):
    """These are the profiles of a Q-matrix's attributes, which a person has or has not."""

    name, dim = "alpha", "attribute"
    alike: tuple[int, ...]  # for each profile, the number of its set: those that no item tells apart

    @cached_property
    def patterns(self) -> np.ndarray:
        return patterns_of(len(self.columns))

    @cached_property
    def sets(self) -> np.ndarray:
        return np.eye(max(self.alike) + 1)[list(self.alike)]

    @cached_property
    def labels(self) -> list[str]:
        spelled = np.array(["".join(f"{entry:.0f}" for entry in row) for row in self.patterns])
        return ["|".join(spelled[members > 0]) for members in self.sets.T]


@dataclass(frozen=True)
class Saturated(Attributes):
    """Each set of profiles has a share of its own, which its members divide equally."""

    @property
    def coords(self) -> dict[str, list[str]]:
        return super().coords | {"profile": self.labels}

    @property
    def parameters(self) -> dict[str, tuple[tuple[str, ...], Prior]]:
        return {"profile_share": (("profile",), Dirichlet(1))}

    @property
    def equation(self) -> str:
        return "alpha[n,] is one of the profiles, with the probabilities profile_share"

    def log_chances(self, xp: ModuleType, own: Values, traits: Array, means: Array) -> Array:
        shares = own["profile_share"] / own["profile_share"].sum()
        return xp.log(self.sets @ (shares / self.sets.sum(axis=0)))[:, None]


@dataclass(frozen=True)
class HigherOrder(Attributes):
    """The attributes are independent given one ability (de la Torre and Douglas 2004)."""

    @property
    def parameters(self) -> dict[str, tuple[tuple[str, ...], Prior]]:
        return {
            "loading_alpha": ((self.dim,), Normal(1, variance=1, unit=RELATIVE)),
            "intercept_alpha": ((self.dim,), Normal(0, variance=4)),
        }

    @property
    def equation(self) -> str:
        return "logit P(alpha[n,k] = 1) = loading_alpha[k] theta[n] + intercept_alpha[k]"

    def log_chances(self, xp: ModuleType, own: Values, traits: Array, means: Array) -> Array:
        loading, intercept = (own[name][:, None].astype(traits.dtype) for name in self.parameters)
        logits = loading * traits[..., :1, :] + intercept
        return self.patterns.astype(traits.dtype) @ logits + log_cdf(xp, "logit", -logits).sum(
            axis=-2, keepdims=True
        )


@dataclass(frozen=True)
class Classes(Profiles):
    """Each person is of one class, which has its own easinesses and population (Rost 1990)."""

    name, dim = "membership", "class"

    @property
    def patterns(self) -> np.ndarray:
        return np.eye(len(self.columns))

    @property
    def labels(self) -> list[str]:
        return list(self.columns)

    @property
    def parameters(self) -> dict[str, tuple[tuple[str, ...], Prior]]:
        # Over 1, it keeps a spare class from being all but empty (Fruhwirth-Schnatter 2006).
        return {"class_share": ((self.dim,), Dirichlet(4))}

    @property
    def equation(self) -> str:
        return "membership[n,g] is 1 for one class g, with the probabilities class_share"

    def log_chances(self, xp: ModuleType, own: Values, traits: Array, means: Array) -> Array:
        """The population is taken as one normal, so each class's own density is set against that."""
        population, departures = self.population, traits - means
        own_densities = _log_normal(
            xp, departures[..., None, :, :] - population.class_means(own)[..., None], own[population.matrix]
        )
        common = _log_normal(xp, departures, population.covariance(own))[..., None, :]
        return xp.log(own["class_share"])[:, None] + own_densities - common


def _log_normal(xp: ModuleType, departures: Array, covariance: Array) -> Array:
    """Less a constant, for departures as (..., entry, person)."""
    inverse_root = xp.linalg.inv(xp.linalg.cholesky(covariance))
    log_scale = xp.log(xp.diagonal(inverse_root, axis1=-2, axis2=-1)).sum(axis=-1, keepdims=True)
    return log_scale - 0.5 * ((inverse_root @ departures) ** 2).sum(axis=-2)
