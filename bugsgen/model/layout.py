"""A model's variables as arrays: their labels, which entries are free, and what identifies the scales."""

from functools import cached_property
from types import ModuleType
from typing import TypeGuard

import numpy as np

from bugsgen.model.arrays import Array, Values
from bugsgen.model.expressions import Item, Leaf, Parameter
from bugsgen.model.model import Model
from bugsgen.model.scales import Scale
from bugsgen.model.side import Side
from bugsgen.model.ties import tied
from bugsgen.model.variable import Variable


class Layout:
    """A layout is a model's variables as labelled arrays, with their free and their fixed entries.

    Until the data settle a model, its items, groups and covariates have stand-ins here.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.population = model, model.population
        self.items = model.known_items
        self.loadings = {side.role: side.loadings(self.items) for side in model.sides}

    @cached_property
    def coords(self) -> dict[str, list[str]]:
        model = self.model
        coords = {"item": list(self.items), **{side.role.dim: list(side.dimensions) for side in model.sides}}
        coords |= self.population.coords
        coords |= dict.fromkeys(["item_param", "item_param2"], model.hierarchy) if model.hierarchy else {}
        blocks = [block for side in model.sides for block in side.blocks if block.has_categories]
        if steps := max((int(getattr(block.head, "top", 0)) for block in blocks), default=0):
            coords["category"] = [str(step + 1) for step in range(steps)]
        coords |= {"group": list(model.groups.levels or ("reference", "other"))} if model.groups else {}
        coords |= model.profiles.coords if model.profiles else {}
        if effects := [leaf.column or 0 for leaf in model.sides[0].leaves if _is_of_terms(leaf)]:
            coords["term"] = model.sides[0].term_labels[: max(effects)]
        coords |= {f"{name}_covariate": each.labels for name, each in model.regressions.items()}
        return {dim: labels for dim, labels in coords.items() if labels}

    def shape(self, dims: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(len(self.coords[dim]) for dim in dims)

    @cached_property
    def item_variables(self) -> dict[str, Variable]:
        return {
            name: self._item_variable(side, parameter)
            for side in self.model.sides
            for name, parameter in side.parameters.items()
        }

    def _item_variable(self, side: Side, parameter: Parameter) -> Variable:
        axis = (side.role.dim if parameter.axis == "dimension" else parameter.axis,) if parameter.axis else ()
        axis = ("class",) if self.model.is_by_class(parameter.name) else axis
        used = np.zeros(self.shape(("item", *axis)), bool)
        for block, members in zip(side.blocks, side.members(self.items), strict=True):
            if parameter.name not in block.parameters:
                continue
            by_dimension = parameter.axis == "dimension"
            used[members] = self.loadings[side.role][members] if by_dimension else not parameter.axis
            for leaf in block.leaves:
                if (
                    isinstance(leaf, Item)
                    and leaf.parameter == parameter
                    and leaf.column
                    and not by_dimension
                ):
                    needed = side.needs_term(self.items, leaf.column)[members] if _is_of_terms(leaf) else True
                    used[members, leaf.column - 1] = needed
        used = used.any(axis=0, keepdims=True) if parameter.shared else used
        fixed = np.full(used.shape, np.nan)
        position = {item: at for at, item in enumerate(self.items)}
        for anchor in self.model.anchors:
            if anchor.parameter == parameter.name and (anchor.item is None or anchor.item in position):
                for row in range(len(used)) if anchor.item is None else [position[anchor.item]]:
                    entries = used[row : row + 1]
                    fixed[row : row + 1][entries] = np.resize(anchor.values, entries.sum())
        free = used & np.isnan(fixed)
        return (
            Variable(axis, free[0, ...], fixed[0, ...])
            if parameter.shared
            else Variable(("item", *axis), free, fixed)
        )

    @cached_property
    def independent(self) -> dict[str, Variable]:
        """The variables whose free entries are independent draws from the prior of that name."""
        model, population = self.model, self.population

        def variable(dims: tuple[str, ...], free: Array = True, others: Array = np.nan) -> Variable:
            free = np.broadcast_to(free, self.shape(dims))
            return Variable(dims, free, np.where(free, np.nan, others))

        found = {name: each for name, each in self.item_variables.items() if name not in model.located}
        found |= {f"mu_{name}": variable(()) for name in model.modelled}
        sides = {side.role.trait: side for side in model.sides}
        for name in model.regressions:
            if side := sides.get(name):
                has_effect = population.takes_mean(side)[0]
                found[f"beta_{name}"] = variable((f"{name}_covariate", side.role.dim), has_effect, 0)
            else:
                found[f"beta_{name}"] = variable((f"{name}_covariate",))
        focal = np.arange(len(self.coords.get("group", ()))) > 0
        for name, dif in model.dif.items():
            free = np.isin(self.items, dif.items)[:, None] & focal
            for item, level in dif.exceptions:
                free &= ~np.outer(np.equal(self.items, item), np.equal(self.coords["group"], level))
            found[f"dif_{name}"] = variable(("item", "group"), free)
        anchored = np.concatenate([self.anchored(side) for side in model.sides])
        found |= (
            {name: variable(dims) for name, (dims, _) in model.profiles.parameters.items()}
            if model.profiles
            else {}
        )
        return found | dict(population.variables(anchored))

    @cached_property
    def partly_free(self) -> dict[str, Variable]:
        """The variables that have constant entries."""
        variables = self.item_variables | self.independent
        return {name: variable for name, variable in variables.items() if not variable.free.all()}

    @cached_property
    def ties(self) -> dict[str, Parameter]:
        """The parameters that have free entries, and a tie."""
        parameters = (each for side in self.model.sides for each in side.parameters.values() if each.tie)
        return {each.name: each for each in parameters if self.independent[each.name].free.any()}

    def with_ties(self, xp: ModuleType, values: Values) -> dict[str, Array]:
        """The variables, from values in which each tied one is still its amounts."""
        found = {
            name: tied(xp, each, self.independent[name], values[name], values)
            for name, each in self.ties.items()
        }
        return {**values, **found}

    def anchored(self, side: Side, counted: np.ndarray | bool = True) -> np.ndarray:
        """The dimensions whose mean the fixed locations determine: independent columns of those items' Q.

        `counted` may flag the items to go by.
        """
        name, q = side.role.location.name, self.loadings[side.role]
        sets_origin = name in self.model.located and not side.attributes
        rows = q[~np.isnan(self.item_variables[name].fixed) & counted] if sets_origin else q[:0]
        ranks = [np.linalg.matrix_rank(rows[:, : k + 1]) if len(rows) else 0 for k in range(q.shape[1])]
        return (np.diff([0, *ranks]) > 0) & self.population.takes_mean(side)[0]

    def pinning(self, side: Side) -> np.ndarray:
        """Which items give which dimensions their unit, by a slope that is neither free nor zero."""
        pinning = np.full(self.loadings[side.role].shape, self.model.is_named_by_others(side))
        for block, members in zip(side.blocks, side.members(self.items), strict=True):
            for leaf in block.traits:
                slopes = self.item_variables[leaf.slopes.name].fixed[members] if leaf.slopes else 1
                pinning[members] |= np.nan_to_num(slopes) != 0
        return pinning & (self.loadings[side.role] > 0)

    def unpinned(self, side: Side) -> np.ndarray:
        """The dimensions with free slopes alone, which get their unit from a variance of 1."""
        return ~self.pinning(side).any(axis=0) & self.loadings[side.role].any(axis=0)

    @cached_property
    def scales(self) -> list[Scale]:
        return self.population.scales([self.unpinned(side) for side in self.model.sides])

    def split_persons(self, rows: Array) -> dict[str, Array]:
        """The persons' variables, from (..., person, entry): their vectors, and after those any profile."""
        profiles, found = self.model.profiles, self.population.split(rows)
        return found | ({profiles.name: rows[..., len(self.population.labels) :]} if profiles else {})

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Each variable that a sampler returns, with its dims after chain and draw."""
        model, population = self.model, self.population
        dims = population.person_dims | dict.fromkeys(model.located, ("item",))
        dims |= {name: variable.dims for name, variable in self.independent.items()}
        dims |= {profiles.name: ("person", profiles.dim)} if (profiles := model.profiles) else {}
        dims |= {population.matrix: population.moment_dims[population.matrix]} if population.labels else {}
        return dims | ({"Sigma_item": ("item_param", "item_param2")} if model.hierarchy else {})


def _is_of_terms(leaf: Leaf) -> TypeGuard[Item]:
    return isinstance(leaf, Item) and leaf.parameter.axis == "term"
