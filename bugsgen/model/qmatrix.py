"""Which items load on which dimensions."""

from dataclasses import dataclass, field

from bugsgen.model.place import Place


@dataclass(frozen=True)
class QMatrix:
    name: str
    dimensions: tuple[str, ...]
    items: tuple[str, ...] | None  # None: the rows follow the items in order
    rows: tuple[tuple[int, ...], ...]
    place: Place = field(compare=False)

    def rows_for(self, items: tuple[str, ...]) -> tuple[tuple[int, ...], ...]:
        if self.items is None:
            return self.rows
        by_item = dict(zip(self.items, self.rows, strict=True))
        return tuple(by_item[item] for item in items)
