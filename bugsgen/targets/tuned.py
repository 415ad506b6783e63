"""The tuned form: the literal form's posterior, arranged for JAGS's block sampler."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bugsgen.likelihood.starts import Start
from bugsgen.model.expressions import Trait
from bugsgen.model.model import Side
from bugsgen.model.response_heads import Cumulative
from bugsgen.targets.bugs import Literal, precision
from bugsgen.targets.parts import Part
from bugsgen.targets.printer import Values


def _sums(side: Side) -> list[tuple[int, ...]]:
    """The distinct rows of a Q-matrix with cross-loadings. Items that share a row share its sum."""
    rows = sorted(set(side.qmatrix.rows), reverse=True) if side.qmatrix else []
    return rows if any(sum(row) > 1 for row in rows) else []


class Tuned(Literal):
    template = "tuned.jags.j2"
    jags_modules = ("glm",)

    @property
    def expanded(self) -> list[bool]:
        """Which traits get a scale of their own.

        A step in a scale costs several passes over its cells. That pays where the cells say little about a
        person: a few discrete responses, or a single time. An unknown number of items counts as a few.
        Free slopes already are such a scale.
        """
        few = [
            self.layout.loadings[side.role].sum(axis=0) < (10 if side.blocks[0].head.discrete else 2)
            for side in self.model.sides
        ]
        return (np.concatenate(few) & ~self.layout.rescaled).tolist()

    def context(self) -> dict[str, Any]:
        sides = self.model.sides
        nodes = [f"{side.role.trait}[n, {k + 1}]" for side in sides for k in range(len(side.dimensions))]
        traits = [{"node": node, "expanded": flag} for node, flag in zip(nodes, self.expanded, strict=True)]
        sums = {
            f"{side.role.trait}_sum[n, {at}]": [f"{side.role.trait}[n, {k + 1}]" for k in np.flatnonzero(row)]
            for side in sides
            for at, row in enumerate(_sums(side), 1)
        }
        return super().context() | {"traits": traits, "sums": sums}

    def trait(self, part: Part, leaf: Trait) -> str:
        # A look-up in place of inprod, so that a cell depends only on the traits that it loads on.
        name, side = part.side.role.trait, part.side
        if leaf.dimension or len(side.dimensions) == 1 or (leaf.slopes and _sums(side)):
            return super().trait(part, leaf)
        column = self.entry(part, f"{name}_column", None)
        return (
            f"{name}_sum[{part.name}_person[j], {column}]" if _sums(side) else self.term(part, leaf, column)
        )

    def density(self, part: Part, first: str, *others: str) -> list[str]:
        if not isinstance(part.head, Cumulative):
            return super().density(part, first, *others)
        cuts = [f"cut_{part.name}[j, {step}] <- -({offset})" for step, offset in enumerate(others, 1)]
        return [*cuts, f"{part.name}[j] ~ dordered.{part.head.link}({first}, cut_{part.name}[j, ])"]

    def offered(self) -> dict[str, Any]:
        items = self.layout.items
        values: Values = {
            "zero_person": np.zeros((len(self.design.group), len(self.model.traits))),
            "zero_item": np.zeros((len(items), len(self.model.hierarchy))),
        }
        for side in self.model.sides:
            if side.qmatrix:
                sums, rows = _sums(side), side.qmatrix.rows_for(items)
                columns = [sums.index(row) if sums else row.index(1) for row in rows]
                values[f"{side.role.trait}_column"] = np.array(columns) + 1
        return super().offered() | values

    def inits(self, start: Start) -> Values:
        values = {"raw": start.person, "Omega_raw": self.by_group(precision(start.person_covariance))}
        if self.model.hierarchy:
            values["Omega_item"] = precision(start.item_covariance)
        if any(self.expanded):
            values["s"] = np.ma.masked_array(np.ones(len(self.expanded)), np.logical_not(self.expanded))
        return values | self.location_inits(start) | self.independent_inits(start)

    def saved(self) -> dict[str, tuple[int, ...]]:
        raw = {self.raw_name(name): (len(self.layout.items),) for name in self.model.hierarchy}
        return super().saved() | raw | {"s": (len(self.model.traits),)}

    def extra_deviance(self, draw: Mapping[str, np.ndarray]) -> float:
        """With the observed zeros' share, which is the density of the raw persons and of the items."""
        design, model = self.design, self.model
        person = np.hstack([draw[side.role.trait] for side in model.sides])
        normals = [
            (person[cohort.persons] - cohort.means(own := cohort.own(draw)).T, own["Sigma_person"])
            for cohort in design.cohorts
        ]
        if model.hierarchy:
            centred = [draw[self.raw_name(name)] - design.item_means(draw, name) for name in model.hierarchy]
            normals.append((np.column_stack(centred), draw["Sigma_item"]))
        total = super().extra_deviance(draw) - 2 * len(person) * np.log(draw["s"]).sum()
        for rows, covariance in normals:
            total += len(rows) * np.linalg.slogdet(2 * np.pi * covariance)[1]
            total += np.vdot(rows @ precision(covariance), rows)
        return float(total)
