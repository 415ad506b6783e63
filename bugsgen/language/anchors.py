"""`fix` statements into anchors: values typed in, or taken by item name from a result or a table."""

import math
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import numpy as np

from bugsgen.errors import DataError, unknown
from bugsgen.language.items import item_list
from bugsgen.language.qmatrices import ReadTable
from bugsgen.language.syntax import Node, Source, number, numbers, text
from bugsgen.model.expressions import Parameter
from bugsgen.model.model import Side
from bugsgen.model.structure import Anchor
from bugsgen.tables import BLANKS, Table

type Values = dict[str | None, tuple[float, ...]]  # by item


def read_anchors(
    source: Source, statement: Node, side: Side, parameter: Parameter, folder: Path, read: ReadTable
) -> list[Anchor]:
    last = statement.children[-1]
    place = source.place(statement)
    from_file = statement.data == "fix_file"
    if from_file and text(last).endswith(".nc"):
        values = _from_result(folder / text(last), source, last, side, parameter)
    elif from_file:
        values = _from_table(read(last), side, parameter)
    else:
        subscript = statement.children[1:-1]
        if subscript and parameter.shared:
            raise source.error(subscript[0], f"all items share {parameter.name}, so it takes no subscript")
        items: Mapping[str, Node] = item_list(source, subscript[0].children) if subscript else {}
        values = dict.fromkeys(items or [None], source.checked(last, parameter.name, numbers))
    lowest, highest = parameter.prior.bounds
    for item, fixed in values.items():
        # A proportion may be 0 or 1; a positive parameter may not be 0.
        if not all(lowest <= value <= highest and (value > lowest or highest == 1) for value in fixed):
            subscripted = f"{parameter.name}[{item}]" if item else parameter.name
            raise source.error(last, f"{subscripted} must lie between {lowest} and {highest}")
    return [Anchor(parameter.name, item, fixed, place, from_file) for item, fixed in values.items() if fixed]


def _from_result(path: Path, source: Source, node: Node, side: Side, parameter: Parameter) -> Values:
    try:
        with import_module("xarray").open_dataset(path, group="posterior", engine="h5netcdf") as posterior:
            if parameter.name not in posterior:
                raise source.error(
                    node, unknown("variable in this result,", parameter.name, posterior.data_vars)
                )
            means = posterior[parameter.name].mean(("chain", "draw"))
    except (OSError, ValueError):
        raise source.error(node, f"cannot read '{path}' as a result") from None
    if parameter.axis == "dimension":
        if set(means[side.role.dim].values) != set(side.dimensions):
            raise source.error(node, f"that result's {side.role.dim} dimensions are not this model's")
        means = means.sel({side.role.dim: list(side.dimensions)})
    items = [None] if parameter.shared else means["item"].values.tolist()
    rows = means.values.reshape(len(items), -1)
    return {item: tuple(row[~np.isnan(row)].tolist()) for item, row in zip(items, rows, strict=True)}


def _from_table(table: Table, side: Side, parameter: Parameter) -> Values:
    """A column named for the parameter, or one for each dimension or category, such as a[space]."""
    labels = side.dimensions if parameter.axis == "dimension" else range(1, len(table.header) + 1)
    found = [table.find(f"{parameter.name}[{label}]") for label in labels]
    columns = [at for at in found if at is not None] or [table.require(parameter.name, None)]
    cells = {at: table.with_decimal_points(at) for at in columns}
    named = table.find("item") or 0
    values: Values = {}
    for row, item in enumerate(table.columns[named]):
        if item in values:
            raise DataError(f"item '{item}' has two rows", table.place(row, named))
        fixed = []
        for at in columns:
            try:
                fixed.append(math.nan if cells[at][row] in BLANKS else number(cells[at][row]))
            except ValueError as error:
                raise DataError(f"an anchor {error}", table.place(row, at)) from None
        values[item] = tuple(value for value in fixed if not math.isnan(value))
    return values
