"""A model with its data."""

from collections.abc import Collection, Iterator
from copy import copy
from functools import cached_property, reduce
from operator import add
from types import ModuleType

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.likelihood.grid import Change
from bugsgen.likelihood.panel import PROFILE, Panel, Traits
from bugsgen.likelihood.rows import Rows, design_matrix, rows_of
from bugsgen.likelihood.sorting import roughly_sorted
from bugsgen.model.arrays import Array, Values
from bugsgen.model.family import ENGAGEMENT, ROLES, Role
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.model.side import Side

_FEWEST_IN_COHORT = 64


class Design:
    """A design is a settled model laid over its data: groups, design matrices, and the cells by block."""

    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data, self.layout = model, data, Layout(model)
        self.population = model.population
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
            columns = data.columns_for(name, of_items=name in model.located)
            self.covariates[name] = np.hstack([term.coded(columns[term.column]) for term in regression.terms])

    def covariate_sd(self, coefficient: str) -> np.ndarray:
        """The SD of each covariate of a variable such as beta_theta, in that variable's shape."""
        sd = self.covariates[coefficient.removeprefix("beta_")].std(axis=0)
        return np.broadcast_to(sd, self.shapes[coefficient][::-1]).T

    def cell_columns(self, side: Side) -> list[np.ndarray]:
        return design_matrix(self.model, side, self.data)

    @cached_property
    def rows(self) -> dict[Role, list[Rows]]:
        """Those of each side's formulas."""
        return {side.role: list(rows_of(self.layout, side, self.data)) for side in self.model.sides}

    @cached_property
    def guide(self) -> Design:
        """The design that starts and coordinates go by: a mixture's has its cells sorted by a rough rule."""
        return Design(self.model, roughly_sorted(self.data)) if self.model.side(ENGAGEMENT) else self

    def members(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each group that has persons, with those."""
        return ((group, np.flatnonzero(self.group == group)) for group in np.unique(self.group).tolist())

    @cached_property
    def cohorts(self) -> list[Cohort]:
        """One for each group."""
        return [Cohort(self, persons, group) for group, persons in self.members()]

    def cut(self, nodes: int, numbers: int) -> list[Cohort]:
        """The persons in cohorts whose grids, at so many nodes, hold about so many numbers."""
        size = self.cohort_size(nodes, numbers)
        return [
            self.everyone.of(persons, group)
            for group, members in self.members()
            for persons in np.array_split(members, -(-len(members) // size))
        ]

    def cohort_size(self, nodes: int, numbers: int) -> int:
        return max(_FEWEST_IN_COHORT, numbers // (nodes * self.height))

    @cached_property
    def height(self) -> int:
        """About how many numbers a person takes at one node."""
        rows = max(sum(len(panel.grid.outcome) for panel in each) for each in self.everyone.panels.values())
        return rows + len(self.population.labels)

    @cached_property
    def everyone(self) -> Cohort:
        """All persons, as if they were of the reference group."""
        return Cohort(self, np.arange(len(self.group)), 0) if self.group.any() else self.cohorts[0]

    @cached_property
    def peer_counts(self) -> np.ndarray:
        """For each person, the fewest persons who share their group or one of their items."""
        fewest = np.bincount(self.group)[self.group]
        for cells in self.data.cells.values():
            for own in cells.by_item(len(self.data.items)):
                if len(own) < fewest.max():
                    fewest[own.person] = np.minimum(fewest[own.person], len(own))
        return fewest

    def item_means(self, values: Values, name: str) -> Array:
        """What a location is expected to be, for each item."""
        mean = values[f"mu_{name}"]
        if name in self.covariates:
            return mean + self.covariates[name] @ values[f"beta_{name}"]
        return mean * np.ones(len(self.data.items))

    def cell_arguments(
        self, draw: Values, dtype: type = float, roles: Collection[Role] = ROLES
    ) -> Iterator[tuple[Panel, list[np.ndarray]]]:
        """Each panel, with its head's arguments for each of its cells under a draw that holds the persons."""
        for cohort in self.cohorts:
            values, traits = cohort.own(draw), cohort.traits(draw, dtype)
            for panel in (
                panel for role, panels in cohort.panels.items() if role in roles for panel in panels
            ):
                yield panel, [panel.grid.take(each) for each in panel.arguments(np, values, traits)]

    def deviance(self, draw: Values, dtype: type = float) -> float:
        """Given persons and items, with the density of log times."""
        total = 0.0
        for cohort in self.cohorts:
            own, traits = cohort.own(draw), cohort.traits(draw, dtype)
            for side in self.model.sides:
                total += cohort.log_likelihood(np, side, own, traits).sum(dtype=float)
        return -2 * float(total)


class Cohort:
    """A cohort is persons of one group who are worked on together. Their arrays have persons last."""

    def __init__(self, design: Design, persons: np.ndarray, group: int) -> None:
        self.design = design
        self.model = design.model
        self.persons = persons
        self.group = group
        self.covariates = {name: design.covariates[name][persons] for name in design.population.regressed}
        rank = np.full(len(design.group), -1)
        rank[persons] = np.arange(len(persons))
        self.panels = {role: [Panel(rows, rank) for rows in each] for role, each in design.rows.items()}

    def changed(self, change: Change, group: Array) -> Cohort:
        """A copy in which every array of the persons' data is changed."""
        other = copy(self)
        other.persons, other.group = change(self.persons), group
        other.covariates = {name: change(each.T).T for name, each in self.covariates.items()}
        other.panels = {role: [panel.changed(change) for panel in each] for role, each in self.panels.items()}
        return other

    def of(self, members: np.ndarray, group: int) -> Cohort:
        """Some of these persons, by their places here. All such cohorts have grids of one form."""
        is_run = (np.diff(members) == 1).all()  # of which a view will do
        at = slice(members[0], members[-1] + 1) if is_run else members
        return self.changed(lambda array: array[..., at], group)

    def own(self, values: Values) -> Values:
        """The variables as they are for this group."""
        shifted = {name: values[name] + values[f"dif_{name}"][:, self.group] for name in self.model.dif}
        return {**self.model.population.of_group(values, self.group), **shifted}

    def means(self, own: Values) -> Array:
        """The population's means as (entry, person); one column stands for all where they are alike."""
        return self.model.population.means(own, self.covariates)

    def traits(self, draw: Values, dtype: type = float) -> Traits:
        """These persons' traits and profiles in a draw that holds everyone's."""
        names: dict[Role | str, str] = {side.role: side.role.trait for side in self.model.sides}
        names |= {PROFILE: self.model.profiles.name} if self.model.profiles else {}
        everyone, count = (
            np.empty((len(self.design.group), 0)),
            len(self.persons),
        )  # for a side without traits
        found = {key: draw.get(name, everyone)[self.persons] for key, name in names.items()}
        return {
            key: each.reshape(count, each[0].size).T.astype(dtype, order="C") for key, each in found.items()
        }

    def log_likelihood(self, xp: ModuleType, side: Side, own: Values, traits: Traits) -> Array:
        """That of each person's cells on one side."""
        if self.model.is_mixed(side):
            return xp.zeros(len(self.persons), traits[side.role].dtype)
        return reduce(add, (panel.log_likelihood(xp, own, traits) for panel in self.panels[side.role]))
