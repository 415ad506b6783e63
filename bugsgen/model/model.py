"""A checked model: its sides, its structure and its priors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bugsgen.model.dependence import DEPENDENCE, MEANINGS, Dependence
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME, Role
from bugsgen.model.formula import Formula
from bugsgen.model.keys import DataKeys, SampleKeys
from bugsgen.model.notation import population_equations
from bugsgen.model.place import Place
from bugsgen.model.population import Population
from bugsgen.model.priors import (
    PER_SD,
    RELATIVE,
    LogNormal,
    Normal,
    PowerPrior,
    Prior,
    covariance_prior,
    stated,
)
from bugsgen.model.profiles import Classes, HigherOrder, Profiles, Saturated, alike_profiles
from bugsgen.model.side import Side
from bugsgen.model.terms import Anchor, Dif, Regression, Term

_EFFECT_PRIOR = Normal(0, variance=6.25, unit=PER_SD)
_PAPER_EFFECT_PRIOR = Normal(0, variance=100)  # in the covariate's own units
_DIF_PRIOR = Normal(0, variance=1)


@dataclass(frozen=True)
class Model:
    """A model is what one declaration says, checked. It holds no data."""

    name: str
    source: str
    sides: tuple[Side, ...]  # in the order of ROLES
    items: tuple[str, ...] | None  # None: the data say
    data: DataKeys
    sample: SampleKeys
    stated_priors: Mapping[str, Prior] = field(default_factory=dict)
    anchors: tuple[Anchor, ...] = ()
    regressions: Mapping[str, Regression] = field(default_factory=dict)  # by trait, location or side
    groups: Term | None = None
    occasions: Term | None = None
    dif: Mapping[str, Dif] = field(default_factory=dict)  # by location
    classes: Term | None = None  # its levels are their numbers
    paper: bool = False  # whether the priors that are not stated are the paper's
    lists_items: bool = field(default=False, compare=False)  # whether a statement gives their order
    file: Path | None = field(default=None, compare=False)
    prior_places: Mapping[str, Place] = field(default_factory=dict, compare=False)  # of the statements

    @property
    def regressed(self) -> tuple[str, ...]:
        """The traits that have covariates, such as theta."""
        return tuple(side.role.trait for side in self.sides if side.role.trait in self.regressions)

    @cached_property
    def population(self) -> Population:
        locations = {side.role.location.name for side in self.sides}
        is_anchored = any(anchor.parameter in locations for anchor in self.anchors)
        return Population(self.sides, self.occasions, self.groups, self.regressed, is_anchored, self.classes)

    @cached_property
    def known_items(self) -> tuple[str, ...]:
        """The items; or until the data name them, those that statements name, with stand-ins for the rest."""
        rows = next((len(side.qmatrix.rows) for side in self.sides if side.qmatrix), None)
        named = [item for side in self.sides for block in side.blocks for item in block.items or ()]
        named += [anchor.item for anchor in self.anchors if anchor.item]
        named += [item for dif in self.dif.values() for item in dif.items]
        return self.items or tuple(dict.fromkeys([*named, *(f" {at}" for at in range(rows or 5))]))[:rows]

    @cached_property
    def profiles(self) -> Profiles | None:
        if self.classes:
            return Classes(self.classes.levels, self.population)
        if not (side := self.sides[0]).attributes:
            return None
        kind = HigherOrder if side.is_higher_order else Saturated
        return kind(side.attributes, self.population, alike_profiles(side, self.known_items))

    def is_by_class(self, parameter: str) -> bool:
        """Whether each class has its own. It is then no part of the items' hierarchy."""
        return bool(self.classes) and parameter == ACCURACY.location.name

    def side(self, role: Role) -> Side | None:
        return next((side for side in self.sides if side.role == role), None)

    @property
    def dependence(self) -> Dependence | None:
        return self.sides[0].dependence

    def read_by(self, side: Side) -> list[Side]:
        """The other sides whose outcomes, heads and predictors the cells of this one read."""
        roles = (ACCURACY, TIME) if side.role == ENGAGEMENT else (TIME,) * bool(side.dependence)
        return [other for other in self.sides if other.role in roles]

    def is_mixed(self, side: Side) -> bool:
        """Whether a side's cells may be rapid guesses. The engagement side then holds their likelihood."""
        return side.role in (ACCURACY, TIME) and self.side(ENGAGEMENT) is not None

    def is_named_by_others(self, side: Side) -> bool:
        """Whether a family of another side names this side's traits, which gives them their unit."""
        return any(side.role in other.reads for other in self.sides)

    def is_read_by_others(self, side: Side) -> bool:
        """Whether the cells of another side depend on this side's traits in any way."""
        return self.is_named_by_others(side) or any(side in self.read_by(other) for other in self.sides)

    @cached_property
    def located(self) -> dict[str, Side]:
        """The item parameters that have a mean over items, each with its side: locations, and dependence."""
        locations = {side.role.location.name: side for side in self.sides if side.has_location}
        locations = {name: side for name, side in locations.items() if not self.is_by_class(name)}
        return locations | ({DEPENDENCE.name: self.sides[0]} if self.dependence else {})

    def is_wholly_fixed(self, location: str) -> bool:
        """Whether every item that has this location is an anchor."""
        side = self.located[location]
        fixed = {anchor.item for anchor in self.anchors if anchor.parameter == location}
        if None in fixed or not (fixed and self.items):
            return None in fixed
        blocks = side.blocks_by_item(self.items)
        return all(item in fixed for item, block in blocks.items() if location in block.parameters)

    @cached_property
    def modelled(self) -> dict[str, Side]:
        """The locations that have a mean over items. One that is wholly fixed has none, as no data inform it.

        A statement about that mean keeps it all the same.
        """
        return {
            name: side
            for name, side in self.located.items()
            if not self.is_wholly_fixed(name) or f"mu_{name}" in self.prior_places or name in self.regressions
        }

    @property
    def hierarchy(self) -> list[str]:
        """The locations that vary around their means, in the order of Sigma_item."""
        return [
            name for name in self.modelled if name not in self.regressions or self.regressions[name].residual
        ]

    @property
    def of_hierarchy(self) -> set[str]:
        """The names that its means and coefficients would have. No cell reads those."""
        return {f"{kind}_{name}" for name in self.located for kind in ("mu", "beta")}

    @property
    def person_terms(self) -> list[Term]:
        on_traits = [self.regressions[name] for name in self.regressed]
        return [term for each in on_traits for term in each.terms] + ([self.groups] if self.groups else [])

    def cell_terms(self, side: Side) -> list[Term]:
        """The terms of a side's design matrix: the shared coefficients' first, and then the varying ones'."""
        regression = self.regressions.get(side.role.name)
        return [*(regression.terms if regression else ()), *side.varying]

    @property
    def all_cell_terms(self) -> list[Term]:
        return [term for side in self.sides for term in self.cell_terms(side)]

    @property
    def item_terms(self) -> list[Term]:
        return [
            term for name in self.located if name in self.regressions for term in self.regressions[name].terms
        ]

    def prior_set(self, *, paper: bool) -> dict[str, Prior]:
        """The paper's or the default prior of each parameter that has one of its own."""
        parameters = {f"mu_{name}": side.parameters[name] for name, side in self.modelled.items()}
        for side in self.sides:
            parameters |= {name: each for name, each in side.parameters.items() if name not in self.located}
        priors: dict[str, Prior] = {
            name: each.paper_prior if paper and each.paper_prior else each.prior
            for name, each in parameters.items()
        }
        for name in self.regressions:
            effect = _PAPER_EFFECT_PRIOR if paper else _EFFECT_PRIOR
            priors[f"beta_{name}"] = (
                self.population.widened(effect) if name in self.population.regressed else effect
            )
        priors |= {f"dif_{name}": _DIF_PRIOR for name in self.dif}
        priors |= (
            {name: prior for name, (_, prior) in self.profiles.parameters.items()} if self.profiles else {}
        )
        priors |= self.population.priors(paper=paper)
        for side in self.sides:
            priors |= self._specific_priors(side) if side.has_specifics and not paper else {}
        if scales := tuple(self.located[name].parameters[name].spread for name in self.hierarchy):
            priors["Sigma_item"] = covariance_prior(scales, paper=paper)
        return priors

    def _specific_priors(self, side: Side) -> dict[str, Prior]:
        """Slopes on specific dimensions are weakly measured, and of either sign.

        A prior mean of 1 would pull them to one value. If all are free, the dimensions' SDs only set the
        width of their prior, and letting that fall to 0 would shrink them and make a funnel.
        """
        priors: dict[str, Prior] = dict.fromkeys(side.slopes, Normal(0, variance=2, unit=RELATIVE))
        all_have_slopes = all(leaf.slopes for block in side.blocks for leaf in block.traits)
        if all_have_slopes and not any(anchor.parameter in side.slopes for anchor in self.anchors):
            usual = LogNormal(round(math.log(side.role.trait_scale), 2), variance=0.04)
            priors[f"sigma_{side.role.trait}"] = PowerPrior(1, usual)
        return priors

    @cached_property
    def priors(self) -> dict[str, Any]:
        """The priors that hold."""
        unstated = self.prior_set(paper=self.paper)
        return {name: self.stated_priors.get(name, prior) for name, prior in unstated.items()}

    @property
    def priors_title(self) -> str:
        if self.priors == self.prior_set(paper=True):
            return "Priors (the paper's)"
        if self.priors == self.prior_set(paper=False):
            return "Priors (bugsgen's defaults; the line `prior paper` gives the paper's)"
        return "Priors (as the model states them)"

    @property
    def person_equations(self) -> list[str]:
        return population_equations(self.population) + ([self.profiles.equation] if self.profiles else [])

    @property
    def item_equations(self) -> list[str]:
        means = {
            name: f"mu_{name}" + (f" + x[i,] beta_{name}" if name in self.regressions else "")
            for name in self.modelled
        }
        lines = [f"{name}[i] is fixed" for name in self.located if name not in self.modelled]
        if self.hierarchy:
            varying = ", ".join(f"{name}[i]" for name in self.hierarchy)
            lines += [f"({varying}) ~ MVN(({', '.join(means[name] for name in self.hierarchy)}), Sigma_item)"]
        lines += [f"{name}[i] = {mean}" for name, mean in means.items() if name not in self.hierarchy]
        return lines + [f"in group g, {name}[i] is shifted by dif_{name}[i,g]" for name in self.dif]

    @property
    def equations(self) -> list[str]:
        """The model in the paper's notation. No user's text is in it."""
        cells = [Formula(self, side, block).equation for side in self.sides for block in side.blocks]
        cells += [MEANINGS[self.dependence.on]] if self.dependence else []
        return [*cells, *self.person_equations, *self.item_equations]

    def __str__(self) -> str:
        sections = {
            f"Model {self.name}": self.equations,
            "Dimensions": [
                f"{side.role.dim}: {', '.join(side.dimensions)}" for side in self.sides if side.dimensions
            ]
            + [f"attribute: {', '.join(side.attributes)}" for side in self.sides if side.attributes],
            self.priors_title: [stated(name, prior) for name, prior in self.priors.items()],
        }
        return "\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())
