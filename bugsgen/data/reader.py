"""Joins a model's tables into `Data`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bugsgen.data.covariates import item_columns, person_columns
from bugsgen.data.dataset import Cells, Data
from bugsgen.data.layouts import Entries, Long, Wide
from bugsgen.data.persons import person_rows
from bugsgen.errors import DataError, listing
from bugsgen.language.agreement import check_items
from bugsgen.language.keys import override
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.keys import DataKeys
from bugsgen.model.model import Model
from bugsgen.tables import Table, frame_table, read_table

if TYPE_CHECKING:
    from pandas import DataFrame

type Source = DataFrame | str | PathLike[str]


def read_data(
    source: Source | None,
    model: Model,
    *,
    time_file: Source | None = None,
    person_file: Source | None = None,
    item_file: Source | None = None,
    **keys: Any,
) -> Data:
    """Read and check the data for a model.

    `source` and the three files are each a DataFrame or a path; None takes the file that the model names.
    Other keyword arguments are the keys of the `data` block, and override the model's.
    """
    settings = override(model.data, keys)
    if settings.count and (settings.person or settings.item):
        raise DataError("count cannot go with person or item", settings.places.get("count"))
    main = _table(source, "file", settings)
    times = _table(time_file, "time_file", settings)
    if main is None and model.sides[0].role == TIME:
        main = times
    if main is None:
        raise DataError(f"model '{model.name}' names no data; add data {{ file = \"...\" }}, or give --data")
    tables = {ACCURACY: main, TIME: main if times is None else times}
    covariates = [term.column for term in model.person_terms]
    layout = Long(tables, settings) if settings.item else Wide(tables, settings, covariates)
    items = model.items or layout.items(model.sides)
    check_items(model, items)
    for side in model.sides:
        if side.qmatrix:
            ordered = layout.in_column_order(side, items) if isinstance(layout, Wide) else model.items
            if side.qmatrix.items is None and not ordered:
                cause = "this Q-matrix names no items, and the data leave the order of its rows in doubt"
                raise DataError(f"{cause}; give it a column 'item'", side.qmatrix.place)
    entries = {side.role.name: layout.entries(side, items) for side in model.sides}
    if times is not None and len(entries) == 2:
        _check_join(main, times, *entries.values(), by_id=settings.person is not None)
    persons = tuple(dict.fromkeys(name for side in entries.values() for name in side.ids))
    cells = {name: _observed(side, persons) for name, side in entries.items()}
    for side in model.sides:
        if not len(cells[side.role.name]):
            raise DataError(f"every {side.role.name} cell is missing", tables[side.role].source)
    own = [main] if times is None else [main, times]
    by_person = _table(person_file, "person_file", settings) if model.person_terms else None
    by_item = _table(item_file, "item_file", settings) if model.item_terms else None
    return Data(
        persons,
        items,
        cells,
        settings,
        person_columns(model, [by_person, *own], persons, settings),
        item_columns(model, [by_item, *(own if settings.item else [])], items, settings),
    )


def data_for(model: Model, data: Data | Source | None) -> Data:
    """The data that a call was given, read if need be, and checked to suit the model."""
    if not isinstance(data, Data):
        return read_data(data, model)
    if model.items and model.items != data.items:
        raise DataError(f"these data were read for other items than those of model '{model.name}'")
    for side in model.sides:
        if side.role.name not in data.cells:
            raise DataError(
                f"these data were read for a model without {side.role.name}; read them for this one"
            )
    for terms, columns in ((model.person_terms, data.person_columns), (model.item_terms, data.item_columns)):
        for term in terms:
            if term.column not in columns:
                raise DataError(f"these data were read without '{term.column}'; read them for this model")
    check_items(model, data.items)
    return replace(data, cells={side.role.name: data.cells[side.role.name] for side in model.sides})


def _table(source: Source | None, key: str, keys: DataKeys) -> Table | None:
    place = keys.places.get(key) if source is None else None
    source = getattr(keys, key) if source is None else source
    if source is None:
        return None
    if isinstance(source, str | PathLike):
        has_header = keys.header is None or key in ("person_file", "item_file")
        table = read_table(Path(source), place, keys.encoding, has_header=has_header)
    elif hasattr(source, "reset_index"):
        table = frame_table(source, f"{key.removesuffix('file').replace('_', ' ')}DataFrame")
    else:
        raise DataError(f"data must be a pandas DataFrame or a path, not {type(source).__name__}")
    return table if key == "item_file" else person_rows(table, keys)


def _check_join(main: Table, times: Table, first: Entries, second: Entries, *, by_id: bool) -> None:
    if not by_id and len(main) != len(times):
        raise DataError(
            f"{main.source} has {len(main)} rows and {times.source} has {len(times)}, so they cannot be "
            "joined row by row; name an id column with the data key person"
        )
    # A person may be absent from one file, but ids that were respelled (007 as 7) would split persons.
    only_first = set(first.ids) - set(second.ids)
    only_second = set(second.ids) - set(first.ids)
    respelled = {name.lstrip("0").casefold() for name in only_first}
    twins = sorted(name for name in only_second if name.lstrip("0").casefold() in respelled)
    if twins or len(only_second) == len(set(second.ids)):
        names = listing(twins or second.ids, 3)
        raise DataError(f"ids such as {names} are not in {main.source} in that spelling", times.source)


def _observed(entries: Entries, persons: tuple[str, ...]) -> Cells:
    position = {name: at for at, name in enumerate(persons)}
    person = np.array([position[name] for name in entries.ids], int)[entries.row]
    kept = np.flatnonzero(~np.isnan(entries.value))
    kept = kept[np.lexsort((person[kept], entries.item[kept]))]
    return Cells(person[kept], entries.item[kept], entries.value[kept])
