"""Finding each side's cells in wide and long tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bugsgen.data.persons import labels, person_ids, refuse_repeats
from bugsgen.data.values import read_values
from bugsgen.errors import DataError, listing, unknown
from bugsgen.model.family import ACCURACY, TIME, Role
from bugsgen.model.keys import IN_ORDER, DataKeys
from bugsgen.model.model import Side
from bugsgen.tables import Table, fold

_KEYS = {ACCURACY: "response", TIME: "time"}
_ITEM = "{item}"


@dataclass(frozen=True)
class Entries:
    """One side's cells, missing ones too, by row of their table and position of their item."""

    ids: Sequence[str]
    row: np.ndarray
    item: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class Wide:
    """A row for each person, a column for each item."""

    tables: Mapping[Role, Table]
    keys: DataKeys
    covariates: Sequence[str]

    def pattern(self, role: Role) -> str:
        key = _KEYS[role]
        pattern = getattr(self.keys, key) or (_ITEM if role == ACCURACY else f"{_ITEM}_time")
        if role == TIME and pattern == IN_ORDER:
            if self.tables[TIME] is self.tables[ACCURACY]:
                raise DataError("time = in_order needs a time_file", self.keys.places.get(key))
        elif pattern.count(_ITEM) != 1:
            cause = f'{key} must hold {_ITEM} once, as in "RT{_ITEM}"; for a long file, set the data key item'
            raise DataError(cause, self.keys.places.get(key))
        return pattern

    def free_columns(self, table: Table) -> list[int]:
        """The columns that are not ids, counts, covariates or row names."""
        taken = {table.find(name) for name in (self.keys.person, self.keys.count, *self.covariates) if name}
        return [at for at, name in enumerate(table.header) if name and at not in taken]

    def matches(self, role: Role) -> dict[int, str]:
        """The item that each column would hold, by a side's pattern."""
        table, pattern = self.tables[role], self.pattern(role)
        regex = re.compile("(.+)".join(map(re.escape, pattern.split(_ITEM))), re.IGNORECASE)
        return {
            at: found[1] for at in self.free_columns(table) if (found := regex.fullmatch(table.header[at]))
        }

    def items(self, sides: Sequence[Side]) -> tuple[str, ...]:
        role = ACCURACY if self.keys.time == IN_ORDER else sides[0].role
        other = TIME if role == ACCURACY else ACCURACY
        found = self.matches(role)
        # Where both patterns fit a column, as "{item}" and "{item}_time" do, the longer one has it.
        if self.tables[role] is self.tables[other] and len(self.pattern(other)) > len(self.pattern(role)):
            claimed = self.matches(other)
            found = {at: item for at, item in found.items() if at not in claimed}
        table = self.tables[role]
        if not found:
            cause = (
                f"{table.source} has no column like '{self.pattern(role)}'; it has {listing(table.header)}"
            )
            raise DataError(cause, self.keys.places.get(_KEYS[role]))
        names = [table.header[at] for at in found]
        if all(re.fullmatch(r"[-\d.,]+|NA", name) for name in names) and (
            len(set(names)) < len(names) or not all(name.isdigit() for name in names)
        ):
            raise DataError("the first row holds values, not names; set header = none", table.source)
        items = tuple(found.values())
        for side in sides:  # a column such as `age` is better reported as such than by its first value
            self.columns(side.role, items, "; if it is no item, list those that are under `items`")
        return items

    def columns(self, role: Role, items: tuple[str, ...], advice: str = "") -> list[int]:
        table, pattern, key = self.tables[role], self.pattern(role), _KEYS[role]
        if pattern != IN_ORDER:
            advice = f' (looked for as {key} = "{pattern}"{advice})'
            place = self.keys.places.get(key)
            return [table.require(pattern.replace(_ITEM, item), place, advice) for item in items]
        free = self.free_columns(table)
        responses = self.columns(ACCURACY, items)
        # Positions are those of the response file, whatever order the model lists its items in.
        for among in (sorted(responses), self.free_columns(self.tables[ACCURACY])):
            if len(among) == len(free):
                return [free[among.index(column)] for column in responses]
        cause = (
            f"{table.source} has {len(free)} time columns for {len(items)} items, so they cannot be paired"
        )
        raise DataError(cause, self.keys.places.get(key))

    def in_column_order(self, side: Side, items: tuple[str, ...]) -> bool:
        columns = self.columns(side.role, items)
        return columns == sorted(columns)

    def entries(self, side: Side, items: tuple[str, ...]) -> Entries:
        table = self.tables[side.role]
        ids = person_ids(table, self.keys)
        if self.keys.person:
            refuse_repeats(table, ids, self.keys.person, "person '{}' has two rows")
        columns = self.columns(side.role, items)
        values = np.empty((len(items), len(table)))
        for block, members in zip(side.blocks, side.members(items), strict=True):
            for at in members:
                values[at] = read_values(table, columns[at], block, self.keys)
        item, row = np.indices((len(items), len(table))).reshape(2, -1)
        return Entries(ids, row, item, values.ravel())


@dataclass(frozen=True)
class Long:
    """A row for each person and item."""

    tables: Mapping[Role, Table]
    keys: DataKeys

    def item_names(self, role: Role) -> Sequence[str]:
        return labels(self.tables[role], str(self.keys.item), self.keys, "item")

    def items(self, sides: Sequence[Side]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for side in sides for name in self.item_names(side.role)))

    def entries(self, side: Side, items: tuple[str, ...]) -> Entries:
        table, key = self.tables[side.role], _KEYS[side.role]
        if self.keys.person is None:
            raise DataError("a long file needs the data key person", self.keys.places.get("item"))
        ids, names = person_ids(table, self.keys), self.item_names(side.role)
        folded = {fold(item): at for at, item in enumerate(items)}
        exact = {item: at for at, item in enumerate(items)}
        position = {name: exact.get(name, folded.get(fold(name))) for name in dict.fromkeys(names)}
        for name, at in position.items():
            if at is None:
                where = table.place(names.index(name), table.require(str(self.keys.item), None))
                raise DataError(unknown("item", name, items), where)
        item = np.array([position[name] for name in names], int)
        pairs = [(person, items[at]) for person, at in zip(ids, item.tolist(), strict=True)]
        refuse_repeats(table, pairs, self.keys.person, "person '{}' has two rows for item '{}'")
        column = table.require(
            getattr(self.keys, key) or key, self.keys.places.get(key), f" (the data key {key} names it)"
        )
        values = np.empty(len(table))
        for block, members in zip(side.blocks, side.members(items), strict=True):
            rows = np.flatnonzero(np.isin(item, members))
            own = table if len(rows) == len(table) else table.take(rows.tolist())
            values[rows] = read_values(own, column, block, self.keys)
        return Entries(ids, np.arange(len(table)), item, values)
