"""Validated, labelled data that hold observed cells only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from bugsgen.data.survey import Survey
from bugsgen.errors import listing
from bugsgen.model.family import ACCURACY, ENGAGEMENT, OMISSION, TIME, Role
from bugsgen.model.keys import DataKeys


@dataclass(frozen=True)
class Cells:
    """These are one side's observed cells, sorted by item, person and occasion. Times are log seconds."""

    person: np.ndarray
    item: np.ndarray
    value: np.ndarray
    occasion: np.ndarray | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # covariates, as numbers or labels

    def __len__(self) -> int:
        return len(self.value)

    @cached_property
    def compact(self) -> tuple[np.ndarray, np.ndarray]:
        """The persons and items as results hold them. Every result of a run shares this one copy."""
        return self.person.astype(np.int32, copy=False), self.item.astype(np.int32, copy=False)

    def select(self, which: np.ndarray | slice) -> Cells:
        occasion = None if self.occasion is None else self.occasion[which]
        columns = {name: values[which] for name, values in self.columns.items()}
        return Cells(self.person[which], self.item[which], self.value[which], occasion, columns)

    def by_item(self, items: int) -> list[Cells]:
        """Each item's cells, as views."""
        ends = np.searchsorted(self.item, np.arange(items + 1)).tolist()
        return [self.select(slice(start, stop)) for start, stop in pairwise(ends)]


@dataclass(frozen=True)
class Reading:
    """This is what reading decided and noticed, for `check` and `fit` to say. No result keeps it."""

    inferred: bool = False  # whether the data named the items
    notes: tuple[str, ...] = ()  # on what was left out
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Data:
    """These are a model's persons, items, observed cells and covariates."""

    persons: tuple[str, ...]
    items: tuple[str, ...]
    cells: Mapping[str, Cells]  # by the name of the side
    keys: DataKeys  # how they were read
    # Covariates and group labels by column, as text.
    person_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    item_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    occasions: tuple[str, ...] = ()
    survey: Survey | None = None
    reading: Reading = field(default_factory=Reading, compare=False, kw_only=True)

    @property
    def sitting_count(self) -> int:
        """A sitting is a person on an occasion; without occasions, it is a person."""
        return len(self.persons) * max(len(self.occasions), 1)

    @property
    def observed(self) -> dict[str, Cells]:
        """The cells of every side but engagement, whose values nobody sees."""
        return {name: cells for name, cells in self.cells.items() if name != ENGAGEMENT.name}

    @property
    def weights(self) -> np.ndarray:
        return self.survey.weights if self.survey else np.ones(len(self.persons))

    @property
    def has_cells(self) -> np.ndarray:
        """Whether anything is observed of each person."""
        seen = np.zeros(len(self.persons), bool)
        for cells in self.cells.values():
            seen[cells.person] = True
        return seen

    def sittings(self, cells: Cells) -> np.ndarray:
        """Each cell's sitting. A person's are next to each other."""
        return cells.person if cells.occasion is None else cells.person * len(self.occasions) + cells.occasion

    def places(self, cells: Cells) -> np.ndarray:
        """Each cell's place in a table of items by sittings, row by row. They rise."""
        return cells.item * np.int64(self.sitting_count) + self.sittings(cells)

    def matches(self, cells: Cells, others: Cells) -> np.ndarray:
        """For each cell, where the one of the same sitting and item stands among the others, or -1."""
        wanted, offered = self.places(cells), np.append(self.places(others), -1)
        found = np.searchsorted(offered[:-1], wanted)
        return np.where(offered[found] == wanted, found, -1)

    def common(self, first: Role, second: Role) -> tuple[np.ndarray | slice, np.ndarray | slice]:
        """Where the cells that two sides share stand on each. Slices spare the copying."""
        found = self.matches(self.cells[first.name], self.cells[second.name])
        if np.array_equal(found, np.arange(len(self.cells[second.name]))):
            return slice(None), slice(None)
        return np.flatnonzero(found >= 0), found[found >= 0]

    def of_persons(self, persons: np.ndarray) -> Data:
        """The data of some persons alone, by their places in rising order, and without weights."""
        rank = np.full(len(self.persons), -1)
        rank[persons] = np.arange(len(persons))
        chosen = {
            name: each.select(np.flatnonzero((rank >= 0)[each.person])) for name, each in self.cells.items()
        }
        return replace(
            self,
            survey=None,
            persons=tuple(self.persons[at] for at in persons),
            cells={name: replace(each, person=rank[each.person]) for name, each in chosen.items()},
            person_columns={
                name: tuple(each[at] for at in persons) for name, each in self.person_columns.items()
            },
        )

    def columns_for(self, regressed: str, *, of_items: bool) -> Mapping[str, Sequence[str] | np.ndarray]:
        """The covariates of a side's cells, of items, or else of persons."""
        if regressed in self.cells:
            return self.cells[regressed].columns
        return self.item_columns if of_items else self.person_columns

    def counts(self, role: Role) -> np.ndarray:
        """How many cells each item has on one side."""
        return np.bincount(self.cells[role.name].item, minlength=len(self.items))

    def __str__(self) -> str:
        lines = [f"{len(self.persons):,} persons, {len(self.items):,} items"]
        if self.occasions:
            lines[0] += f", {len(self.occasions)} occasions ({listing(self.occasions)})"
        for name, cells in self.cells.items():
            if name not in (ACCURACY.name, TIME.name):
                continue
            missing = 1 - len(cells) / (self.sitting_count * len(self.items))
            line = f"{name}: {len(cells):,} cells observed, {missing:.1%} missing"
            if name == ACCURACY.name and len(cells):
                line += f"; mean score {cells.value.mean():.2f}"
            if name == TIME.name and len(cells):
                low, median, high = np.exp([cells.value.min(), np.median(cells.value), cells.value.max()])
                line += f"; median {median:.4g} s, from {low:.4g} to {high:.5g} s"
            lines.append(line)
        if len(reached := self.cells.get(OMISSION.name, ())):
            lines.append(
                f"omission: {self.cells[OMISSION.name].value.mean():.1%} of {len(reached):,} cells reached"
            )
        if absent := int((~self.has_cells).sum()):
            lines.append(f"{absent:,} persons have nothing observed; they get the population's distribution")
        if self.survey:
            lines.append(str(self.survey))
        return "\n  ".join(["Data", *lines, *self.reading.notes])
