"""Finding each side's cells in wide tables, which have a row for each person and a column for each item."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bugsgen.data.dataset import Cells
from bugsgen.data.joins import check_in_order
from bugsgen.data.persons import has_id_name, has_id_values, id_column, person_ids, refuse_repeats
from bugsgen.data.values import ColumnReader
from bugsgen.data.weights import survey_columns
from bugsgen.errors import DataError, listing
from bugsgen.model.family import ACCURACY, OMISSION, TIME, Role
from bugsgen.model.keys import IN_ORDER, DataKeys
from bugsgen.model.model import Model
from bugsgen.model.side import Side
from bugsgen.tables import BLANKS, Table, fold, matcher

KEYS = {ACCURACY: "response", TIME: "time", OMISSION: "response"}
_ITEM = "{item}"


@dataclass(frozen=True)
class Entries:
    """Entries are one side's observed cells, with the ids of their persons and the columns that held them."""

    ids: Sequence[str]
    cells: Cells
    columns: Sequence[int]


def column_name(keys: DataKeys, role: Role, item: str) -> str:
    """The name of an item's column in a wide table, by its side's pattern or its own entry."""
    naming = _naming(keys, role)
    if isinstance(naming, str):
        return naming.replace(_ITEM, item)
    if (entry := item if item in naming else matcher(naming)(item)) is None:
        raise DataError(f"{KEYS[role]} names no column for item '{item}'", keys.places.get(KEYS[role]))
    return naming[entry]


def columns_by_item(table: Table, covariate: str) -> list[int]:
    """The columns that are named as a covariate of cells is for each item."""
    return [at for at, name in enumerate(table.header) if fold(name).endswith(f"_{fold(covariate)}")]


def _naming(keys: DataKeys, role: Role) -> str | Mapping[str, str]:
    naming = getattr(keys, KEYS[role]) or (f"{_ITEM}_time" if role == TIME else _ITEM)
    if isinstance(naming, str) and naming.count(_ITEM) != 1 and (role, naming) != (TIME, IN_ORDER):
        cause = (
            f'{KEYS[role]} must hold {_ITEM} once, as in "RT{_ITEM}"; for a long file, set the data key item'
        )
        raise DataError(cause, keys.places.get(KEYS[role]))
    return naming


