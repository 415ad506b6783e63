"""Text into a lark tree whose every node knows its place, with syntax errors in the user's terms."""

import math
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from bugsgen.errors import ModelError, unknown
from bugsgen.model.place import Place

type Node = Any  # a lark Tree or Token

_STATEMENTS = (
    *("qmatrix", "items", "accuracy", "time", "prior", "fix", "regress", "group", "dif"),
    *("engagement", "omission", "dependence", "classes"),
    *("occasions", "structure", "model", "data", "sample", "simulate", "study"),
)
_TERMINALS = {"WORD": "a name or number", "STRING": "a quoted name", "_SEP": "the end of the line"}
_DEEPEST = 16


@cache
def parser_of(grammar: str) -> Lark:
    text = files("bugsgen.grammars").joinpath(f"{grammar}.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", propagate_positions=True)


class Source:
    """A source is the text of a model file."""

    def __init__(self, text: str, file: str) -> None:
        self.text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self.file = file
        self._lines = self.text.split("\n")

    def at(self, line: int, column: int) -> Place:
        return Place(self.file, line, column, self._lines[line - 1])

    def at_offset(self, offset: int) -> Place:
        return self.at(self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset))

    def place(self, node: Node) -> Place:
        position: Any = node.meta if isinstance(node, Tree) else node
        return self.at(position.line, position.column)

    def error(self, node: Node, cause: str) -> ModelError:
        return ModelError(cause, self.place(node))

    def statements(self) -> list[Node]:
        try:
            tree = parser_of("irt").parse(self.text)
        except UnexpectedCharacters as error:
            raise ModelError(_stray(error.char), self.at(error.line, error.column)) from None
        except UnexpectedToken as error:
            raise self._unexpected(error) from None
        self._check_depth(tree)
        return tree.children

    def _unexpected(self, error: UnexpectedToken) -> ModelError:
        token, accepted = error.token, error.accepts or error.expected
        place = self.place(token)
        if token.type == "$END":
            place = self.at(token.end_line or 1, token.end_column or 1)
            if "RBRACE" in accepted:
                return ModelError("the file ends inside a block; a '}' is missing", place)
        elif "QMATRIX" in accepted and token.type == "WORD":
            return ModelError(unknown("statement", token, _STATEMENTS), place)
        found = {"$END": "the end of the file", "\n": "the end of the line"}.get(token or token.type)
        choices = " or ".join(sorted({_describe(terminal) for terminal in accepted}))
        return ModelError(f"expected {choices}, not {found or repr(str(token))}", place)

    def _check_depth(self, node: Node, depth: int = 0) -> None:
        if isinstance(node, Tree):
            if depth > _DEEPEST:
                raise self.error(node, "these lists are nested too deeply")
            for child in node.children:
                self._check_depth(child, depth + 1)

    def value(self, node: Node) -> Any:
        """A value as text, or as lists and dicts of text."""
        if isinstance(node, Token):
            return text(node)
        if node.data == "list":
            return [self.value(child) for child in node.children]
        if node.data == "applied":
            raise self.error(node, "expected a name, a number or a list here")
        mapping: dict[str, str] = {}
        for label, number in (pair.children for pair in node.children):
            if text(label) in mapping:
                raise self.error(label, f"'{text(label)}' is given twice")
            mapping[text(label)] = text(number)
        return mapping

    def checked[T](self, node: Node, name: str, convert: Callable[[Any], T]) -> T:
        """A value through a converter, whose ValueError words what is wrong with it."""
        try:
            return convert(self.value(node))
        except ValueError as error:
            raise self.error(node, f"{name} {error}") from None


def text(token: Node) -> str:
    """A name without its quotes."""
    return token[1:-1].replace('""', '"') if token.type == "STRING" else str(token)


def number(value: Any) -> float:
    """A finite number from a value, or a ValueError that words the cause."""
    try:
        if math.isfinite(result := float(value)):
            return result
    except TypeError, ValueError:
        pass
    raise ValueError(f"must be a number, not {value!r}")


def positive(value: Any) -> float:
    if (result := number(value)) <= 0:
        raise ValueError(f"must be greater than 0, not {value}")
    return result


def numbers(value: Any) -> tuple[float, ...]:
    """One number, or a list of them."""
    return tuple(map(number, value if value and isinstance(value, list) else [value]))


def _describe(terminal: str) -> str:
    if terminal == "$END":
        terminal = "_SEP"
    if terminal.lower() in _STATEMENTS:
        return "a statement"
    return _TERMINALS.get(terminal) or f"'{parser_of('irt').get_terminal(terminal).pattern.value}'"


def _stray(character: str) -> str:
    if character == '"':
        return "this quote is not closed on its line"
    return f'unexpected {character!r}; a name or path that is not a plain word goes in "double quotes"'
