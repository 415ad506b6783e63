"""The cells of the tuned form: in short rows, and each a child of only the nodes that it depends on."""

from typing import Any

import numpy as np

from bugsgen.model.expressions import Trait
from bugsgen.model.response_heads import Bernoulli, Cumulative, Softmax
from bugsgen.model.side import Side
from bugsgen.targets.bugs import Literal
from bugsgen.targets.parts import Part

_ROW = 1000  # cells


def _sums(q: np.ndarray) -> list[tuple[float, ...]]:
    """The distinct rows of a Q-matrix with cross-loadings. Items that share a row share its sum."""
    return sorted(set(map(tuple, q.tolist())), reverse=True) if q.sum(axis=1).max() > 1 else []


class TunedCells(Literal):
    """This is the part of the tuned printer that spells a cell, and gives the data that cells look up."""

    cell = "r, j"

    def sum_nodes(self, side: Side) -> dict[str, list[str]]:
        """Each sum of traits that cells without slopes look up, with its terms."""
        name, nodes = side.role.trait, {}
        for occasion in self.population.times if f"{name}_column" in self.names.used else ():
            n = "n" if occasion is None else f"n, {occasion + 1}"
            for at, row in enumerate(_sums(self.layout.loadings[side.role]), 1):
                nodes[f"{name}_sum[{n}, {at}]"] = [
                    f"{self.in_cells(name)}[{n}, {k + 1}]" for k in np.flatnonzero(row)
                ]
        return nodes

    def trait(self, part: Part, side: Side, leaf: Trait) -> str:
        # Look-ups in place of inprod, so that a cell depends only on the traits that it loads on.
        name, q = side.role.trait, self.layout.loadings[side.role]
        if leaf.dimension or len(side.measured) == 1:
            return super().trait(part, side, leaf)
        if leaf.slopes and _sums(q):
            slots = range(1, int(q.sum(axis=1).max()) + 1)
            columns = (self.entry(part, self.use(f"{name}_slot"), slot) for slot in slots)
            return f"({' + '.join(self.term(part, side, leaf, column) for column in columns)})"
        column = self.entry(part, self.use(f"{name}_column"), None)
        return (
            self.of_person(part, f"{name}_sum", column) if _sums(q) else self.term(part, side, leaf, column)
        )

    def has(self, part: Part, number: int) -> str:
        """A cell looks up 0 for an attribute that its item does not need, so it is no child of that one."""
        if self.model.classes:
            return super().has(part, number)
        return self.of_person(part, "alpha_padded", self.entry(part, self.use("alpha_slot"), number))

    def density(self, part: Part, first: str, *others: str) -> list[str]:
        y, j = part.name, self.cell
        # Given the indicators, glm takes these cells. A fixed chance may be 0, which has no link.
        if part.is_mixed and isinstance(part.head, Bernoulli) and self.independent["chance"].free.all():
            link = part.head.link
            linear = self.either(part, first, f"{link}(chance)")
            return [f"{link}(P_{y}[{j}]) <- {linear}", f"{y}[{j}] ~ dbern(P_{y}[{j}])"]
        if part.is_mixed:
            return super().density(part, first, *others)
        if isinstance(part.head, Softmax):  # JAGS normalises the odds itself
            odds = ["1", *(f"exp({logit})" for logit in (first, *others))]
            lines = [f"odds_{y}[{j}, {k}] <- {each}" for k, each in enumerate(odds, 1)]
            return [*lines, f"{y}[{j}] ~ dcat(odds_{y}[{j}, ])"]
        if not isinstance(part.head, Cumulative):
            return super().density(part, first, *others)
        cuts = [f"cut_{y}[{j}, {step}] <- -({offset})" for step, offset in enumerate(others, 1)]
        return [*cuts, f"{y}[{j}] ~ dordered.{part.head.link}({first}, cut_{y}[{j}, ])"]

    def offered(self) -> dict[str, Any]:
        offered = super().offered()
        return offered | self._in_rows(offered) | self._look_ups()

    def _in_rows(self, offered: dict[str, Any]) -> dict[str, Any]:
        """The data of each part's cells, cut into rows."""
        values: dict[str, Any] = {}
        for part in self.parts:
            name, kinds = part.name, ["person", "item", "group", "occasion", "zero", *part.columns]
            starts = np.arange(0, offered[f"N_{name}"], _ROW)
            counts = np.diff(starts, append=offered[f"N_{name}"])
            values |= {f"R_{name}": np.array(len(counts)), f"N_{name}": counts}
            for key in offered.keys() & {name, *(f"{name}_{kind}" for kind in kinds)}:
                values[key] = np.resize(offered[key], (len(counts), counts[0]))  # the padding is never read
        return values

    def _look_ups(self) -> dict[str, np.ndarray]:
        """Where each item finds its traits and attributes."""
        values = {}
        for role, q in ((role, q) for role, q in self.layout.loadings.items() if q.size):
            sums, rows = _sums(q), map(tuple, q.tolist())
            columns = [sums.index(row) if sums else row.index(1) for row in rows]
            values[f"{role.trait}_column"] = np.array(columns) + 1
            # An item's own dimensions come first. In a slot that it does not need, its slope is 0.
            values[f"{role.trait}_slot"] = np.argsort(-q, axis=1, kind="stable") + 1
        if attributes := self.model.sides[0].attributes:
            needs = self.model.sides[0].needs(self.layout.items)
            values["alpha_slot"] = np.where(needs, np.arange(len(attributes)), len(attributes)) + 1
        return values