@dataclass(frozen=True)
class Wide:
    """These are the wide tables of a model's sides. With `partial`, an item may lack its column."""

    tables: Mapping[Role, Table]
    keys: DataKeys
    model: Model
    partial: bool

    @property
    def covariates(self) -> list[str]:
        """The names of the columns that are a row's own, and no item's."""
        occasions = [self.model.occasions] if self.model.occasions else []
        return [term.column for term in (*self.model.person_terms, *occasions, *self.model.all_cell_terms)]

    @property
    def apart(self) -> bool:
        return self.tables[TIME] is not self.tables[ACCURACY]

    @property
    def in_order(self) -> bool:
        """Whether times go with responses by position, as they must where they are an array."""
        return self.keys.time == IN_ORDER or (self.apart and self.tables[TIME].origin == "array")

    def id_column(self, role: Role) -> int | None:
        return id_column(self.tables[role], self.keys, self.covariates)

    def free_columns(self, role: Role) -> list[int]:
        """The columns that are not ids, counts, weights, covariates or row names."""
        table = self.tables[role]
        named = self.keys.count, *self.covariates, *survey_columns(table, self.keys)
        taken = {table.find(name) for name in named if name}
        taken.add(self.id_column(role))
        taken.update(at for term in self.model.all_cell_terms for at in columns_by_item(table, term.column))
        return [at for at, name in enumerate(table.header) if name and at not in taken]

    def matches(self, role: Role) -> dict[int, str]:
        """The item that each column would hold, by a side's pattern."""
        table, pattern = self.tables[role], str(_naming(self.keys, role))
        regex = re.compile("(.+)".join(map(re.escape, pattern.split(_ITEM))), re.IGNORECASE)
        return {
            at: found[1] for at in self.free_columns(role) if (found := regex.fullmatch(table.header[at]))
        }

    def items(self, sides: Sequence[Side]) -> tuple[str, ...]:
        """The items of a model that declares none."""
        for naming in (self.keys.response, self.keys.time):
            if isinstance(naming, Mapping):
                return tuple(naming)
        role = ACCURACY if self.in_order else sides[0].role
        other = TIME if role == ACCURACY else ACCURACY
        table, found, pattern = self.tables[role], self.matches(role), _naming(self.keys, role)
        # Where both patterns fit a column, as "{item}" and "{item}_time" do, the longer one has it.
        if not self.apart and len(_naming(self.keys, other)) > len(pattern):
            claimed = self.matches(other)
            found = {at: item for at, item in found.items() if at not in claimed}
        if not found:
            cause = f"{table.source} has no column like '{pattern}'; it has {listing(table.header)}"
            raise DataError(cause, self.keys.places.get(KEYS[role]))
        _check_inferred(table, list(found), role)
        items = tuple(found.values())
        for side in sides:  # a column such as `age` is better reported as such than by its first value
            self.columns(side.role, items, "; if it is no item, list those that are under `items`")
        return items

    def columns(self, role: Role, items: tuple[str, ...], advice: str = "") -> list[int | None]:
        """Each item's column."""
        table, key = self.tables[role], KEYS[role]
        if role == TIME and self.in_order:
            return self._columns_in_order(items)
        names = [column_name(self.keys, role, item) for item in items]
        if self.partial:
            # Times that were kept apart may be named like the responses, and must not be taken from those.
            is_alike = self.keys.time == (self.keys.response or _ITEM)
            are_responses = role == TIME and is_alike and self.model.side(ACCURACY) and not self.apart
            found = [None if are_responses else table.find(name) for name in names]
            # Without a header, one absent column would shift all that follow it.
            if table.form.has_header or set(found) == {None}:
                return found
        if isinstance(naming := _naming(self.keys, role), str):
            advice = f' (looked for as {key} = "{naming}"{advice})'
        columns = [table.require(name, self.keys.places.get(key), advice) for name in names]
        if shared := [column for column, count in Counter(columns).items() if count > 1]:
            owners = listing(item for item, column in zip(items, columns, strict=True) if column == shared[0])
            raise DataError(
                f"the items {owners} would share the column '{table.header[shared[0]]}'", table.source
            )
        return list(columns)

    def _columns_in_order(self, items: tuple[str, ...]) -> list[int | None]:
        table, place = self.tables[TIME], self.keys.places.get("time")
        if not self.apart:
            if self.partial:
                return [None] * len(items)
            raise DataError("time = in_order needs a time_file", place)
        free, responses = self.free_columns(TIME), self.columns(ACCURACY, items)
        # Positions are those of the response file, whatever order the model lists its items in.
        for among in (sorted(at for at in responses if at is not None), self.free_columns(ACCURACY)):
            if len(among) == len(free):
                if table.origin != "array" and table.form.has_header:
                    names = [self.tables[ACCURACY].header[at] for at in among]
                    check_in_order(names, [table.header[at] for at in free], place or table.source)
                return [None if column is None else free[among.index(column)] for column in responses]
        cause = (
            f"{table.source} has {len(free)} time columns for {len(items)} items, so they cannot be paired"
        )
        raise DataError(cause, place)

    def in_column_order(self, side: Side, items: tuple[str, ...]) -> bool:
        columns = [column for column in self.columns(side.role, items) if column is not None]
        return columns == sorted(columns)

    def _ids(self, role: Role) -> list[str]:
        table, column = self.tables[role], self.id_column(role)
        rows, ids = person_ids(table, column)
        if column is not None and len(ids) < len(table):
            refuse_repeats(table, column, rows)
        return ids

    def entries(
        self, side: Side, items: tuple[str, ...], values: ColumnReader, other: Entries | None
    ) -> Entries:
        """A side's cells. Those of the `other` side, if it was read from the same table, spare some work."""
        ids = other.ids if other else self._ids(side.role)
        columns = self.columns(side.role, items)
        present = [column for column in columns if column is not None]
        table = values.prepared(self.tables[side.role], present)
        blocks = {
            at: block
            for block, members in zip(side.blocks, side.members(items), strict=True)
            for at in members
        }
        observed = np.zeros((len(items), len(table)), bool)
        value, count = np.empty(observed.size), 0  # memory that stays unwritten costs nothing
        for at, column in enumerate(columns):
            if column is not None:
                cells = values.read(table, column, blocks[at])
                observed[at] = ~np.isnan(cells)
                cells = cells[observed[at]]
                value[count : count + len(cells)] = cells
                count += len(cells)
        if other and len(other.cells) == count and observed[other.cells.item, other.cells.person].all():
            return Entries(ids, replace(other.cells, value=value[:count]), present)
        # In the width that results hold, so that they need no copy.
        person = np.broadcast_to(np.arange(len(table), dtype=np.int32), observed.shape)[observed]
        item = np.repeat(np.arange(len(items), dtype=np.int32), observed.sum(axis=1))
        return Entries(ids, Cells(person, item, value[:count]), present)


def _check_inferred(table: Table, columns: list[int], role: Role) -> None:
    """Refuse columns that fit the items' pattern and are plainly no items."""
    if len(columns) == 1 and role == ACCURACY and table.origin == "text":
        cells = [cell for cell in table.text(columns[0]) if cell not in BLANKS]
        if len(set(map(len, cells))) == 1 and re.search(r"\d{4}|^[A-Z]{6}", cells[0]):
            setting = table.form.setting("widths", f"{len(cells[0])}x1")
            cause = f"'{cells[0]}' looks like a row of a fixed-width file"
            raise DataError(f"{cause}; state each column's width, as in {setting}", table.row_place(0))
    names = [table.header[at] for at in columns]
    if all(re.fullmatch(r"[-\d.,]+|NA", name) for name in names) and (
        len(set(names)) < len(names) or not all(name.isdigit() for name in names)
    ):
        raise DataError("the first row holds values, not names; set header = none", table.source)
    # Times and large counts seldom repeat either, but then that is so in most of the columns.
    unrepeated = [at for at in columns if has_id_values(table, at)] if role == ACCURACY else []
    for at in columns:
        if has_id_name(table, at) or (at in unrepeated and 2 * len(unrepeated) <= len(columns)):
            name = table.header[at]
            cause = f"the column '{name}' holds ids, and would become an item"
            remedy = f'set the data key person = "{name}", or list the items under `items`'
            raise DataError(f"{cause}; {remedy}", table.source)
