"""Which items load on which dimensions."""

from dataclasses import dataclass, field
from itertools import combinations

from bugsgen.model.place import Place


@dataclass(frozen=True)
class QMatrix:
    """A Q-matrix has a 1 where an item loads on a dimension. An item that it lacks loads on none."""

    name: str
    dimensions: tuple[str, ...]
    items: tuple[str, ...] | None  # None: the rows follow the items in order
    rows: tuple[tuple[int, ...], ...]
    place: Place = field(compare=False)
    # Why its columns cannot be dimensions, and where, if they are dependent. Attributes may be.
    fault: tuple[str, Place | str] | None = field(default=None, compare=False)

    @property
    def terms(self) -> tuple[tuple[int, ...], ...]:
        """Each set of columns that some row has together, by their numbers from 1. The smaller come first."""
        rows = {tuple(k for k, entry in enumerate(row, 1) if entry) for row in self.rows}
        found = {term for row in rows for size in range(len(row)) for term in combinations(row, size + 1)}
        return tuple(sorted(found, key=lambda term: (len(term), term)))

    def rows_for(self, items: tuple[str, ...]) -> tuple[tuple[int, ...], ...]:
        if self.items is None:
            return self.rows
        by_item = dict(zip(self.items, self.rows, strict=True))
        return tuple(by_item.get(item, (0,) * len(self.dimensions)) for item in items)
