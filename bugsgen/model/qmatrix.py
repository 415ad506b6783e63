"""Which items load on which dimensions."""

from dataclasses import dataclass, field

from bugsgen.model.place import Place


@dataclass(frozen=True)
class QMatrix:
    """A Q-matrix has a 1 where an item loads on a dimension. An item that it lacks loads on none."""

    name: str
    dimensions: tuple[str, ...]
    items: tuple[str, ...] | None  # None: the rows follow the items in order
    rows: tuple[tuple[int, ...], ...]
    place: Place = field(compare=False)

    def rows_for(self, items: tuple[str, ...]) -> tuple[tuple[int, ...], ...]:
        if self.items is None:
            return self.rows
        by_item = dict(zip(self.items, self.rows, strict=True))
        return tuple(by_item.get(item, (0,) * len(self.dimensions)) for item in items)
