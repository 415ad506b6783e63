"""The four ways to write a Q-matrix, and the checks they share."""

from collections.abc import Callable, Sequence

import numpy as np

from bugsgen.errors import ModelError, unknown
from bugsgen.language.agreement import dependence
from bugsgen.language.items import item_list
from bugsgen.language.syntax import Node, Source, text
from bugsgen.model.place import Place
from bugsgen.model.qmatrix import QMatrix
from bugsgen.tables import Table, fold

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


def read_qmatrix(source: Source, statement: Node, read: ReadTable, items: Sequence[str] | None) -> QMatrix:
    """The Q-matrix of a statement; `items` are those of an `items` statement, if there is one."""
    name, *body = statement.children
    place = source.place(name)
    if statement.data == "qmatrix_file":
        return _from_file(source, text(name), place, read, body, items)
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
    return _from_table(text(name), place, cells, lambda r, c: source.place(body[r + 1].children[c]), items)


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
    source: Source, name: str, place: Place, read: ReadTable, body: list[Node], known: Sequence[str] | None
) -> QMatrix:
    table = read(body[0])
    table = table.take([row for row in range(len(table)) if any(column[row] for column in table.columns)])
    if (item := table.find("item")) is not None and len(body) == 1:
        order = [item, *(at for at, name in enumerate(table.header) if name and at != item)]
    else:
        # R and pandas write row numbers under no heading.
        counted = ([str(row + start) for row in range(len(table))] for start in (0, 1))
        first = list(table.columns[0])
        numbered = not table.header[0] and first in counted and first != list(known or ())
        order = list(range(int(numbered and len(table.header) > 1), len(table.header)))

    def locate(row: int, column: int) -> Where:
        return table.source if row < 0 else table.place(row, order[column])

    if len(body) == 1:
        cells = [
            list(row) for row in zip(*([table.header[at], *table.columns[at]] for at in order), strict=True)
        ]
        return _from_table(name, place, cells, locate, known)
    by = table.require(text(body[1]), source.place(body[1]))
    if by <= order[0]:
        raise source.error(body[1], "the first column holds the items; name the column of their dimensions")
    labels = table.columns[by]
    dimensions = {fold(label): label for label in reversed(labels) if label}
    folded = list(dict.fromkeys(fold(label) for label in labels if label))
    cells = [["item", *(dimensions[key] for key in folded)]]
    for row_name, label in zip(table.columns[order[0]], labels, strict=True):
        cells.append([row_name, *(str(int(fold(label) == key)) for key in folded)])
    return _from_table(name, place, cells, locate, known)


def _from_table(
    name: str, place: Place, cells: list[list[str]], locate: Locate, known: Sequence[str] | None
) -> QMatrix:
    header, *rows = cells
    if _is_transposed(header, rows, known):
        turned = [["item", *(row[0] for row in rows)], *map(list, list(zip(*cells, strict=True))[1:])]
        return _from_table(name, place, turned, lambda row, column: locate(column - 1, row + 1), known)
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
        _check_items(labels, known, locate)
    entries = tuple(tuple(_entry(cell) or 0 for cell in row[first:]) for row in rows)
    for at, loadings in enumerate(entries):
        if not any(loadings):
            item = f"item '{labels[at]}'" if named else f"item {at + 1}"
            raise ModelError(f"{item} loads on no dimension: its row is all zero", locate(at, 0))
    _check_columns(np.array(entries), header[first:], lambda column: locate(-1, first + column))
    return QMatrix(name, tuple(header[first:]), tuple(labels) if named else None, entries, place)


def _is_transposed(header: list[str], rows: list[list[str]], known: Sequence[str] | None) -> bool:
    """Whether the columns are the items. More dimensions than items could never be told apart."""
    if fold(header[0]) == "item" or all(_entry(row[0]) is not None for row in rows):
        return False
    return set(header[1:]) == set(known) != {row[0] for row in rows} if known else len(header) - 1 > len(rows)


def _check_items(labels: list[str], known: Sequence[str] | None, locate: Locate) -> None:
    seen: set[str] = set()
    allowed = set(known or labels)
    for row, label in enumerate(labels):
        if not label or label in seen:
            raise ModelError(
                f"item '{label}' has two rows" if label else "an item needs a name", locate(row, 0)
            )
        if label not in allowed:
            raise ModelError(unknown("item", label, allowed), locate(row, 0))
        seen.add(label)


def _check_columns(entries: np.ndarray, dimensions: list[str], locate: Callable[[int], Where]) -> None:
    for column, dimension in enumerate(dimensions):
        if not entries[:, column].any():
            raise ModelError(f"dimension '{dimension}' has no item: its column is all zero", locate(column))
        if others := dependence(entries[:, : column + 1], dimensions):
            cause = f"dimension '{dimension}' cannot be told apart from {others}: the columns are dependent"
            raise ModelError(cause, locate(column))
