"""`regress`, `group by`, `occasions by` and `dif` statements into terms."""

from dataclasses import replace
from typing import Any

from lark import Token

from bugsgen.errors import unknown
from bugsgen.language.items import item_list
from bugsgen.language.keys import one_of
from bugsgen.language.syntax import Node, Source, number, positive, text
from bugsgen.model.terms import Dif, Regression, Term


def _label(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("takes a single name")
    return value


def _levels(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not 1 < len(value) == len(set(map(_label, value))):
        raise ValueError("takes a list of two or more different names, the reference first")
    return tuple(value)


_OPTIONS: dict[str, dict[str, Any]] = {
    "factor": {"ref": ("reference", _label), "levels": ("levels", _levels)},
    "numeric": {"centre": ("centre", number)},
    "varying": {"centre": ("centre", number), "range": ("extent", positive)},
}


def read_term(source: Source, kind: Node, arguments: list[Node]) -> Term:
    """A column and its options, as they stand in factor(...), numeric(...) or after `group by`."""
    if kind not in _OPTIONS:
        raise source.error(kind, unknown("kind of covariate", kind, _OPTIONS))
    first, *options = arguments
    if len(first.children) > 1:
        raise source.error(first, "the name of the column comes first")
    term = Term(source.checked(first.children[0], "this", _label), source.place(first), kind == "factor")
    for option in options:
        *key, value = option.children
        if not key or key[0] not in _OPTIONS[kind]:
            raise source.error(option, unknown("option", str(key[0]) if key else "", _OPTIONS[kind]))
        attribute, convert = _OPTIONS[kind][key[0]]
        term = replace(term, **{attribute: source.checked(value, key[0], convert)})
    if term.levels and term.reference not in (None, term.levels[0]):
        raise source.error(first, "ref must be the first of the levels")
    return term


def _pairs(value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, list) or any(not isinstance(pair, list) or len(pair) != 2 for pair in value):
        raise ValueError("takes pairs of an item and a group, as in [[i3, B], [i7, C]]")
    return tuple((_label(item), _label(level)) for item, level in value)


def read_dif(source: Source, statement: Node, groups: Term | None) -> Dif:
    _, subscript, column, *options = statement.children
    if groups is None or groups.column != text(column):
        cause = f"without 'group by {column}', a difference between groups would be taken for DIF"
        raise source.error(column, cause)
    dif = Dif(tuple(item_list(source, subscript.children)), source.place(statement))
    for option in options:
        if option.children[:-1] != ["except"]:
            raise source.error(option, "the only option of dif is except = [[item, group], ...]")
        dif = replace(dif, exceptions=source.checked(option.children[-1], "except", _pairs))
        for item in {item for item, _ in dif.exceptions} - set(dif.items):
            raise source.error(option, unknown("item of this statement,", item, dif.items))
    return dif


def read_occasions(source: Source, statement: Node) -> Term:
    term = read_term(source, "factor", statement.children)
    if term.reference and not term.levels:
        raise source.error(statement, "occasions have an order; state it, as in levels = [pre, post]")
    return term


def read_regression(
    source: Source, statement: Node, *, on_items: bool, on_cells: bool
) -> tuple[Regression, tuple[Term, ...]]:
    """The terms whose coefficients all persons share, and those whose coefficients vary."""
    terms: dict[str, Term] = {}
    varying: dict[str, Term] = {}
    residual = True
    for argument in statement.children[1:]:
        *key, value = argument.children
        if key:
            if key[0] != "residual" or not on_items:
                raise source.error(argument, "the only option of regress is residual = none, for items")
            residual = not source.checked(value, "residual", one_of(["none"]))
            continue
        listed = terms
        if not isinstance(value, Token) and value.data == "applied":
            if value.children[0] == "varying":
                if not on_cells:
                    raise source.error(
                        value, "only a covariate of cells can vary, as in regress time on varying(x)"
                    )
                listed = varying
            term = read_term(source, value.children[0], value.children[1:])
        else:
            term = Term(source.checked(value, "a covariate", _label), source.place(value))
        if listed.setdefault(term.column, term) is not term:
            raise source.error(value, f"'{term.column}' is listed twice")
    if not (terms or varying):
        raise source.error(statement, f"name a covariate to regress {text(statement.children[0])} on")
    return Regression(tuple(terms.values()), residual), tuple(varying.values())
