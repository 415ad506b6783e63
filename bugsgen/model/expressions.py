"""Scalar predictors for one cell (a person and an item), which targets print and arrays evaluate."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from bugsgen.model.arrays import Array
from bugsgen.model.priors import ScalarPrior, spell

if TYPE_CHECKING:
    from bugsgen.model.family import Role

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(frozen=True)
class Parameter:
    """A parameter is something that items have. In their hierarchy, its prior is that of its mean."""

    name: str
    meaning: str
    prior: ScalarPrior
    axis: str | None = None  # one for each "category", "dimension" or "term", rather than one an item
    shared: bool = False  # by all items
    # From the residual SD. None starts each chain at its own draw from the prior.
    start: Callable[[Array], Array] | None = field(default=lambda _: 0.0, compare=False)
    paper_prior: ScalarPrior | None = None  # what `prior paper` gives it, if not the same
    spread: float = 1  # the scale of the default prior on its SD over items, if it is in their hierarchy
    # Where other parameters bound it, its prior is on an amount that the prior's unit names. This gives one
    # column of it from that amount, and must be linear in the amount.
    tie: Callable[[Expression, int | None], Expression] | None = field(default=None, compare=False)


class Expression:
    """An expression is a tree of arithmetic over leaves, which stand for what a cell can read."""

    def __add__(self, other: Expression) -> Expression:
        return Binary("+", self, other)

    def __sub__(self, other: Expression) -> Expression:
        return Binary("-", self, other)

    def __mul__(self, other: Expression) -> Expression:
        return Binary("*", self, other)

    def __truediv__(self, other: Expression) -> Expression:
        return Binary("/", self, other)

    def __rmul__(self, factor: float) -> Expression:
        return self if factor == 1 else Binary("*", Number(factor), self)


@dataclass(frozen=True)
class Number(Expression):
    """This leaf is a constant."""

    value: float


@dataclass(frozen=True)
class Item(Expression):
    """This leaf is a parameter of the cell's item, to a power. Categories and dimensions count from 1."""

    parameter: Parameter
    column: int | None = None
    power: float = 1


@dataclass(frozen=True)
class Trait(Expression):
    """This leaf is the person's traits, weighted by Q and any slopes; or one trait, times any slope.

    They are the traits of the family's own side, unless `side` names another.
    """

    slopes: Parameter | None = None
    dimension: int | None = None
    side: Role | None = None


@dataclass(frozen=True)
class Loading(Expression):
    """This leaf is the Q-matrix entry of the cell's item."""

    dimension: int
    side: Role | None = None


@dataclass(frozen=True)
class Column(Expression):
    """This leaf is the cell's value in a column of a side's design matrix."""

    number: int
    side: Role | None = None

    @property
    def key(self) -> str:
        return f"{self.side.outcome}_x{self.number}" if self.side else f"x{self.number}"


@dataclass(frozen=True)
class Effect(Expression):
    """This leaf is the coefficient of such a column, which all persons share."""

    number: int
    side: Role | None = None


@dataclass(frozen=True)
class Outcome(Expression):
    """This leaf is the outcome of the same person and item on a side, or 0 where there is none."""

    side: Role

    @property
    def key(self) -> str:
        return self.side.outcome


@dataclass(frozen=True)
class Seen(Expression):
    """This is 1 where there is such an outcome, and else 0."""

    side: Role

    @property
    def key(self) -> str:
        return f"{self.side.outcome}_seen"


@dataclass(frozen=True)
class Has(Expression):
    """This is 1 where the person has an attribute, or is of a class, and else 0.

    A predictor must not depend on an attribute that its item does not need: tuned JAGS reads 0 for that one.
    """

    number: int


@dataclass(frozen=True)
class Needs(Expression):
    """This is 1 where the item needs an attribute, and else 0."""

    number: int


@dataclass(frozen=True)
class Least(Expression):
    """This leaf is the least value that a parameter has over the items. Only a tie may read it."""

    parameter: Parameter


@dataclass(frozen=True)
class Symbol(Expression):
    """This stands for a longer expression, in equations that people read."""

    text: str


@dataclass(frozen=True)
class Binary(Expression):
    """This is a sum, difference, product or quotient; or with the symbol `min`, the lesser of two."""

    symbol: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Applied(Expression):
    """This applies a function that NumPy, JAX and every dialect know by one name."""

    function: Literal["exp", "log", "sqrt"]
    argument: Expression


Datum = Column | Outcome | Seen  # the leaves that the data give for each cell, under their `key`
type Leaf = Item | Trait | Loading | Effect | Has | Needs | Least | Symbol | Datum


def leaves(expression: Expression) -> Iterator[Leaf]:
    if isinstance(expression, Binary):
        yield from leaves(expression.left)
        yield from leaves(expression.right)
    elif isinstance(expression, Applied):
        yield from leaves(expression.argument)
    elif isinstance(expression, Item | Trait | Loading | Effect | Has | Needs | Least | Symbol | Datum):
        yield expression


def _mapped(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    match expression:
        case Binary(symbol, left, right):
            return Binary(symbol, _mapped(left, change), _mapped(right, change))
        case Applied(function, argument):
            return Applied(function, _mapped(argument, change))
    return change(expression)


def substituted(expression: Expression, leaf: Leaf, other: Expression) -> Expression:
    """The expression with another wherever it has this leaf."""
    return _mapped(expression, lambda each: other if each == leaf else each)


def borrowed(expression: Expression, side: Role) -> Expression:
    """An expression of this side's cells, as a cell of another side reads it."""

    def named(leaf: Expression) -> Expression:
        if isinstance(leaf, Trait | Loading | Column | Effect):
            return replace(leaf, side=leaf.side or side)
        return leaf

    return _mapped(expression, named)


def evaluate(xp: ModuleType, expression: Expression, leaf: Callable[[Leaf], Array]) -> Array:
    """The value of an expression, given those of its leaves."""
    match expression:
        case Binary(symbol, left, right):
            return _OPERATORS.get(symbol, xp.minimum)(evaluate(xp, left, leaf), evaluate(xp, right, leaf))
        case Applied(function, argument):
            return getattr(xp, function)(evaluate(xp, argument, leaf))
        case Number(value):
            return value
    return leaf(*leaves(expression))


def write(expression: Expression, leaf: Callable[[Leaf], str], dot: str = "") -> str:
    """An expression in infix notation. `dot` marks Stan's product or quotient of two cells' values."""
    match expression:
        case Binary("min", left, right):
            return f"{'fmin' if dot else 'min'}({write(left, leaf, dot)}, {write(right, leaf, dot)})"
        case Binary(symbol, left, right):
            first, second = write(left, leaf, dot), write(right, leaf, dot)
            if symbol in "*/" and _is_sum(left):
                first = f"({first})"
            if (symbol != "+" and _is_sum(right)) or (symbol == "/" and not _is_atom(right)):
                second = f"({second})"
            is_scaled = isinstance(right, Number) or (symbol == "*" and isinstance(left, Number))
            return f"{first} {dot if symbol in '*/' and not is_scaled else ''}{symbol} {second}"
        case Applied(function, argument):
            return f"{function}({write(argument, leaf, dot)})"
        case Number(value):
            return spell(value)
    return leaf(*leaves(expression))


def _is_sum(expression: Expression) -> bool:
    return isinstance(expression, Binary) and expression.symbol in "+-"


def _is_atom(expression: Expression) -> bool:
    """A trait is none, since it may be written as a slope times a trait."""
    return not isinstance(expression, Binary | Trait)
