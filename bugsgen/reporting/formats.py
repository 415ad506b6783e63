"""A table as text for a terminal, a spreadsheet or LaTeX. Users' names stay text in each."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bugsgen.files import prepare_folder, write_text
from bugsgen.tables import inert

_DECIMALS = {"ess_bulk": 0, "ess_tail": 0, "z": 1} | dict.fromkeys(
    ["elpd_loo", "se", "elpd_diff", "se_diff", "p_loo", "integration_error", "mcse_aic_bic", "mcse_dic"], 1
)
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


def spelled(table: pd.DataFrame) -> tuple[list[str], list[bool], list[list[str]]]:
    """The header, which columns hold numbers, and the rows as people read them."""
    columns, numeric = [], []
    for name, column in _flat(table).items():
        numeric.append(column.dtype.kind in "if")
        if column.dtype.kind == "f":
            decimals = _DECIMALS.get(str(name), 1 if column.abs().max() >= 10_000 else 3)
            columns.append(["" if value != value else f"{value:z.{decimals}f}" for value in column.tolist()])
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


def export(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    prepare_folder(folder)
    for name, table in tables.items():
        write_text(folder / f"{name}.csv", as_csv(table))
        write_text(folder / f"{name}.tex", as_latex(table))
