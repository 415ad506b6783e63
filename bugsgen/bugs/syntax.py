"""BUGS code or data into a lark tree, with errors at their line and column."""

import re

from lark import Tree, UnexpectedCharacters, UnexpectedToken

from bugsgen.errors import BugsgenError
from bugsgen.language.syntax import Source, parser_of

_DEEPEST = 50  # brackets within brackets
_BRACKETS = re.compile(r"#.*|[][(){}]")
_TERMINALS = {
    **dict.fromkeys(["NUMBER", "SIGN", "VECTOR", "STRING"], "a value"),
    "NAME": "a name",
    "OPERATOR": "an operator",
    "ASSIGNMENT": "'<-'",
    "BOUNDS": "bounds",
    "$END": "the end of the file",
}


def parsed(source: Source, grammar: str, error_type: type[BugsgenError]) -> Tree:
    depth = 0
    for bracket in _BRACKETS.finditer(source.text):
        depth += (bracket[0] in "([{") - (bracket[0] in ")]}")
        if depth > _DEEPEST:
            raise error_type("these brackets are nested too deeply", source.at_offset(bracket.start()))
    try:
        return parser_of(grammar).parse(source.text)
    except UnexpectedCharacters as error:
        raise error_type(f"unexpected {error.char!r}", source.at(error.line, error.column)) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            cause = f"the file ends early; expected {_choices(grammar, error)}"
            raise error_type(cause, source.at_offset(len(source.text.rstrip()))) from None
        cause = f"expected {_choices(grammar, error)}, not '{error.token[:20]}'"
        if error.token == "list" and grammar == "bugs":
            cause += "; data and initial values go in files of their own"
        raise error_type(cause, source.place(error.token)) from None


def _choices(grammar: str, error: UnexpectedToken) -> str:
    names = (
        _TERMINALS.get(name) or f"'{parser_of(grammar).get_terminal(name).pattern.value}'"
        for name in error.accepts or error.expected
    )
    return " or ".join(sorted(set(names)))
