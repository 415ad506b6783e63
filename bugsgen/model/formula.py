"""What the cells of some items read, once the statements beyond their family are applied."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import product
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

from bugsgen.model.block import Block
from bugsgen.model.dependence import DEPENDENCE
from bugsgen.model.expressions import (
    Column,
    Effect,
    Expression,
    Has,
    Item,
    Leaf,
    Outcome,
    Seen,
    Trait,
    borrowed,
    leaves,
    substituted,
)
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME, Role
from bugsgen.model.guessing import Mixture
from bugsgen.model.head import Head
from bugsgen.model.side import Side

if TYPE_CHECKING:
    from bugsgen.model.model import Model


@dataclass(frozen=True)
class Formula:
    """A formula is the head and the predictors of a block's items, or of some of them.

    Where its cells read other sides, `partners` holds the block that these items have on each. Without
    those it is the formula as people read it, in which a symbol stands for what the other side gives.
    """

    model: Model
    side: Side
    block: Block
    partners: Mapping[Role, Block] = field(default_factory=dict)

    @cached_property
    def head(self) -> Head:
        if self.side.role != ENGAGEMENT or not self.partners:
            return self.block.head
        response, time = self._partner(ACCURACY), self._partner(TIME)
        own: dict[str, Any] = vars(self.block.head) | {
            "response": (Seen(ACCURACY), Outcome(ACCURACY), *response.lent),
            "time": (Seen(TIME), Outcome(TIME), *time.lent),
            "response_head": response.head,
            "time_head": time.head,
        }
        return Mixture(**own, log_limit=time.block.log_limit)

    def _partner(self, role: Role) -> Formula:
        side = next(side for side in self.model.sides if side.role == role)
        return Formula(self.model, side, self.partners[role], self.partners)

    @cached_property
    def predictors(self) -> list[Expression]:
        return self.predictors_of(self.head)

    @property
    def lent(self) -> list[Expression]:
        """The predictors, as the cells of another side read them."""
        return [borrowed(each, self.side.role) for each in self.predictors]

    @cached_property
    def leaves(self) -> list[Leaf]:
        return list(dict.fromkeys(leaf for each in self.predictors for leaf in leaves(each)))

    def predictors_of(self, head: Head) -> list[Expression]:
        """Those of any head of this block, where the item's location has gained the cell's own terms."""
        role = self.side.role
        location: Expression = reduce(add, self._effects, self._location)
        for dimension, number in self.varying:
            own = Trait(dimension=dimension) * Column(number)
            location = location + own if role.direction > 0 else location - own
        location = reduce(add, self._dependence, location)
        return [substituted(each, Item(role.location), location) for each in head.predictors]

    @property
    def _location(self) -> Expression:
        location, classes = self.side.role.location, self.model.classes
        if not (classes and self.model.is_by_class(location.name)):
            return Item(location)
        return reduce(add, (Item(location, int(label)) * Has(int(label)) for label in classes.levels))

    @property
    def varying(self) -> list[tuple[int, int]]:
        """Each varying coefficient's dimension, and its column of the design matrix."""
        numbers = range(1, len(self.side.varying) + 1)
        return [(len(self.side.measured) + at, len(self._effects) + at) for at in numbers]

    @property
    def _effects(self) -> list[Expression]:
        regression = self.model.regressions.get(self.side.role.name)
        return [Effect(at) * Column(at) for at in range(1, len(regression.labels) + 1)] if regression else []

    @property
    def _dependence(self) -> list[Expression]:
        if not (dependence := self.block.dependence):
            return []
        if not self.partners:
            return [Item(DEPENDENCE) * dependence.symbol]
        time: Any = self._partner(TIME)
        return [Item(DEPENDENCE) * dependence.z(time.head, time.lent)]

    @cached_property
    def offset(self) -> Expression | None:
        """Those of the location's terms that do not average out within a person. They shape coordinates."""
        is_centred = not self.block.dependence or self.block.dependence.is_centred
        terms = self._effects + ([] if is_centred else self._dependence)
        return reduce(add, terms) if terms else None

    @property
    def equation(self) -> str:
        return self.block.equation(Formula(self.model, self.side, self.block).predictors)


def formulas(model: Model, side: Side, items: tuple[str, ...]) -> Iterator[tuple[Formula, np.ndarray]]:
    """Those of a side, each with the positions of its items."""
    others = model.read_by(side)
    for pairs in product(*(zip(each.blocks, each.members(items), strict=True) for each in (side, *others))):
        (block, *blocks), members = zip(*pairs, strict=True)
        if len(common := reduce(np.intersect1d, members)) or not others:
            partners = {other.role: each for other, each in zip(others, blocks, strict=True)}
            yield Formula(model, side, block, partners), common
