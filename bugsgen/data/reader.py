"""Joins a model's tables into `Data`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bugsgen.data.behaviour import (
    check_behaviour_keys,
    sides_to_read,
    with_engagement,
    with_omissions,
    without_rapid,
)
from bugsgen.data.cell_columns import CellColumns
from bugsgen.data.covariates import item_columns, person_owners
from bugsgen.data.dataset import Cells, Data, Reading
from bugsgen.data.doubts import data_doubts
from bugsgen.data.joins import check_ids, check_row_by_row
from bugsgen.data.long import Long
from bugsgen.data.occasions import check_returns, joined, occasion_labels, occasion_levels
from bugsgen.data.persons import id_column, person_ids, person_rows
from bugsgen.data.values import ColumnReader
from bugsgen.data.weights import check_survey_keys, read_survey, survey_columns
from bugsgen.data.wide import Entries, Wide, column_name, columns_by_item
from bugsgen.errors import DataError, DataWarning, listing, warn
from bugsgen.language.agreement import check_items, named_items
from bugsgen.language.keys import override
from bugsgen.model.family import ACCURACY, ENGAGEMENT, OMISSION, ROLES, TIME, Role
from bugsgen.model.keys import FILE_KEYS, IN_ORDER, DataKeys
from bugsgen.model.model import Model
from bugsgen.model.side import Side
from bugsgen.tables import Table, frame_table, matcher, read_table

if TYPE_CHECKING:
    from pandas import DataFrame

type Tabular = DataFrame | np.ndarray | str | PathLike[str]


def read_data(
    source: Tabular | None,
    model: Model,
    *,
    time_file: Tabular | None = None,
    person_file: Tabular | None = None,
    item_file: Tabular | None = None,
    **keys: Any,
) -> Data:
    """Read and check the data for a model. What looks amiss in them gets a `DataWarning`.

    `source` and the three files are each a DataFrame, an array or a path; None takes the file that the model
    names. Other keyword arguments are the keys of the `data` block, and override the model's.
    """
    files = {"time_file": time_file, "person_file": person_file, "item_file": item_file}
    return read_sources(source, model, files | keys)


def read_sources(
    source: Tabular | None, model: Model, given: Mapping[str, Any], fitted: Data | None = None
) -> Data:
    """`given` holds the other arguments of `read_data`.

    For new persons, `fitted` is the data of the fit, and items or the times may be absent.
    """
    sources = {"file": source} | {key: given.get(key) for key in ("time_file", "person_file", "item_file")}
    keys = override(model.data, {key: value for key, value in given.items() if key not in sources})
    _check_keys(keys, [key for key in FILE_KEYS if given.get(key) is not None], sources)
    check_behaviour_keys(model, keys)
    # The tables are gone before the doubts are looked for, which keeps the peak of memory low.
    data = _Reader(model, keys, sources, fitted).read()
    doubts = (*data.reading.doubts, *data_doubts(model, data))
    for doubt in doubts:
        warn(doubt, DataWarning)
    return replace(data, reading=replace(data.reading, doubts=doubts))


def _check_keys(keys: DataKeys, called: Sequence[str], sources: Mapping[str, Tabular | None]) -> None:
    """Refuse keys that contradict each other, or that the call gave for a file where there is none."""
    if keys.count and (keys.person or keys.item):
        raise DataError("count cannot go with person or item", keys.places.get("count"))
    if keys.decimal.items() & keys.thousands.items():
        raise DataError("decimal and thousands must be different marks", keys.places.get("thousands"))
    check_survey_keys(keys)
    for key in called:
        if any(not isinstance(sources.get(file), str | PathLike | None) for file in getattr(keys, key)):
            raise DataError(f"{key} describes a file, and would have no effect on a DataFrame or an array")


class _Reader:
    """This is one reading of a model's tables. It keeps count of the columns used, and of what it notices."""

    def __init__(self, model: Model, keys: DataKeys, sources: Mapping[str, Any], fitted: Data | None) -> None:
        self.model, self.keys, self.sources, self.fitted = model, keys, sources, fitted
        self.partial, self.sides = fitted is not None, sides_to_read(model, keys)
        self.covariates = [term.column for term in model.person_terms]
        self.has_survey = bool(keys.survey) and not self.partial  # a new person's scores need no weight
        self.covariates += [name for name in (keys.weight, keys.cluster) if name and self.has_survey]
        self.notes: list[str] = []
        self.doubts: list[str] = []
        main, times = self._table("file"), self._table("time_file")
        if main is None and not model.side(ACCURACY):
            main = times
        if main is None:
            raise DataError(
                f"model '{model.name}' names no data; add data {{ file = \"...\" }}, or give --data"
            )
        self.main = self._named(main)
        self.times = self.main if times is None or times is main else times
        self.tables = dict.fromkeys(ROLES, self.main) | {TIME: self.times}
        self.shape = self._shape(self.tables)
        self.when: dict[Role, np.ndarray] = {}  # each row's occasion
        self.occasions: tuple[str, ...] = ()
        if term := model.occasions:
            self.when = {
                side.role: occasion_labels(term, self.tables[side.role], keys) for side in self.sides
            }
            self.occasions = occasion_levels(term, np.concatenate(list(self.when.values())).tolist())

    def _shape(self, tables: Mapping[Role, Table]) -> Long | Wide:
        if self.keys.item:
            return Long(tables, self.keys, self.partial)
        return Wide(tables, self.keys, self.model, self.partial)

    def _table(self, file: str) -> Table | None:
        source, keys = self.sources[file], self.keys
        place = keys.places.get(file) if source is None else None
        source = getattr(keys, file) if source is None else source
        if source is None:
            return None
        if isinstance(source, str | PathLike):
            table = read_table(Path(source), place, keys.encoding, keys.form(file))
        elif isinstance(source, np.ndarray) or hasattr(source, "reset_index"):
            kind = "array" if isinstance(source, np.ndarray) else "DataFrame"
            table = frame_table(source, file.removesuffix("file").replace("_", " ") + kind)
            table = replace(table, form=replace(keys.form(file), separator=None, has_header=True))
        else:
            raise DataError(
                f"data must be a pandas DataFrame, a NumPy array or a path, not {type(source).__name__}"
            )
        if table.skipped:
            self.notes.append(
                f"rows left out of {table.source}: {listing(repr(row[:30]) for row in table.skipped)}"
            )
        return table if file == "item_file" else person_rows(table, keys)

    def _named(self, table: Table) -> Table:
        """An array with a column for each item, under the names that the model looks for."""
        keys, role = self.keys, ACCURACY if self.keys.time == IN_ORDER else self.model.sides[0].role
        if table.origin != "array" or keys.person or keys.item or keys.count or self.covariates:
            return table
        items = self.model.items or table.header
        if len(items) != len(table.header):
            cause = f"it has {len(table.header)} columns for {len(items)} items"
            raise DataError(f"{cause}; times go in an array of their own, time_file", table.source)
        # Items that are the columns' own numbers keep them, in whatever order the model lists them.
        items = table.header if set(items) == set(table.header) else items
        return replace(table, header=[column_name(keys, role, item) for item in items])

    def read(self) -> Data:
        model, keys = self.model, self.keys
        items = self._items()
        entries: dict[Role, Entries] = {}
        for side in self.sides:
            other = entries.get(ACCURACY) if self.times is self.main else None
            entries[side.role] = self._entries(side, items, other)
        persons = self._persons(entries)
        by_person = self._table("person_file") if self.covariates else None
        by_item = self._table("item_file") if model.item_terms or model.all_cell_terms else None
        if by_person is not None and keys.person is None:
            for role, each in entries.items():
                check_row_by_row(self.tables[role], by_person, [each.columns, ()])
        own = [self.main] if self.times is self.main else [self.main, self.times]
        for table in own:
            self._note_unused(table, entries)
        owners = person_owners(own if by_person is None else [by_person, *own], persons, keys)
        item_tables = ([] if by_item is None else [by_item]) + (own if keys.item else [])
        data = Data(
            persons,
            items,
            {role.name: _among(each, persons, keys) for role, each in entries.items()},
            keys,
            {term.column: owners.covariate(term, keys) for term in model.person_terms},
            item_columns(model.item_terms, item_tables, items, keys),
            self.occasions,
            read_survey(owners, keys) if self.has_survey else None,
        )
        data = with_omissions(data)
        data = without_rapid(data, keys.rapid) if keys.rapid else data
        data = with_engagement(data) if model.side(ENGAGEMENT) else data
        columns = CellColumns(model, data, self.tables, by_item, self.fitted)
        cells = {side.role.name: columns.added(side, self._item_order(side, items)) for side in model.sides}
        notes = tuple(dict.fromkeys([*self.notes, *data.reading.notes, *columns.notes]))
        return replace(data, cells=cells, reading=Reading(model.items is None, notes, tuple(self.doubts)))

    def _item_order(self, side: Side, items: tuple[str, ...]) -> np.ndarray | None:
        """That of the `items` statement, or else of a wide table's columns. A Q-matrix's says nothing."""
        if self.model.lists_items:
            return np.arange(len(items))
        if isinstance(self.shape, Wide) and not self.partial:
            return np.argsort(np.array(self.shape.columns(TIME if side.role == TIME else ACCURACY, items)))
        return None

    def _items(self) -> tuple[str, ...]:
        model, shape = self.model, self.shape
        items = model.items or _respelled(shape.items(self.sides), named_items(model))
        check_items(model, items)
        for side in model.sides:
            if side.qmatrix and side.qmatrix.items is None:
                is_ordered = shape.in_column_order(side, items) if isinstance(shape, Wide) else model.items
                if not is_ordered:
                    cause = "this Q-matrix names no items, and the data leave the order of its rows in doubt"
                    raise DataError(f"{cause}; give it a column 'item'", side.qmatrix.place)
        return items

    def _entries(self, side: Side, items: tuple[str, ...], other: Entries | None) -> Entries:
        """A side's cells, with a note or a doubt on those that are absent or became missing."""
        values, table = ColumnReader(side.role, self.keys), self.tables[side.role]
        if self.occasions:
            entries = self._on_every_occasion(side, items, values)
        else:
            entries = self.shape.entries(side, items, values, other)
        if side.role == OMISSION:  # the responses' own reading says all that there is to say of these columns
            return entries
        # New persons may lack their times, but without any response the columns are likelier misnamed.
        if not len(entries.cells) and (not self.partial or side is self.model.sides[0]):
            raise DataError(f"every {side.role.name} cell is missing", table.source)
        if self.partial:
            counts = np.bincount(entries.cells.item, minlength=len(items))
            if len(entries.columns) < (1 if self.keys.item else len(items)):
                absent = listing(items[at] for at in np.flatnonzero(counts == 0))
                self.doubts.append(
                    f"{table.source} has no {values.kind}s for {absent}; the scores rest on the rest"
                )
        if values.zero_times:
            self.notes.append(f"{values.zero_times:,} times of zero count as missing")
        if values.declared:
            remedy = "" if side.role == TIME else ", or give them `scores`"
            self.doubts.append(
                f"{values.declared.total():,} {values.kind}s are missing because {table.source} says so of "
                f"the codes {listing(values.declared)}; list those under missing_{values.kind}{remedy}"
            )
        return entries

    def _on_every_occasion(self, side: Side, items: tuple[str, ...], values: ColumnReader) -> Entries:
        table, by_occasion = self.tables[side.role], {}
        for at, label in enumerate(self.occasions):
            if len(rows := np.flatnonzero(self.when[side.role] == label)):
                own = table.take(rows)
                shape = self._shape(
                    {role: own if each is table else each for role, each in self.tables.items()}
                )
                by_occasion[at] = shape.entries(side, items, values, None)
        if not self.partial:
            check_returns(by_occasion, table)
        return joined(by_occasion, person_ids(table, id_column(table, self.keys))[1])

    def _persons(self, entries: Mapping[Role, Entries]) -> tuple[str, ...]:
        """Everyone, once it is sure that the two sides' tables can be joined."""
        first, *others = (each for role, each in entries.items() if role != OMISSION)
        if self.times is self.main:
            if others and (shared := set(first.columns) & set(others[0].columns)):
                cause = f"the column '{self.main.header[min(shared)]}' cannot hold both responses and times"
                raise DataError(
                    f"{cause}; times that are named like responses need a time_file", self.main.source
                )
            return tuple(first.ids)
        if self.keys.person is None:
            if others or any(self.main.find(name) is not None for name in self.covariates):
                used = [entries[role].columns if role in entries else () for role in (ACCURACY, TIME)]
                check_row_by_row(self.main, self.times, used)
            return tuple(first.ids)
        for second in others:
            self.doubts += check_ids(self.main, first.ids, self.times, second.ids)
        return tuple(dict.fromkeys(name for each in entries.values() for name in each.ids))

    def _note_unused(self, table: Table, entries: Mapping[Role, Entries]) -> None:
        model = self.model
        terms = [*model.person_terms, *model.item_terms, *model.all_cell_terms, model.occasions]
        covariates = [term.column for term in terms if term] + survey_columns(table, self.keys)
        used = {table.find(name) for name in (self.keys.item, self.keys.count, *covariates) if name}
        used.add(id_column(table, self.keys))
        used.update(at for term in model.all_cell_terms for at in columns_by_item(table, term.column))
        for role, each in entries.items():
            if self.tables[role] is table:
                used.update(each.columns)
        if unused := [name for at, name in enumerate(table.header) if name and at not in used]:
            self.notes.append(f"columns left out of {table.source}: {listing(unused, 30)}")


def _respelled(items: tuple[str, ...], named: Iterator[str]) -> tuple[str, ...]:
    """Items from the data, spelled as the model spells those that it mentions."""
    match = matcher(items)
    spellings = {match(name): name for name in named}
    return tuple(spellings.get(item, item) for item in items)


def _among(entries: Entries, persons: tuple[str, ...], keys: DataKeys) -> Cells:
    """A side's cells, with their persons counted among all persons."""
    cells = entries.cells
    if keys.person is None or tuple(entries.ids) == persons[: len(entries.ids)]:
        return cells
    position = {name: at for at, name in enumerate(persons)}
    person = np.array([position[name] for name in entries.ids])[cells.person]
    return replace(cells, person=person).select(np.argsort(cells.item * len(persons) + person, kind="stable"))
