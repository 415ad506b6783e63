"""`fix` statements into anchors: values typed in, or taken by item name from a result or a table."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bugsgen.errors import DataError, ModelError, listing, unknown
from bugsgen.language.items import item_list
from bugsgen.language.measurements import read_family
from bugsgen.language.qmatrices import ReadTable
from bugsgen.language.syntax import Node, Source, number, numbers, text
from bugsgen.model.block import Block
from bugsgen.model.dependence import MEANINGS, Dependence
from bugsgen.model.expressions import Parameter
from bugsgen.model.family import ACCURACY
from bugsgen.model.model import Model
from bugsgen.model.place import Place
from bugsgen.model.priors import bounds_of
from bugsgen.model.side import Side
from bugsgen.model.terms import Anchor
from bugsgen.tables import BLANKS, Table, inert, matcher


@dataclass(frozen=True)
class Entry:
    """An entry is one item's values of a parameter, with how its source says that they were estimated."""

    item: str | None
    values: tuple[float, ...]
    calibrated: Block | None = None
    dimensions: tuple[str, ...] = ()  # those of the values


@dataclass(frozen=True)
class AnchorReader:
    """This reads the `fix` statements of one model."""

    source: Source
    folder: Path
    read_table: ReadTable
    item_column: str | None  # the data key
    parse_saved: Callable[[str], Model]

    def read(self, statement: Node, side: Side, parameter: Parameter) -> list[Anchor]:
        last, from_file = statement.children[-1], statement.data == "fix_file"
        if from_file and text(last).endswith(".nc"):
            entries = self._from_result(last, side, parameter)
        elif from_file:
            entries = self._from_table(self.read_table(last), side, parameter)
        else:
            entries = self._typed(statement, parameter)
        lowest, highest = bounds_of(parameter.prior)
        for entry in entries:
            # A proportion may be 0 or 1; a positive parameter may not be 0.
            if not all(lowest <= x <= highest and (x > lowest or highest == 1) for x in entry.values):
                subscripted = f"{parameter.name}[{entry.item}]" if entry.item else parameter.name
                raise self.source.error(last, f"{subscripted} must lie between {lowest} and {highest}")
        place = self.source.place(statement)
        return [
            Anchor(parameter.name, each.item, each.values, place, from_file, each.calibrated, each.dimensions)
            for each in entries
            if each.values
        ]

    def _typed(self, statement: Node, parameter: Parameter) -> list[Entry]:
        _, *subscript, value = statement.children
        if subscript and parameter.shared:
            cause = f"all items share {parameter.name}, so it takes no subscript"
            raise self.source.error(subscript[0], cause)
        values = self.source.checked(value, parameter.name, numbers)
        if not subscript:
            return [Entry(None, values)]
        return [Entry(item, values) for item in item_list(self.source, subscript[0].children)]

    def _from_result(self, node: Node, side: Side, parameter: Parameter) -> list[Entry]:
        path = self.folder / text(node)
        try:
            with import_module("xarray").open_datatree(path, engine="h5netcdf") as result:
                return self._estimates(result, node, side, parameter)
        except OSError, ValueError, KeyError:
            raise self.source.error(node, f"cannot read '{path}' as a result") from None

    def _estimates(self, result: Any, node: Node, side: Side, parameter: Parameter) -> list[Entry]:
        posterior, role = result["posterior"], side.role
        if parameter.name not in posterior.data_vars:
            cause = unknown("variable in this result,", parameter.name, posterior.data_vars)
            raise self.source.error(node, cause)
        if not result.attrs["converged"]:
            cause = "that fit has not converged, so its estimates cannot anchor another; fit it again"
            raise self.source.error(node, cause)
        means = posterior[parameter.name].mean(("chain", "draw"))
        if parameter.axis == "dimension":
            if set(means[role.dim].values) != set(side.dimensions):
                raise self.source.error(node, f"that result's {role.dim} dimensions are not this model's")
            means = means.sel({role.dim: list(side.dimensions)})
        model = self.parse_saved(result.attrs["model"])
        items, theirs = model.items or (), next(each for each in model.sides if each.role == role)
        if parameter.shared:
            block = next(each for each in theirs.blocks if parameter.name in each.parameters)
            return [_entry(None, means.values, block, side, parameter)]
        # An item that nobody answered has only its prior there, unless it was fixed there too.
        answered = {items[at] for at in np.unique(result["constant_data"][f"{role.outcome}_item"]).tolist()}
        fixed = {anchor.item for anchor in model.anchors if anchor.parameter == parameter.name}
        blocks = theirs.blocks_by_item(items)
        return [
            _entry(item, row, blocks[item], side, parameter)
            for item, row in zip(items, means.values, strict=True)
            if item in answered or fixed & {item, None}
        ]

    def _from_table(self, table: Table, side: Side, parameter: Parameter) -> list[Entry]:
        """A column named for the parameter, or one for each dimension or category, such as a[space]."""
        labels = side.dimensions if parameter.axis == "dimension" else range(1, len(table.header) + 1)
        found = [table.find(f"{parameter.name}[{label}]") for label in labels]
        plain = not any(at is not None for at in found)
        columns = [table.require(parameter.name, None)] if plain else found
        cells = [None if at is None else _numbers(table, at) for at in columns]
        named = table.item_column(self.item_column) or 0
        entries: dict[str, Entry] = {}
        for row, (item, block) in enumerate(zip(table.columns[named], _families(table, side), strict=True)):
            if item in entries:
                raise DataError(f"item '{item}' has two rows", table.place(row, named))
            values = np.array([math.nan if column is None else column[row] for column in cells])
            entry = _entry(item, values, block, side, parameter)
            entries[item] = replace(entry, dimensions=()) if plain else entry
        return list(entries.values())


