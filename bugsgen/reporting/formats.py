"""A table as text for a terminal, a spreadsheet or LaTeX. Users' names stay text in each."""

import math
import re

import pandas as pd

from bugsgen.tables import inert

_DECIMALS = {
    "ess_bulk": 0,
    "ess_tail": 0,
    "z": 1,
    "median_seconds": 1,
    "item_rest": 2,
    "mean_score": 2,
} | dict.fromkeys(
    ["elpd_loo", "se", "elpd_diff", "se_diff", "p_loo", "integration_error", "mcse_aic_bic", "mcse_dic"], 1
)
_MOST_DECIMALS = 6  # beyond which a small number gets an exponent
_LATEX = (
    {ord(character): f"\\{character}" for character in "&%$#_{}"}
    | {
        ord(character): f"\\text{name}{{}}"
        for character, name in zip(
            "\\~^<>|", ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar"], strict=True
        )
    }
    | dict.fromkeys(map(ord, "\r\n"), " ")
)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(allow_duplicates=True) if any(table.index.names) else table


def _with_digits_of(value: float, sd: float) -> str:
    """Three decimals; more if two digits of the SD need them, and fewer if it then has over three."""
    if not math.isfinite(value) or not 0 < sd < math.inf:
        return "" if math.isnan(value) else f"{value:z.3f}"
    leading = math.floor(math.log10(sd))
    decimals = max(1 - leading, min(3, 2 - leading), 0)
    if decimals <= _MOST_DECIMALS or abs(value) >= 0.001:
        return f"{value:z.{min(decimals, 15)}f}"
    return f"{value:z.{max(math.floor(math.log10(abs(value) or sd)) + decimals, 0)}e}"


def _spelled_numbers(name: str, column: pd.Series, table: pd.DataFrame) -> list[str]:
    """An estimate takes the digits of its SD or Monte Carlo error. Another number keeps two of its own."""
    if (decimals := 2 if name.startswith("z_") else _DECIMALS.get(name)) is not None:
        return ["" if math.isnan(value) else f"{value:z.{decimals}f}" for value in column.tolist()]
    stem = re.sub(r"(^|_)(mean|q2\.5|q97\.5|pv\d+)$", "", name)
    spreads = [f"{stem}_sd", f"{stem}_mcse"] if stem else ["sd"]
    spread = next((table[each] for each in spreads if each in table.columns), None)
    if spread is None:
        spread = column.abs() if re.search("(^|_)(sd|mcse)$", name) else column.abs().clip(upper=0.1)
    return [_with_digits_of(*pair) for pair in zip(column.tolist(), spread.tolist(), strict=True)]


def spelled(table: pd.DataFrame) -> tuple[list[str], list[bool], list[list[str]]]:
    """The header, which columns hold numbers, and the rows as people read them."""
    columns, numeric = [], []
    for name, column in _flat(table).items():
        numeric.append(column.dtype.kind in "if")
        if column.dtype.kind == "f":
            columns.append(_spelled_numbers(str(name), column, table))
        elif column.dtype.kind == "b":
            columns.append(["yes" if value else "no" for value in column])
        else:
            columns.append(list(map(str, column)))
    return list(map(str, _flat(table).columns)), numeric, [list(row) for row in zip(*columns, strict=True)]


def as_plain(table: pd.DataFrame) -> str:
    header, numeric, rows = spelled(table)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        for row in (header, *rows)
    )
    return "".join(line.rstrip() + "\n" for line in lines)


def as_csv(table: pd.DataFrame) -> str:
    flat = _flat(table).rename(columns=lambda name: inert(str(name)))
    safe = flat.apply(lambda column: column if column.dtype.kind in "ifb" else column.astype(str).map(inert))
    return safe.to_csv(index=False, lineterminator="\n")


def as_latex(table: pd.DataFrame) -> str:
    """A booktabs table. Braces keep a name that starts with [ or * from joining the line break before it."""
    header, numeric, rows = spelled(table)

    def line(cells: list[str]) -> str:
        return " & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in cells) + r" \\"

    alignment = "".join("r" if right else "l" for right in numeric)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(header), r"\midrule", *map(line, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
