"""A block's cells as the tools take them: whole, censored, or step by step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bugsgen.data.dataset import Cells
from bugsgen.likelihood.design import Design
from bugsgen.model.block import Block
from bugsgen.model.head import Head
from bugsgen.model.response_heads import Bernoulli, Cumulative, Sequential, Softmax
from bugsgen.model.side import Side
from bugsgen.model.time_heads import GammaTime, Weibull


@dataclass(frozen=True)
class Part:
    """A part is the cells of a block that one statement of generated code covers."""

    name: str
    side: Side
    block: Block
    head: Head
    censored: bool = False
    step: int | None = None  # the cells that tried this step, from 0, and whether they passed it

    @property
    def in_seconds(self) -> bool:
        """Whether the tools have this distribution for the time, and not for its logarithm."""
        return isinstance(self.head, Weibull | GammaTime)

    @property
    def limit(self) -> float:
        return self.block.options["limit"]

    def cells(self, design: Design) -> Cells:
        """With the outcomes that the tools take, and the design matrix as the columns x1, x2 and so on."""
        data, columns = design.data, enumerate(design.cell_columns(self.side), 1)
        cells = replace(
            data.cells[self.side.role.name], columns={f"x{number}": each for number, each in columns}
        )
        members = self.side.members(data.items)[self.side.blocks.index(self.block)]
        cells = cells.select(
            np.isin(cells.item, members) & ((cells.value >= self.block.log_limit) == self.censored)
        )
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


def parts_of(side: Side) -> Iterator[Part]:
    for number, block in enumerate(side.blocks, 1):
        head, suffix = block.head, str(number) if number > 1 else ""
        whole = Part(side.role.outcome + suffix, side, block, head)
        if isinstance(head, Sequential):  # as right-or-wrong steps, which every tool samples best
            for step, offset in enumerate(head.offsets):
                passing = Bernoulli(head.linear + offset, head.link)
                yield Part(f"{whole.name}_step{step + 1}", side, block, passing, step=step)
        else:
            yield replace(whole, name=f"Time{suffix}") if whole.in_seconds else whole
        if "limit" in block.options:
            yield replace(whole, name=f"Over{suffix}", censored=True)
