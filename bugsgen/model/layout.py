"""A model's variables as arrays: their labels, which entries are free, and what identifies the scales."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np

from bugsgen.model.expressions import Item, Parameter
from bugsgen.model.family import Role
from bugsgen.model.model import Model, Side
from bugsgen.model.priors import Array


@dataclass(frozen=True)
class Variable:
    """An array with free, fixed and unused entries. Engines hold an unused one as 0, and results as NaN."""

    dims: tuple[str, ...]
    free: np.ndarray
    fixed: np.ndarray  # NaN wherever it is not

    @property
    def used(self) -> np.ndarray:
        return self.free | ~np.isnan(self.fixed)

    @property
    def constants(self) -> np.ndarray:
        return np.nan_to_num(self.fixed[~self.free])

    @property
    def index(self) -> np.ndarray:
        """Each entry's place in a list of the free values followed by the constants."""
        return np.argsort(np.argsort(~self.free.ravel(), kind="stable")).reshape(self.free.shape)

    def assemble(self, xp: ModuleType, free: Array) -> Array:
        if self.free.all():
            return free.reshape(self.free.shape)
        return xp.concatenate([free, self.constants])[self.index]


class Layout:
    """Until the data settle a model, its items, groups and covariates have stand-ins here."""

    def __init__(self, model: Model) -> None:
        self.model = model
        rows = next((len(side.qmatrix.rows) for side in model.sides if side.qmatrix), None)
        named = [item for side in model.sides for block in side.blocks for item in block.items or ()]
        named += [anchor.item for anchor in model.anchors if anchor.item]
        named += [item for dif in model.dif.values() for item in dif.items]
        self.items = (
            model.items or tuple(dict.fromkeys([*named, *(f" {at}" for at in range(rows or 5))]))[:rows]
        )
        self.loadings = {side.role: side.loadings(self.items) for side in model.sides}

    @cached_property
    def coords(self) -> dict[str, list[str]]:
        model = self.model
        coords = {"item": list(self.items), **{side.role.dim: list(side.dimensions) for side in model.sides}}
        coords |= {"trait": model.traits, "trait2": model.traits}
        coords |= dict.fromkeys(["item_param", "item_param2"], model.hierarchy) if model.hierarchy else {}
        blocks = [block for side in model.sides for block in side.blocks if block.has_categories]
        if steps := max((int(getattr(block.head, "top", 0)) for block in blocks), default=0):
            coords["category"] = [str(step + 1) for step in range(steps)]
        coords |= {"group": list(model.groups.levels or ("reference", "other"))} if model.groups else {}
        return coords | {f"{name}_covariate": each.labels for name, each in model.regressions.items()}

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
        axis = {None: (), "category": ("category",), "dimension": (side.role.dim,)}[parameter.axis]
        used = np.zeros(self.shape(("item", *axis)), bool)
        for block, members in zip(side.blocks, side.members(self.items), strict=True):
            if parameter.name not in block.parameters:
                continue
            used[members] = self.loadings[side.role][members] if parameter.axis == "dimension" else not axis
            for leaf in block.leaves:
                if isinstance(leaf, Item) and leaf.parameter == parameter and parameter.axis == "category":
                    used[members, (leaf.column or 0) - 1] = True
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
            Variable(axis, free[0], fixed[0]) if parameter.shared else Variable(("item", *axis), free, fixed)
        )

    @cached_property
    def independent(self) -> dict[str, Variable]:
        """The variables whose free entries are independent draws from the prior of that name."""
        model, group = self.model, ("group",) * bool(self.model.groups)

        def variable(dims: tuple[str, ...], free: Array = True, others: Array = np.nan) -> Variable:
            free = np.broadcast_to(free, self.shape(dims))
            return Variable(dims, free, np.where(free, np.nan, others))

        found = {name: each for name, each in self.item_variables.items() if name not in model.located}
        found |= {side.role.mean_name: variable(()) for side in model.modelled.values()}
        dims = {side.role.trait: (side.role.dim,) for side in model.sides}
        for name in model.regressions:
            found[f"beta_{name}"] = variable((f"{name}_covariate", *dims.get(name, ())))
        focal = np.arange(len(self.coords.get("group", ()))) > 0
        for name, dif in model.dif.items():
            free = np.isin(self.items, dif.items)[:, None] & focal
            for item, level in dif.exceptions:
                free &= ~np.outer(np.equal(self.items, item), np.equal(self.coords["group"], level))
            found[f"dif_{name}"] = variable(("item", "group"), free)
        if model.has_means:
            free = focal[:, None] | self.anchored if group else self.anchored
            found["mu_person"] = variable((*group, "trait"), free, 0)
        return found

    @cached_property
    def partly_free(self) -> dict[str, Variable]:
        """The variables that have constant entries."""
        variables = self.item_variables | self.independent
        return {name: variable for name, variable in variables.items() if not variable.free.all()}

    @cached_property
    def anchored(self) -> np.ndarray:
        """The traits whose mean the fixed locations determine: independent columns of those items' Q."""
        return self.anchored_by({side.role: np.ones(len(self.items), bool) for side in self.model.sides})

    def anchored_by(self, counted: Mapping[Role, np.ndarray]) -> np.ndarray:
        """The same, by the items that `counted` flags on each side."""
        flags: list[bool] = []
        for side in self.model.sides:
            location = self.item_variables.get(side.role.location.name)
            rows = self.loadings[side.role][
                ~np.isnan(location.fixed) & counted[side.role] if location else slice(0)
            ]
            ranks = [
                np.linalg.matrix_rank(rows[:, : k + 1]) if len(rows) else 0 for k in range(rows.shape[1])
            ]
            flags += (np.diff([0, *ranks]) > 0).tolist()
        return np.array(flags)

    @cached_property
    def rescaled(self) -> np.ndarray:
        """The traits with free slopes alone, which get their scale from a variance of 1."""
        return np.concatenate([~self.pinning(side).any(axis=0) for side in self.model.sides])

    def pinning(self, side: Side) -> np.ndarray:
        """Which items give which dimensions their unit, by a slope that is neither free nor zero."""
        pinning = self.loadings[side.role] > 0
        for name in self.slopes(side):
            pinning &= ~self.item_variables[name].free & (self.item_variables[name].fixed != 0)
        return pinning

    def slopes(self, side: Side) -> set[str]:
        return {block.slopes.name for block in side.blocks if block.slopes}

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Each variable that a sampler returns, with its dims after chain and draw."""
        model = self.model
        dims: dict[str, tuple[str, ...]] = {
            side.role.trait: ("person", side.role.dim) for side in model.sides
        }
        dims |= dict.fromkeys(model.located, ("item",))
        dims |= {name: variable.dims for name, variable in self.independent.items()}
        dims["Sigma_person"] = (*("group",) * bool(model.groups), "trait", "trait2")
        return dims | ({"Sigma_item": ("item_param", "item_param2")} if model.hierarchy else {})
