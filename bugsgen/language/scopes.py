"""Statements by what they declare, so that a block can replace those it repeats."""

import re

from bugsgen.language.items import item_list
from bugsgen.language.priors import prior_subject
from bugsgen.language.syntax import Node, Source, text

type Scope = dict[tuple[str, str], Node]  # by a kind and a name


def scope_of(source: Source, statements: list[Node]) -> Scope:
    scope: Scope = {}
    for statement in statements:
        for key, node in _declared(source, statement):
            if key in scope:
                raise source.error(node, f"'{key[1]}' is already given on line {scope[key].meta.line}")
            scope[key] = node
    return scope


def _declared(source: Source, statement: Node) -> list[tuple[tuple[str, str], Node]]:
    kind, children = str(statement.data).removesuffix("_file"), statement.children
    if kind == "settings":
        return [((str(children[0]), str(node.children[0])), node) for node in children[1:]]
    if kind in ("items", "group", "occasions", "dependence", "classes", "simulate", "study"):
        return [((kind, kind), statement)]
    if kind == "prior_set":
        return [((kind, "a set of priors"), statement)]
    if kind == "prior":
        return [((kind, text(prior_subject(statement)[1])), statement)]
    if statement.data == "fix_file":
        return [((kind, f"{name} from {text(children[-1])}"), statement) for name in children[:-1]]
    name = text(children[0])
    if kind in ("measurement", "fix") and len(children) == 3:
        name += f"[{', '.join(item_list(source, children[1].children))}]"
    return [((kind, name), statement)]


def block_scope(source: Source, statement: Node) -> Scope:
    name, *statements = statement.children
    if not re.fullmatch(r"\w[\w .+-]{0,99}", text(name)):
        raise source.error(
            name, "a model's name becomes a file name: use letters, digits, spaces and _ . + -"
        )
    for inner in statements:
        if inner.data in ("model", "simulate", "study"):
            raise source.error(inner, f"a model block cannot hold a {inner.data} block")
    return scope_of(source, statements)


def varied(scope: Scope) -> dict[str, list[Node]]:
    """The values of each `vary` line of the study block."""
    lines = scope["study", "study"].children if ("study", "study") in scope else []
    return {str(line.children[0]): line.children[1:] for line in lines if line.data == "vary"}
