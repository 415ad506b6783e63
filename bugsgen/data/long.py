"""Finding each side's cells in long tables, which have a row for each person and item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bugsgen.data.dataset import Cells
from bugsgen.data.persons import id_column, labels, person_ids, refuse_repeats
from bugsgen.data.values import ColumnReader
from bugsgen.data.wide import KEYS, Entries
from bugsgen.errors import DataError, unknown
from bugsgen.model.family import Role
from bugsgen.model.keys import DataKeys
from bugsgen.model.side import Side
from bugsgen.tables import Table, fold, matcher


@dataclass(frozen=True)
class _Index:
    """An index holds each row's person and item, and the rows sorted by item and then person."""

    ids: list[str]
    person: np.ndarray
    item: np.ndarray
    order: np.ndarray


class Long:
    """These are the long tables of a model's sides. With `partial`, a side may lack its column."""

    def __init__(self, tables: Mapping[Role, Table], keys: DataKeys, partial: bool) -> None:
        if keys.person is None:
            raise DataError("a long file needs the data key person", keys.places.get("item"))
        self.tables, self.keys, self.partial = tables, keys, partial
        self._last_index: _Index

    def _item_column(self, table: Table) -> int:
        return table.require(str(self.keys.item), self.keys.places.get("item"))

    def items(self, sides: Sequence[Side]) -> tuple[str, ...]:
        """The items of a model that declares none, each in its first spelling."""
        spellings: dict[str, str] = {}
        for table in {id(table): table for table in (self.tables[side.role] for side in sides)}.values():
            for name in labels(table, self._item_column(table), "item")[1]:
                spellings.setdefault(fold(name), name)
        return tuple(spellings.values())

    def _index(self, table: Table, items: tuple[str, ...]) -> _Index:
        column, person_column = self._item_column(table), id_column(table, self.keys) or 0
        person, ids = person_ids(table, person_column)
        rows, names = labels(table, column, "item")
        match, position = matcher(items), {item: at for at, item in enumerate(items)}
        for at, name in enumerate(names):
            if match(name) is None:
                raise DataError(unknown("item", name, items), table.place(int((rows == at).argmax()), column))
        item = np.array([position[str(match(name))] for name in names])[rows]
        pairs = item * len(ids) + person
        order = np.argsort(pairs)
        if (np.diff(pairs[order]) == 0).any():
            refuse_repeats(table, person_column, pairs, np.array(items, object)[item])
        index = _Index(ids, person, item, order)
        _refuse_split_persons(table, person_column, index)
        return index

    def entries(
        self, side: Side, items: tuple[str, ...], values: ColumnReader, other: Entries | None
    ) -> Entries:
        """A side's cells. If the `other` side was read from the same table, its index serves again."""
        table, key = self.tables[side.role], KEYS[side.role]
        name, place = getattr(self.keys, key) or key, self.keys.places.get(key)
        if not isinstance(name, str):
            raise DataError(f"in a long file, {key} names one column", place)
        index = self._last_index = self._last_index if other else self._index(table, items)
        found, columns = np.full(len(table), np.nan), []
        if not self.partial or table.find(name) is not None:
            columns = [table.require(name, place, f" (the data key {key} names it)")]
            table = values.prepared(table, columns)
            for block, members in zip(side.blocks, side.members(items), strict=True):
                rows = np.flatnonzero(np.isin(index.item, members))
                found[rows] = values.read(
                    table if len(rows) == len(table) else table.take(rows), columns[0], block
                )
        kept = index.order[~np.isnan(found[index.order])]
        return Entries(index.ids, Cells(index.person[kept], index.item[kept], found[kept]), columns)


def _refuse_split_persons(table: Table, column: int, index: _Index) -> None:
    """Ids may differ in case alone, but two that never answer the same item are likelier one person."""
    first: dict[str, int] = {}
    for at, name in enumerate(index.ids):
        twin = first.setdefault(fold(name), at)
        if twin != at and not np.isin(index.item[index.person == at], index.item[index.person == twin]).any():
            cause = f"looks like another spelling of '{index.ids[twin]}'; a person needs one id"
            table.refuse(column, index.person == at, cause)
