"""A formula's cells as the tools take them: whole, censored, or step by step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bugsgen.data.dataset import Cells
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.rows import cells_for
from bugsgen.model.block import Block
from bugsgen.model.expressions import Datum, Expression, Leaf, Outcome, leaves
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.formula import Formula, formulas
from bugsgen.model.head import Head
from bugsgen.model.layout import Layout
from bugsgen.model.response_heads import Bernoulli, Cumulative, Sequential, Softmax
from bugsgen.model.side import Side
from bugsgen.model.time_heads import BoxCox, GammaTime, Weibull


@dataclass(frozen=True)
class Part:
    """A part is the cells of a formula that one statement of generated code covers."""

    name: str
    formula: Formula
    members: np.ndarray  # its items
    head: Head
    censored: bool = False
    step: int | None = None  # the cells that tried this step, from 0, and whether they passed it

    @property
    def side(self) -> Side:
        return self.formula.side

    @property
    def block(self) -> Block:
        return self.formula.block

    @property
    def is_mixed(self) -> bool:
        """Whether each of its cells may be a guess."""
        return self.formula.model.is_mixed(self.side)

    @property
    def is_observed(self) -> bool:
        return self.side.role != ENGAGEMENT

    @property
    def in_seconds(self) -> bool:
        """Whether the tools have this distribution for the time, and not for its logarithm."""
        return isinstance(self.head, Weibull | GammaTime)

    @property
    def limit(self) -> float:
        return self.block.options["limit"]

    @cached_property
    def predictors(self) -> list[Expression]:
        return self.formula.predictors_of(self.head)

    @cached_property
    def leaves(self) -> list[Leaf]:
        return list(dict.fromkeys(leaf for each in self.predictors for leaf in leaves(each)))

    @property
    def columns(self) -> list[str]:
        """The keys of the data that its cells read."""
        return sorted(leaf.key for leaf in self.leaves if isinstance(leaf, Datum))

    def cells(self, design: Design) -> Cells:
        """With the outcomes that the tools take, and those data as columns."""
        cells = cells_for(self.formula, self.leaves, design.data)
        is_over = cells.value >= self.block.log_limit
        cells = cells.select(np.isin(cells.item, self.members) & (is_over == self.censored))
        outcome = self.block.outcome(cells.value)
        if self.step is not None:
            return replace(cells, value=(outcome > self.step).astype(int)).select(outcome >= self.step)
        if self.censored:
            outcome = np.ones(len(cells), int)
        elif self.head.discrete:
            lowest = 1 if isinstance(self.head, Cumulative | Softmax) else 0
            outcome = outcome.astype(int) + lowest
        elif self.in_seconds:
            outcome = np.exp(outcome)
        return replace(cells, value=outcome)


def parts_of(layout: Layout, side: Side) -> Iterator[Part]:
    if side.role == ENGAGEMENT:  # the tools mix each response and each time by itself
        (block,) = side.blocks
        yield Part(
            side.role.outcome, Formula(layout.model, side, block), np.arange(len(layout.items)), block.head
        )
        return
    for number, (formula, members) in enumerate(formulas(layout.model, side, layout.items), 1):
        head, suffix = formula.head, str(number) if number > 1 else ""
        if isinstance(head, BoxCox):
            head = head.as_normal(Outcome(side.role), *head.predictors)
        whole = Part(side.role.outcome + suffix, formula, members, head)
        if isinstance(head, Sequential):  # as right-or-wrong steps, which every tool samples best
            for step, offset in enumerate(head.offsets):
                passing = Bernoulli(head.linear + offset, head.link)
                yield replace(whole, name=f"{whole.name}_step{step + 1}", head=passing, step=step)
        else:
            yield replace(whole, name=f"Time{suffix}") if whole.in_seconds else whole
        if "limit" in formula.block.options:
            yield replace(whole, name=f"Over{suffix}", censored=True)
