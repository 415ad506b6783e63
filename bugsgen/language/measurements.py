"""Statements such as `accuracy ~ ...` into a side and its blocks."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, get_args

from bugsgen.errors import ModelError, unknown
from bugsgen.families import FAMILIES
from bugsgen.language.items import item_list
from bugsgen.language.keys import one_of, whole
from bugsgen.language.syntax import Node, Source, number, positive
from bugsgen.model.block import MOST_CATEGORIES, Block
from bugsgen.model.family import FROM_THE_QMATRIX, TIME, Family, Role, Terms
from bugsgen.model.profiles import MOST_ATTRIBUTES
from bugsgen.model.qmatrix import QMatrix
from bugsgen.model.side import Side
from bugsgen.model.structure import Structure

_BY_TYPE: dict[type, Callable[[Any], Any]] = {
    bool: lambda value: one_of(["true", "false"])(value) == "true",
    int: whole(1, 10**6),
    float: number,
}


def options_of(family: Family) -> dict[str, Callable[[Any], Any]]:
    """The check on each option that a family takes."""
    options: dict[str, Callable[[Any], Any]] = {}
    for name, argument in family.arguments.items():
        if name == "categories":
            options |= {name: whole(2, MOST_CATEGORIES), "lowest": whole(-(10**6), 10**6)}
        elif name == "centre":
            options[name] = positive
        elif name not in FROM_THE_QMATRIX:
            kind = getattr(argument.annotation, "__value__", argument.annotation)  # through a type alias
            options[name] = _BY_TYPE.get(kind) or one_of(get_args(kind))
    return options | ({"limit": positive} if family.role == TIME else {})


def read_side(
    source: Source,
    role: Role,
    statements: list[Node],
    qmatrices: Mapping[str, QMatrix],
    structure: Structure | None,
) -> Side:
    blocks, labels = list[Block](), set()
    owners: dict[str, Node] = {}
    for statement in sorted(statements, key=lambda each: len(each.children)):  # the general line first
        _, *subscript, call = statement.children
        family, label, options = _read_call(source, role, call)
        if label is not None and label not in qmatrices:
            raise source.error(call.children[1], unknown("Q-matrix", label, qmatrices))
        labels.add(label)
        if len(labels) > 1:
            raise source.error(call, f"every {role.name} line must name the same Q-matrix, or none")
        items = item_list(source, subscript[0].children) if subscript else {}
        for item, node in items.items():
            if owners.setdefault(item, statement) is not statement:
                raise source.error(
                    node, f"item '{item}' already has a family, on line {owners[item].meta.line}"
                )
        side = Side(role, None if label is None else qmatrices[label], (), structure)
        if blocks and family.has_attributes != blocks[0].family.has_attributes:
            cause = f"{family.name} and {blocks[0].family.name} cannot mix, as only one has attributes"
            raise source.error(call, cause)
        block = Block(family, options, tuple(items) or None, len(side.measured), source.place(call))
        blocks.append(replace(block, terms=_terms(block, side.qmatrix)))
    return replace(side, blocks=tuple(blocks))


def _terms(block: Block, qmatrix: QMatrix | None) -> Terms:
    """Those of a Q-matrix of attributes. This refuses one that does not suit the family."""
    if not block.family.has_attributes:
        if qmatrix and qmatrix.fault:
            raise ModelError(*qmatrix.fault)
        return ()
    if qmatrix is None:
        raise ModelError(f"name the Q-matrix of attributes, as in {block.family.name}(Q)", block.place)
    if (count := len(qmatrix.dimensions)) > MOST_ATTRIBUTES:
        cause = f"{count} attributes make {2**count:,} profiles; the most is {MOST_ATTRIBUTES} attributes"
        raise ModelError(cause, block.place)
    return qmatrix.terms


def read_family(call: str, side: Side) -> Block:
    """A family and its options from text such as twopl(link=probit), on this side's dimensions."""
    source = Source(f"{side.role.name} ~ {call}", "")
    family, _, options = _read_call(source, side.role, source.statements()[0].children[-1])
    return replace(side.blocks[0], family=family, options=options, items=None, dependence=None)


def _read_call(source: Source, role: Role, call: Node) -> tuple[Family, str | None, dict[str, Any]]:
    name, *arguments = call.children
    families = {family.name: family for family in FAMILIES.values() if family.role == role}
    if name not in families:
        raise source.error(name, unknown(f"{role.name} family", name, families))
    family, label, options = families[name], None, {}
    checks = options_of(family)
    for position, argument in enumerate(arguments):
        *key, value = argument.children
        if not key:
            if position:
                raise source.error(argument, f"{name} takes one Q-matrix, then options such as name=value")
            label = str(source.value(value))
        elif key[0] not in checks:
            raise source.error(argument, unknown(f"option of {name},", key[0], checks))
        elif key[0] in options:
            raise source.error(argument, f"{key[0]} is given twice")
        else:
            options[str(key[0])] = source.checked(value, key[0], checks[key[0]])
    for key, needed in family.arguments.items():
        if needed.default is needed.empty and key not in (
            *options,
            "categories",
            "centre",
            *FROM_THE_QMATRIX,
        ):
            raise source.error(call, f"{name} needs its {key}, as in {name}({key}=...)")
    return family, label, options
