"""The four ways to write a Q-matrix, and the checks they share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bugsgen.errors import ModelError, unknown
from bugsgen.language.agreement import dependence
from bugsgen.language.items import item_list
from bugsgen.language.syntax import Node, Source, text
from bugsgen.language.writer import quote
from bugsgen.model.place import Place
from bugsgen.model.qmatrix import QMatrix
from bugsgen.tables import BLANKS, Table, fold, frame_table, matcher

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_DIMENSIONS = 50

type ReadTable = Callable[[Node], Table]  # from the node that names the file
type Where = Place | str
type Locate = Callable[[int, int], Where]  # a row (-1 is the header) and a column


def _entry(cell: str) -> int | None:
    """The 0 or 1 in a cell, however a spreadsheet spells it."""
    try:
        return {0.0: 0, 1.0: 1}.get(float(cell.replace(",", ".")))
    except ValueError:
        return None


def read_qmatrix(
    source: Source,
    statement: Node,
    read: ReadTable,
    items: Sequence[str] | None,
    key: str | None,
    specific: bool,
) -> QMatrix:
    """The Q-matrix of a statement; `items` are those of an `items` statement, and `key` the data key item.

    If its dimensions may be `specific` ones, an item may load on none.
    """
    name, *body = statement.children
    place = source.place(name)
    if statement.data == "qmatrix_file":
        return _from_file(source, text(name), place, read(body[0]), body, items, key, specific)
    for line in body:
        if line.data != body[0].data:
            raise source.error(line, "write either 'dimension: items' on every line, or a 0/1 table")
    if body[0].data == "q_dimension":
        return _from_lists(source, text(name), place, body, items)
    header, *rows = (line.children for line in body)
    for row in rows:
        if len(row) != len(header):
            raise source.error(row[0], f"this row has {len(row)} cells, the header {len(header)}")
    if not rows:
        raise source.error(header[0], "the table has a header and no rows")
    cells = [[text(cell) for cell in row] for row in (header, *rows)]
    return _from_table(
        text(name), place, cells, lambda r, c: source.place(body[r + 1].children[c]), items, specific
    )


def respelled(qmatrix: QMatrix, items: Sequence[str]) -> QMatrix:
    """A Q-matrix with its items spelled as these are, which another one may have named."""
    match = matcher(items)
    named = tuple(match(item) or item for item in qmatrix.items or ())
    return replace(qmatrix, items=named) if named and len(set(named)) == len(named) else qmatrix


def _from_lists(
    source: Source, name: str, place: Place, lines: list[Node], known: Sequence[str] | None
) -> QMatrix:
    members = [item_list(source, line.children[1:]) for line in lines]
    nodes = {item: node for listed in members for item, node in listed.items()}
    items = list(nodes)
    cells = [["item", *(text(line.children[0]) for line in lines)]]
    cells += [[item, *(str(int(item in listed)) for listed in members)] for item in items]

    def locate(row: int, column: int) -> Where:
        return source.place(lines[column - 1] if row < 0 else nodes[items[row]])

    return _from_table(name, place, cells, locate, known)


def _from_file(
    source: Source,
    name: str,
    place: Place,
    table: Table,
    body: list[Node],
    known: Sequence[str] | None,
    key: str | None,
    specific: bool,
) -> QMatrix:
    table = table.take([row for row in range(len(table)) if any(column[row] for column in table.columns)])
    order = _column_order(table, known, key)

    def locate(row: int, column: int) -> Where:
        return table.source if row < 0 else table.place(row, order[column])

    if len(body) == 1:
        return _from_table(name, place, _cells(table, order, key), locate, known, specific)
    by = table.require(text(body[1]), source.place(body[1]))
    if by == order[0] or by not in order:
        raise source.error(body[1], "this column holds the items; name the column of their dimensions")
    labels = table.columns[by]
    table.refuse(
        by, np.isin(labels, list(BLANKS)) & (not specific), "is no dimension, so this item loads on none"
    )
    dimensions = {fold(label): label for label in reversed(labels)}
    folded = list(dict.fromkeys(fold(label) for label in labels if label not in BLANKS))
    cells = [["item", *(dimensions[each] for each in folded)]]
    for row_name, label in zip(table.columns[order[0]], labels, strict=True):
        cells.append([row_name, *(str(int(fold(label) == each)) for each in folded)])
    return _from_table(name, place, cells, lambda row, _: locate(row, 0), known, specific)


def _column_order(table: Table, known: Sequence[str] | None, key: str | None) -> list[int]:
    """The columns to read, that of the items first if there is one. `key` is the data key item."""
    if (item := table.item_column(key)) is not None:
        labels = (item, table.find("item"))
        return [item, *(at for at, name in enumerate(table.header) if name and at not in labels)]
    # R and pandas write row numbers under no heading.
    counted = ([str(row + start) for row in range(len(table))] for start in (0, 1))
    first = list(table.columns[0])
    numbered = not table.header[0] and first in counted and set(first) != set(known or ())
    return list(range(int(numbered and len(table.header) > 1), len(table.header)))


def _cells(table: Table, order: list[int], key: str | None) -> list[list[str]]:
    header = ["item" if at == table.item_column(key) else table.header[at] for at in order]
    return [header, *map(list, zip(*(table.columns[at] for at in order), strict=True))]


def as_statement(name: str, frame: DataFrame) -> str:
    """A frame as a Q-matrix statement, so that a model's text stays all that a study or a result needs."""
    if not hasattr(frame, "reset_index"):
        raise ModelError(f"Q-matrix '{name}' must be a DataFrame whose columns name the dimensions")
    table = frame_table(frame, f"Q-matrix '{name}'")
    rows = (" ".join(map(quote, row)) for row in _cells(table, _column_order(table, None, None), None))
    return "\n  ".join([f"\nqmatrix {quote(name)} {{", *rows]) + "\n}\n"


