"""How names and cells are spelled, and when two spellings are the same name."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

# What R, pandas, SPSS, SAS and Excel write for a missing value.
BLANKS = frozenset({"", ".", "NA", "N/A", "na", "n/a", "NaN", "nan", "<NA>", "#N/A", "#NULL!"})


def fold(name: str) -> str:
    """A name without its letter case, its extra spaces and its way of composing accents."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def matcher(names: Iterable[str]) -> Callable[[str], str | None]:
    """The rule for names: a spelling means the name it equals, or else the only one that folds alike."""
    exact = set(names)
    folded: dict[str, str | None] = {}
    for name in exact:
        folded[fold(name)] = None if fold(name) in folded else name
    return lambda spelling: spelling if spelling in exact else folded.get(fold(spelling))


def as_text(cell: object) -> str:
    """A value as a file would spell it, on one line. pandas turns 7 into 7.0 when its column has a gap."""
    if isinstance(cell, str):
        return " ".join(cell.strip().splitlines())
    if isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    return str(cell)


def to_number(cell: str) -> float:
    """The number in a cell, or infinity where there is no finite one."""
    try:
        value = float(cell)
    except ValueError:
        return math.inf
    return value if math.isfinite(value) and "_" not in cell else math.inf


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[-+][\d.]+", text)
    return "'" + text if is_formula else text
