"""Data and initial values: S-Plus lists, rectangular tables and R dumps. They are parsed, never evaluated."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from lark import Token

from bugsgen.bugs.syntax import parsed
from bugsgen.errors import DataError
from bugsgen.files import read_text
from bugsgen.language.syntax import Node, Source

type Arrays = dict[str, np.ndarray]  # of floats, where NaN is missing
type Given = str | PathLike[str] | Mapping[str, Any]

_WORDS = {"NA": "nan", "NA_real_": "nan", "NA_integer_": "nan", "TRUE": "1", "FALSE": "0"}
_COLUMN = re.compile(r"([A-Za-z][\w.]*)\s*\[\s*((?:,\s*[1-9][0-9]{0,5}\s*)*)\]\s*", re.ASCII)
_MOST_NUMBERS = 10**8


def listed(given: Given | Sequence[Given] | None) -> list[Given]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def read_values(*sources: Given) -> Arrays:
    """The arrays of some files or dicts together."""
    found: Arrays = {}
    for source in sources:
        entries = _of_mapping(source) if isinstance(source, Mapping) else _of_file(source)
        for name, values, place in entries:
            if name in found:
                raise DataError(f"'{name}' is given twice", place)
            found[name] = values
    return found


def _of_mapping(arrays: Mapping[str, Any]) -> Iterator[tuple[str, np.ndarray, None]]:
    for name, values in arrays.items():
        try:
            yield name, np.ma.filled(np.ma.asarray(values, float), np.nan), None
        except TypeError, ValueError:
            raise DataError(f"'{name}' is not an array of numbers") from None


def _of_file(path: Any) -> Iterator[tuple[str, np.ndarray, Any]]:
    if not isinstance(path, str | PathLike):
        raise DataError(f"data and initial values are paths or dicts of arrays, not {type(path).__name__}")
    source = Source(re.sub("#.*", "", read_text(Path(path))), str(path))
    if _COLUMN.match(source.text.lstrip()):
        yield from _table(source)
        return
    for statement in parsed(source, "values", DataError).children:
        yield from _entries(source, statement)


def _entries(source: Source, statement: Node) -> Iterator[tuple[str, np.ndarray, Any]]:
    is_list = statement.data == "call"
    if is_list and statement.children[0] != "list":
        raise DataError("expected list(...), a table, or lines such as x <- c(1, 2)", source.place(statement))
    for entry in statement.children[1:] if is_list else [statement]:
        if is_list and getattr(entry, "data", None) != "named":
            raise DataError("this entry of the list has no name", source.place(entry))
        name, value = entry.children
        if not (bare := name.strip("\"'`")).startswith(".RNG."):  # the seed sets the generator
            yield bare, _array(source, value, is_list), source.place(name)


def _array(source: Source, node: Node, is_in_list: bool = False) -> np.ndarray:
    if isinstance(node, Token):
        if node.type == "VECTOR":
            first = node.index("(") + 1
            return _numbers(source, node[first:-1], (node.start_pos or 0) + first, ",")
        return _numbers(source, node, node.start_pos or 0, ",").reshape(())
    head, *arguments = node.children
    if node.data == "sequence":
        start, end = (float(_array(source, each)) for each in node.children)
        if not abs(end - start) < _MOST_NUMBERS:
            raise DataError("this sequence is too long", source.place(node))
        return start + math.copysign(1, end - start) * np.arange(int(abs(end - start)) + 1)
    named = [each.children if getattr(each, "data", None) == "named" else ["", each] for each in arguments]
    if head in ("c", "as.integer", "as.numeric") and named:
        return np.concatenate([_array(source, value).ravel() for _, value in named])
    if head != "structure" or not named or named[0][0] not in ("", ".Data"):
        cause = f"{head}() is not read here; give numbers, c(...) or structure(.Data = c(...), .Dim = c(...))"
        raise DataError(cause, source.place(node))
    values = _array(source, named[0][1])
    if not (dims := [value for label, value in named if "".join(label.split()) in (".Dim", "dim")]):
        return values
    shape = _array(source, dims[0]).ravel()
    if shape.prod() != values.size or (shape < 1).any() or (shape % 1).any():
        sizes = " x ".join(f"{size:g}" for size in shape)
        raise DataError(f"these {values.size:,} numbers do not fill {sizes}", source.place(node))
    # OpenBUGS fills by rows, and needs `.Data`. R never writes that label in a list, and fills by columns.
    return values.reshape(list(map(int, shape)), order="C" if is_in_list and named[0][0] else "F")


def _numbers(source: Source, text: str, offset: int, separator: str | None) -> np.ndarray:
    """Those of some text that begins at `offset` in its file."""
    numbers = []
    for word in text.split(separator):
        bare = word.strip()
        try:
            numbers.append(float(_WORDS.get(bare) or bare.removesuffix("L").replace("_", " ")))
        except ValueError:
            words = re.finditer(r"(?:^|,)\s*([^,]*)" if separator else r"(\S+)", text)
            at = offset + list(words)[len(numbers)].start(1)
            cause = f"'{bare[:20]}' is not a number" if bare else "a number is missing here"
            raise DataError(cause, source.at_offset(at)) from None
    return np.array(numbers)


def _table(source: Source) -> Iterator[tuple[str, np.ndarray, Any]]:
    """Columns headed as x[] or Y[, 1], and then END."""
    text, offset = source.text, len(source.text) - len(source.text.lstrip())
    heading, columns = source.at_offset(offset), []
    while match := _COLUMN.match(text, offset):
        columns.append((match[1], tuple(int(index) - 1 for index in match[2].split(",")[1:])))
        offset = match.end()
    if not (end := re.search(r"\bEND\s*\Z", text)):
        raise DataError("a table must end with END", source.at_offset(len(text.rstrip())))
    numbers = _numbers(source, body := text[offset : end.start()], offset, None)
    # Were rows short here and long there, their numbers would slip into other columns.
    widths = [len(line.split()) for line in body.split("\n")]
    if len(numbers) % len(columns) or (len(columns) in widths and set(widths) - {0, len(columns)}):
        wrong = next(row for row, width in enumerate(widths) if width not in (0, len(columns)))
        cause = f"this row has {widths[wrong]} numbers, for {len(columns)} columns"
        raise DataError(cause, source.at(source.at_offset(offset).line + wrong, 1))
    table = numbers.reshape(-1, len(columns))
    for name in dict.fromkeys(name for name, _ in columns):
        own = [
            (index, column) for (label, index), column in zip(columns, table.T, strict=True) if label == name
        ]
        indices = [index for index, _ in own]
        if len(set(indices)) < len(indices) or len(set(map(len, indices))) > 1:
            raise DataError(f"the columns of '{name}' repeat, or differ in their subscripts", heading)
        values = np.full((len(table), *(max(axis) + 1 for axis in zip(*indices, strict=True))), np.nan)
        for index, column in own:
            np.moveaxis(values, 0, -1)[index] = column
        yield name, values, heading