def _from_table(
    name: str,
    place: Place,
    cells: list[list[str]],
    locate: Locate,
    known: Sequence[str] | None,
    specific: bool = False,
) -> QMatrix:
    header, *rows = cells
    if _is_transposed(header, rows, known):
        turned = [["item", *(row[0] for row in rows)], *map(list, list(zip(*cells, strict=True))[1:])]
        return _from_table(
            name, place, turned, lambda row, column: locate(column - 1, row + 1), known, specific
        )
    labels = [row[0] for row in rows]
    # A column of 0s and 1s with one slip in it is still a dimension, and the slip is reported.
    mostly_entries = 2 * sum(_entry(label) is not None for label in labels) > len(labels)
    named = fold(header[0]) in ("", "item") or not mostly_entries or len(set(labels)) == len(labels) > 2
    first = int(named)
    if not first < len(header) <= first + _MOST_DIMENSIONS:
        raise ModelError(
            f"a Q-matrix has from 1 to {_MOST_DIMENSIONS} dimensions, not {len(header) - first}", place
        )
    headed = fold(header[0]) == "item" or header == ["0", "1"]  # the second is pandas' default
    if not headed and all(_entry(label) is not None for label in header[first:]):
        raise ModelError("the first row must name the dimensions", locate(-1, 0))
    for column in range(first, len(header)):
        if not header[column] or header[column] in header[first:column]:
            raise ModelError(f"dimension '{header[column]}' needs a name of its own", locate(-1, column))
        for at, row in enumerate(rows):
            if _entry(row[column]) is None:
                raise ModelError(f"a Q-matrix holds 0 or 1, not '{row[column]}'", locate(at, column))
    if named:
        labels = _matched(labels, known, locate)
    entries = tuple(tuple(_entry(cell) or 0 for cell in row[first:]) for row in rows)
    for at, loadings in enumerate(entries):
        if not (any(loadings) or specific):
            item = f"item '{labels[at]}'" if named else f"item {at + 1}"
            raise ModelError(f"{item} loads on no dimension: its row is all zero", locate(at, 0))
    fault = _check_columns(np.array(entries), header[first:], lambda column: locate(-1, first + column))
    return QMatrix(name, tuple(header[first:]), tuple(labels) if named else None, entries, place, fault)


def _is_transposed(header: list[str], rows: list[list[str]], known: Sequence[str] | None) -> bool:
    """Whether the columns are the items. More dimensions than items could never be told apart."""
    if fold(header[0]) == "item" or all(_entry(row[0]) is not None for row in rows):
        return False
    if not known:
        return len(header) - 1 > len(rows)
    return set(map(fold, header[1:])) == set(map(fold, known)) != {fold(row[0]) for row in rows}


def _matched(labels: list[str], known: Sequence[str] | None, locate: Locate) -> list[str]:
    """Each row's item, as the model spells it."""
    match, items = matcher(known or labels), {}
    for row, label in enumerate(labels):
        if not label:
            raise ModelError("an item needs a name", locate(row, 0))
        if (item := match(label)) is None:
            raise ModelError(unknown("item", label, known or ()), locate(row, 0))
        if item in items:
            raise ModelError(f"item '{label}' has two rows", locate(row, 0))
        items[item] = row
    return list(items)


def _check_columns(
    entries: np.ndarray, dimensions: list[str], locate: Callable[[int], Where]
) -> tuple[str, Where] | None:
    """Refuse an empty column. Dependent ones are a fault only as dimensions, so that fault is returned."""
    for column, dimension in enumerate(dimensions):
        if not entries[:, column].any():
            raise ModelError(f"dimension '{dimension}' has no item: its column is all zero", locate(column))
    for column, dimension in enumerate(dimensions):
        if others := dependence(entries[:, : column + 1], dimensions):
            cause = f"dimension '{dimension}' cannot be told apart from {others}: the columns are dependent"
            return cause, locate(column)
    return None
