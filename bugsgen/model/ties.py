"""Parameters that others bound, such as a slip by its guess. Their prior is on an amount that is free."""

from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array, Values
from bugsgen.model.expressions import Expression, Item, Leaf, Least, Parameter, Symbol, evaluate
from bugsgen.model.variable import Variable

AMOUNT = Symbol("amount")


def columns_of(parameter: Parameter, variable: Variable) -> dict[int | None, Expression]:
    """Each column's expression. It may read the columns before it."""
    assert parameter.tie
    numbers = range(1, variable.free.shape[-1] + 1) if parameter.axis else [None]
    return {number: parameter.tie(AMOUNT, number) for number in numbers}


def tied(xp: ModuleType, parameter: Parameter, variable: Variable, amounts: Array, values: Values) -> Array:
    """The parameter from its amounts. An entry that is not free stays as it is among those."""
    columns: dict[int | None, Array] = {}
    for number, expression in columns_of(parameter, variable).items():
        amount = _column(amounts, number)
        known = {Item(parameter, each): column for each, column in columns.items()} | {AMOUNT: amount}
        columns[number] = xp.where(
            _column(variable.free, number), _value(xp, expression, known, values), amount
        )
    return xp.stack(list(columns.values()), axis=-1) if parameter.axis else columns[None]


def amounts_of(parameter: Parameter, variable: Variable, values: Values) -> np.ndarray:
    """The inverse, for values that may have leading axes."""
    columns = []
    for number, expression in columns_of(parameter, variable).items():
        at_zero, at_one = (_value(np, expression, {AMOUNT: amount}, values) for amount in (0, 1))
        columns.append((_column(values[parameter.name], number) - at_zero) / (at_one - at_zero))
    return np.stack(columns, axis=-1) if parameter.axis else columns[0]


def _column(array: Array, number: int | None) -> Array:
    return array[..., number - 1] if number else array


def _value(xp: ModuleType, expression: Expression, known: dict, values: Values) -> Array:
    def leaf(each: Leaf) -> Array:
        if each in known:
            return known[each]
        if isinstance(each, Least):
            return values[each.parameter.name].min(axis=-1)
        assert isinstance(each, Item)
        return _column(values[each.parameter.name], each.column)

    return evaluate(xp, expression, leaf)