def _entry(item: str | None, row: np.ndarray, block: Block | None, side: Side, parameter: Parameter) -> Entry:
    """From a row that has NaN for the entries that the item does not use."""
    used = np.flatnonzero(~np.isnan(row)).tolist()
    dimensions = tuple(side.dimensions[at] for at in used) if parameter.axis == "dimension" else ()
    return Entry(item, tuple(np.ravel(row)[used].tolist()), block, dimensions)


def _numbers(table: Table, column: int) -> list[float]:
    values = []
    for row, cell in enumerate(table.with_decimal_points(column)):
        try:
            values.append(math.nan if cell in BLANKS else number(cell))
        except ValueError as error:
            raise DataError(f"an anchor {error}", table.place(row, column)) from None
    return values


def _families(table: Table, side: Side) -> list[Block | None]:
    """Each row's family, where the table states it as `summary` does."""
    column = table.find(f"{side.role.name}_family")
    if column is None:
        return [None] * len(table)
    calls = list(table.columns[column])
    blocks: dict[str, Block | None] = dict.fromkeys(BLANKS)
    for call in set(calls) - BLANKS:
        try:
            blocks[call] = read_family(call, side)
        except ModelError as error:
            raise DataError(error.cause, table.place(calls.index(call), column)) from None
    if side.role != ACCURACY or (column := table.find("dependence_on")) is None:
        return [blocks[call] for call in calls]
    kinds = [Dependence(on) if on in MEANINGS else None for on in table.columns[column]]
    return [
        (block := blocks[call]) and replace(block, dependence=kind)
        for call, kind in zip(calls, kinds, strict=True)
    ]


def with_item_names(anchors: Iterable[Anchor], items: Sequence[str]) -> list[Anchor]:
    """The anchors under these items' own names, less a file's rows for other items."""
    # `summary --csv` puts an apostrophe before a name that a spreadsheet would run.
    owners = {inert(item): item for item in items} | {item: item for item in items}
    match = matcher(owners)
    kept: list[Anchor] = []
    taken: dict[tuple[Place, str, str], str] = {}
    strays: dict[tuple[Place, str], list[str]] = {}
    for anchor in anchors:
        if not anchor.from_file or anchor.item is None:
            kept.append(anchor)
        elif spelling := match(anchor.item):
            item = owners[spelling]
            other = taken.setdefault((anchor.place, anchor.parameter, item), anchor.item)
            if other != anchor.item:
                raise ModelError(f"'{other}' and '{anchor.item}' are both item '{item}'", anchor.place)
            kept.append(replace(anchor, item=item))
        else:
            strays.setdefault((anchor.place, anchor.parameter), []).append(anchor.item)
    matched = {(anchor.place, anchor.parameter) for anchor in kept}
    for (place, parameter), names in strays.items():
        if (place, parameter) not in matched:
            cause = f"this file fixes no {parameter}: it names {listing(names, 4)}, and the items are"
            raise ModelError(f"{cause} {listing(items, 4)}", place)
    return kept
