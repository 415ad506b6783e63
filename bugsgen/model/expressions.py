"""Scalar predictors for one cell (a person and an item), which targets print and arrays evaluate."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from bugsgen.model.arrays import Array
from bugsgen.model.priors import ScalarPrior, spell

if TYPE_CHECKING:
    from bugsgen.model.family import Role

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@dataclass(frozen=True)
class Parameter:
    """Something that items have. The prior of a side's location is that of its mean over items."""

    name: str
    meaning: str
    prior: ScalarPrior
    axis: str | None = None  # one for each "category" or each "dimension", rather than one an item
    shared: bool = False  # by all items
    start: Callable[[Array], Array] = field(default=lambda _: 0.0, compare=False)  # from the residual SD
    paper_prior: ScalarPrior | None = None  # what `prior paper` gives it, if not the same


class Expression:
    """A tree of arithmetic over leaves, which stand for what a cell can read."""

    def __add__(self, other: Expression) -> Expression:
        return Binary("+", self, other)

    def __sub__(self, other: Expression) -> Expression:
        return Binary("-", self, other)

    def __mul__(self, other: Expression) -> Expression:
        return Binary("*", self, other)

    def __rmul__(self, factor: float) -> Expression:
        return self if factor == 1 else Binary("*", Number(factor), self)


@dataclass(frozen=True)
class Number(Expression):
    """A constant."""

    value: float


@dataclass(frozen=True)
class Item(Expression):
    """A parameter of the cell's item, raised to a power. Categories and dimensions count from 1."""

    parameter: Parameter
    column: int | None = None
    power: float = 1


@dataclass(frozen=True)
class Trait(Expression):
    """The sum of the person's traits, weighted by Q and any slopes; or one trait, times any slope.

    They are the traits of the family's own side, unless `side` names another, which takes no slopes.
    """

    slopes: Parameter | None = None
    dimension: int | None = None
    side: Role | None = None


@dataclass(frozen=True)
class Loading(Expression):
    """The Q-matrix entry of the cell's item."""

    dimension: int


@dataclass(frozen=True)
class Column(Expression):
    """The cell's value in a column of its side's design matrix."""

    number: int


@dataclass(frozen=True)
class Effect(Expression):
    """The coefficient of such a column that all persons share."""

    number: int


@dataclass(frozen=True)
class Binary(Expression):
    """A sum, difference or product."""

    symbol: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Applied(Expression):
    """A function that NumPy, JAX and every dialect know by one name."""

    function: Literal["exp", "log"]
    argument: Expression


type Leaf = Item | Trait | Loading | Column | Effect


def leaves(expression: Expression) -> Iterator[Leaf]:
    if isinstance(expression, Binary):
        yield from leaves(expression.left)
        yield from leaves(expression.right)
    elif isinstance(expression, Applied):
        yield from leaves(expression.argument)
    elif isinstance(expression, Item | Trait | Loading | Column | Effect):
        yield expression


def substituted(expression: Expression, leaf: Leaf, other: Expression) -> Expression:
    """The expression with another wherever it has this leaf."""
    match expression:
        case Binary(symbol, left, right):
            return Binary(symbol, substituted(left, leaf, other), substituted(right, leaf, other))
        case Applied(function, argument):
            return Applied(function, substituted(argument, leaf, other))
    return other if expression == leaf else expression


def evaluate(xp: ModuleType, expression: Expression, leaf: Callable[[Leaf], Array]) -> Array:
    """The value of an expression, given those of its leaves."""
    match expression:
        case Binary(symbol, left, right):
            return _OPERATORS[symbol](evaluate(xp, left, leaf), evaluate(xp, right, leaf))
        case Applied(function, argument):
            return getattr(xp, function)(evaluate(xp, argument, leaf))
        case Number(value):
            return value
    return leaf(*leaves(expression))


def write(expression: Expression, leaf: Callable[[Leaf], str], times: str = "*") -> str:
    """An expression in infix notation, given how to spell its leaves and a product of two of them."""
    match expression:
        case Binary(symbol, left, right):
            first, second = write(left, leaf, times), write(right, leaf, times)
            if symbol == "*" and _is_sum(left):
                first = f"({first})"
            if symbol != "+" and _is_sum(right):
                second = f"({second})"
            return f"{first} {times if symbol == '*' and not isinstance(left, Number) else symbol} {second}"
        case Applied(function, argument):
            return f"{function}({write(argument, leaf, times)})"
        case Number(value):
            return spell(value)
    return leaf(*leaves(expression))


def _is_sum(expression: Expression) -> bool:
    return isinstance(expression, Binary) and expression.symbol != "*"
