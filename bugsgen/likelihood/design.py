"""A settled model with its data: who belongs to which group, the design matrices, and the cells by block."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import add
from types import ModuleType

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.likelihood.panel import Evidence, Panel, Values
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model, Side
from bugsgen.model.priors import Array


class Design:
    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data, self.layout = model, data, Layout(model)
        self.coords = {"person": list(data.persons), **self.layout.coords}
        self.shapes = {
            name: tuple(len(self.coords[dim]) for dim in dims) for name, dims in self.layout.dims.items()
        }
        self.group = np.zeros(len(data.persons), int)
        if model.groups:
            level = {label: at for at, label in enumerate(model.groups.levels)}
            self.group = np.array([level[label] for label in data.person_columns[model.groups.column]])
        self.covariates: dict[str, np.ndarray] = {}  # the design matrix of each regression
        for name, regression in model.regressions.items():
            columns = data.item_columns if name in model.located else data.person_columns
            self.covariates[name] = np.hstack([term.coded(columns[term.column]) for term in regression.terms])

    def covariate_sd(self, coefficient: str) -> np.ndarray:
        """The SD of each covariate of a variable such as beta_theta, in that variable's shape."""
        sd = self.covariates[coefficient.removeprefix("beta_")].std(axis=0)
        return np.broadcast_to(sd, self.shapes[coefficient][::-1]).T

    def cut(self, size: int) -> Iterator["Cohort"]:
        """The persons in cohorts of at most this size."""
        for group in np.unique(self.group).tolist():
            members = np.flatnonzero(self.group == group)
            for persons in np.array_split(members, -(-len(members) // size)):
                yield Cohort(self, persons, group)

    @cached_property
    def cohorts(self) -> list["Cohort"]:
        """One for each group."""
        return list(self.cut(len(self.group)))

    @cached_property
    def everyone(self) -> "Cohort":
        """All persons, as if they were of the reference group."""
        return Cohort(self, np.arange(len(self.group)), 0) if self.group.any() else self.cohorts[0]

    def item_means(self, values: Values, name: str) -> Array:
        """What a location is expected to be, for each item."""
        mean = values[f"mu_{name}"]
        if name in self.covariates:
            return mean + self.covariates[name] @ values[f"beta_{name}"]
        return mean * np.ones(len(self.data.items))

    def cell_arguments(self, draw: Values) -> Iterator[tuple[Panel, list[np.ndarray]]]:
        """Each panel, with its head's arguments for each of its cells under a draw that holds the persons."""
        for cohort in self.cohorts:
            values = cohort.own(draw)
            for role, panels in cohort.panels.items():
                traits = draw[role.trait][cohort.persons].T.astype(float)
                for panel in panels:
                    yield panel, [panel.grid.take(each) for each in panel.arguments(values, traits)]

    def deviance(self, draw: Values) -> float:
        """Given persons and items, with the density of log times."""
        total = 0.0
        for cohort in self.cohorts:
            for side in self.model.sides:
                traits = draw[side.role.trait][cohort.persons].T.astype(float)
                total += cohort.log_likelihood(np, side, cohort.own(draw), traits).sum()
        return -2 * float(total)


class Cohort:
    """Persons of one group."""

    def __init__(self, design: Design, persons: np.ndarray, group: int) -> None:
        self.design = design
        self.model = design.model
        self.persons = persons
        self.group = group
        self.panels = {side.role: list(self._panels(side)) for side in design.model.sides}

    def _panels(self, side: Side) -> Iterator[Panel]:
        data, q = self.design.data, self.design.layout.loadings[side.role]
        cells = data.cells[side.role.name]
        person = _ranks(self.persons, len(data.persons))
        for block, items in zip(side.blocks, side.members(data.items), strict=True):
            item = _ranks(items, len(data.items))
            at = np.flatnonzero((person[cells.person] >= 0) & (item[cells.item] >= 0))
            own = Cells(person[cells.person[at]], item[cells.item[at]], cells.value[at])
            yield Panel(block, items, q, own, at, len(self.persons))

    def own(self, values: Values) -> Values:
        """The variables as they are for this group."""
        if not self.model.groups:
            return values
        own = {name: values[name][self.group] for name in ("Sigma_person", "mu_person")}
        shifted = {name: values[name] + values[f"dif_{name}"][:, self.group] for name in self.model.dif}
        return {**values, **own, **shifted}

    def means(self, own: Values) -> Array:
        """The population means as (trait, person); one column stands for all where they are alike."""
        model, covariates = self.model, self.design.covariates
        means = own["mu_person"][:, None] if model.has_means else np.zeros((len(model.traits), 1))
        for side in model.sides:
            if (name := side.role.trait) in covariates:
                placed = np.eye(len(model.traits))[:, model.span(side)] @ own[f"beta_{name}"].T
                means = means + placed @ covariates[name][self.persons].T
        return means

    def log_likelihood(self, xp: ModuleType, side: Side, own: Values, traits: Array) -> Array:
        """Each person's, from this side's traits as (..., dimension, person)."""
        return reduce(add, (panel.log_likelihood(xp, own, traits) for panel in self.panels[side.role]))

    def evidence(self, xp: ModuleType, side: Side, own: Values) -> Evidence:
        covariance = own["Sigma_person"][self.model.span(side), self.model.span(side)]
        return reduce(add, (panel.evidence(xp, own, covariance) for panel in self.panels[side.role]))


def _ranks(chosen: np.ndarray, size: int) -> np.ndarray:
    """Each index's place among the chosen, or -1."""
    ranks = np.full(size, -1)
    ranks[chosen] = np.arange(len(chosen))
    return ranks
