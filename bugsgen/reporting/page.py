"""`report`: one page that opens offline, and leads with whether each fit can be trusted."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bugsgen.analysis.checks import LEVEL
from bugsgen.analysis.comparison import difference, halves, open_all, ranking
from bugsgen.analysis.keying import reversed_items
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.summaries import TABLES, Tables
from bugsgen.data.doubts import data_doubts
from bugsgen.files import prepare_own, write_own
from bugsgen.likelihood.constraints import constraints
from bugsgen.likelihood.identification import doubts
from bugsgen.rendering import render
from bugsgen.reporting import figures
from bugsgen.reporting.formats import as_csv, as_latex, spelled
from bugsgen.results import Result


def report(
    *results: Result | Sequence[Result],
    output: str | PathLike[str] | None = None,
    tables: str | PathLike[str] | None = None,
) -> str:
    """The page as text, which `output` also gets. The folder `tables` gets every table as CSV and LaTeX."""
    if output is not None:
        prepare_own([Path(output)])
    with ExitStack() as stack:
        posteriors = open_all(stack, results)
        apart = next(
            filter(None, (difference(posteriors[0].design, each.design) for each in posteriors[1:])), ""
        )
        comparison = ranking(posteriors) if len(posteriors) > 1 and not apart else None
        fits = [_fit_context(posterior) for posterior in posteriors]
    page = render(
        "report.html.j2",
        fits=fits,
        comparison=None if comparison is None else halves(comparison),
        apart=apart,
        spelled=spelled,
        level=LEVEL,
    )
    texts = {} if output is None else {Path(output): page}
    if tables is not None:
        exported: dict[str, pd.DataFrame] = {} if comparison is None else {"comparison": comparison}
        for number, fit in enumerate(fits, 1):
            stem = fit["facts"]["name"] + ("" if fit["name"] == fit["facts"]["name"] else f"_{number}")
            exported |= {f"{stem}_{name}": table for name, table in fit["tables"].items()}
        for name, table in exported.items():
            texts |= {
                Path(tables, f"{name}.csv"): as_csv(table),
                Path(tables, f"{name}.tex"): as_latex(table),
            }
    write_own(texts)
    return page


def _fit_context(posterior: Posterior) -> dict[str, Any]:
    design, source = posterior.design, Tables(posterior)
    tables = {name: source[name] for name in TABLES}
    flags = tables["person_fit"].filter(like="flagged_")
    aberrant = tables["person_fit"][flags.any(axis=1)]
    return {
        "name": posterior.name,
        "facts": dict(posterior.result.attrs),
        "versions": json.loads(posterior.result.attrs["versions"]),
        "shape": (posterior.chains, posterior.length),
        "data": str(design.data),
        "model": str(design.model),
        "constraints": constraints(design),
        "doubts": data_doubts(design.model, design.data) + doubts(design) + reversed_items(posterior.result),
        "tables": tables,
        "flagged_shares": {name.removeprefix("flagged_"): share for name, share in flags.mean().items()},
        "aberrant": aberrant.sort_values(list(aberrant.filter(regex="^p_"))[::-1]),
        "scatter": figures.ability_against_speed(posterior, tables["persons"]),
        "curves": figures.curves_and_information(posterior),
        "traces": figures.traces(posterior, tables["parameters"]),
    }
