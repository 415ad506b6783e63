"""Scalar predictors for one cell (a person and an item), which targets print and arrays evaluate."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

type Array = Any  # NumPy's or JAX's

_OPERATORS = {"+": operator.add, "-": operator.sub}


class Expression:
    def __add__(self, other: "Expression") -> "Expression":
        return Binary("+", self, other)

    def __sub__(self, other: "Expression") -> "Expression":
        return Binary("-", self, other)


@dataclass(frozen=True)
class Item(Expression):
    """A parameter of the cell's item, raised to a power."""

    name: str
    power: float = 1


@dataclass(frozen=True)
class Trait(Expression):
    """The Q-weighted sum of the person's abilities or speeds."""


@dataclass(frozen=True)
class Binary(Expression):
    symbol: str
    left: Expression
    right: Expression


def evaluate(expression: Expression, item: Callable[[str], Array], trait: Array) -> Array:
    """The value of an expression, given a look-up of item parameters and the Q-weighted trait."""
    match expression:
        case Item(name, power):
            return item(name) if power == 1 else item(name) ** power
        case Binary(symbol, left, right):
            return _OPERATORS[symbol](evaluate(left, item, trait), evaluate(right, item, trait))
    return trait


def write(expression: Expression, item: Callable[[Item], str], trait: str) -> str:
    """An expression in infix notation, given the spelling of its leaves."""
    match expression:
        case Item():
            return item(expression)
        case Binary(symbol, left, right):
            second = write(right, item, trait)
            if isinstance(right, Binary):
                second = f"({second})"
            return f"{write(left, item, trait)} {symbol} {second}"
    return trait
