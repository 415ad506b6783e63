"""Tables in which a person has rows on several occasions. Each occasion's rows are read as a table alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from bugsgen.data.covariates import term_cells
from bugsgen.data.dataset import Cells
from bugsgen.data.joins import bare
from bugsgen.data.wide import Entries
from bugsgen.errors import DataError, listing
from bugsgen.model.keys import DataKeys
from bugsgen.model.terms import Term
from bugsgen.tables import Table, to_number

MOST_OCCASIONS = 30


def occasion_labels(term: Term, table: Table, keys: DataKeys) -> np.ndarray:
    """Each row's occasion."""
    if keys.person is None:
        raise DataError("occasions need the data key person, to tell whose each row is", term.place)
    column = table.require(term.column, term.place)
    return term_cells(term, table.spelled(column), column, keys)


def occasion_levels(term: Term, labels: Sequence[str]) -> tuple[str, ...]:
    """The occasions in order: as stated; or numbers by size, and names as they first appear."""
    levels = list(term.levels or dict.fromkeys(labels))
    if np.isfinite(values := [to_number(level) for level in levels]).all():
        if len(set(values)) < len(values):
            raise DataError(
                f"'{term.column}' has one number in two spellings: {listing(levels, 20)}", term.place
            )
        levels = levels if term.levels else sorted(levels, key=to_number)
    if not 1 < len(levels) <= MOST_OCCASIONS:
        cause = f"there may be from 2 to {MOST_OCCASIONS} occasions, and '{term.column}' has {len(levels)}"
        raise DataError(f"{cause}: {listing(levels, 4)}", term.place)
    return tuple(levels)


def joined(by_occasion: Mapping[int, Entries], ids: Sequence[str]) -> Entries:
    """One side's cells on all occasions, with their persons counted among these ids."""
    position, parts = {name: at for at, name in enumerate(ids)}, []
    for occasion, entries in by_occasion.items():
        cells, person = entries.cells, np.array([position[name] for name in entries.ids])
        parts.append((person[cells.person], cells.item, cells.value, np.full(len(cells), occasion)))
    person, item, value, when = map(np.concatenate, zip(*parts, strict=True))
    cells = Cells(person, item, value, when).select(np.lexsort((when, person, item)))
    return Entries(ids, cells, entries.columns)


def check_returns(by_occasion: Mapping[int, Entries], table: Table) -> None:
    """Refuse ids that were respelled between occasions, which would make one person two."""
    seen: dict[str, set[int]] = {}
    for occasion, entries in by_occasion.items():
        for name in entries.ids:
            seen.setdefault(name, set()).add(occasion)
    first: dict[str, str] = {}
    for name, occasions in seen.items():
        if (twin := first.setdefault(bare(name), name)) != name and not occasions & seen[twin]:
            cause = (
                f"'{name}' looks like another spelling of '{twin}'; a person needs one id on every occasion"
            )
            raise DataError(cause, table.source)
    if len(by_occasion) > 1 and all(len(occasions) == 1 for occasions in seen.values()):
        cause = "no person has rows on two occasions; give each one id throughout, or use group by"
        raise DataError(cause, table.source)
