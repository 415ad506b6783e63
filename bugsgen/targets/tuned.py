"""The tuned form: the literal form's posterior, arranged for JAGS's block sampler."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.model.model import Model, Side
from bugsgen.targets.bugs import Literal, precision
from bugsgen.targets.printer import Values
from bugsgen.targets.starts import Start


def _sums(side: Side) -> list[tuple[int, ...]]:
    """The distinct rows of a Q-matrix with cross-loadings. Items that share a row share its sum."""
    rows = sorted(set(side.qmatrix.rows), reverse=True) if side.qmatrix else []
    return rows if any(sum(row) > 1 for row in rows) else []


def _expanded(model: Model) -> list[bool]:
    """Which traits get a scale of their own.

    A step in a scale costs several passes over its cells. That pays where the cells say little about a
    person: a few discrete responses, or a single time. An unknown number of items counts as a few.
    """
    total = len(model.items) if model.items else 5
    flags = []
    for side in model.sides:
        counts = np.sum(side.qmatrix.rows, axis=0).tolist() if side.qmatrix else [total]
        flags += [count < (10 if side.family.head.discrete else 2) for count in counts]
    return flags


class Tuned(Literal):
    template = "tuned.jags.j2"
    jags_modules = ("glm",)

    def context(self) -> dict[str, Any]:
        nodes = [
            f"{side.role.trait}[n, {k + 1}]" for side in self.model.sides for k in range(len(side.dimensions))
        ]
        traits = [
            {"node": node, "expanded": flag} for node, flag in zip(nodes, _expanded(self.model), strict=True)
        ]
        return super().context() | {"traits": traits}

    def side_context(self, side: Side) -> dict[str, Any]:
        sums = [[f"{side.role.trait}[n, {k + 1}]" for k in np.flatnonzero(row)] for row in _sums(side)]
        return super().side_context(side) | {"sums": sums}

    def trait(self, side: Side, person: str, item: str) -> str:
        # A look-up in place of inprod, so that a cell depends only on the traits that it loads on.
        name = side.role.trait
        if len(side.dimensions) == 1:
            return super().trait(side, person, item)
        return f"{name}{'_sum' if _sums(side) else ''}[{person}, {name}_column[{item}]]"

    def constants(self, data: Data) -> Values:
        values: Values = {
            "zero_person": np.zeros((len(data.persons), len(self.model.traits))),
            "zero_item": np.zeros((len(data.items), len(self.model.sides))),
        }
        for side in self.model.sides:
            if side.qmatrix and len(side.dimensions) > 1:
                sums, rows = _sums(side), side.qmatrix.rows_for(data.items)
                columns = [sums.index(row) if sums else row.index(1) for row in rows]
                values[f"{side.role.trait}_column"] = np.array(columns) + 1
        return values

    def inits(self, start: Start) -> Values:
        values = {"raw": start.person, "Omega_raw": precision(start.person_covariance)}
        values["Omega_item"] = precision(start.item_covariance)
        expanded = _expanded(self.model)
        if any(expanded):
            values["s"] = np.ma.masked_array(np.ones(len(expanded)), np.logical_not(expanded))
        return values | self.location_inits(start) | self.prior_inits(start)

    def saved(self, data: Data) -> dict[str, tuple[int, ...]]:
        return super().saved(data) | {"s": (len(self.model.traits),)}

    def extra_deviance(self, draw: Mapping[str, np.ndarray]) -> float:
        """The observed zeros' share, which is the density of the raw persons and of the items."""
        person = np.hstack([draw[side.role.trait] for side in self.model.sides])
        item = np.column_stack([draw[each.name] - draw[each.mean_name] for each in self.model.locations])
        total = -2 * len(person) * np.log(draw["s"]).sum()
        for rows, covariance in ((person, draw["Sigma_person"]), (item, draw["Sigma_item"])):
            total += len(rows) * np.linalg.slogdet(2 * np.pi * covariance)[1]
            total += np.vdot(rows @ precision(covariance), rows)
        return float(total)
