"""`report`: one page that opens offline, and leads with whether each fit can be trusted."""

import json
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bugsgen.analysis.checks import LEVEL
from bugsgen.analysis.comparison import Results, difference, open_all, ranking
from bugsgen.analysis.criteria import criteria
from bugsgen.analysis.keying import reversed_items
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.summaries import TABLES, Tables
from bugsgen.data.doubts import data_doubts
from bugsgen.files import prepare_own, write_own
from bugsgen.likelihood.constraints import constraints
from bugsgen.likelihood.identification import doubts
from bugsgen.model.family import ENGAGEMENT
from bugsgen.rendering import render
from bugsgen.reporting import figures
from bugsgen.reporting.findings import findings
from bugsgen.reporting.formats import as_csv, as_latex, spelled
from bugsgen.reporting.item_plots import item_plots

_MOST_PLOTTED, _MOST_RANKED = 6, 15
_CRITERIA_CELLS = 1e7  # they stand at the back, and come with their Monte Carlo error
_OBSERVED = {
    "n": "how many took the item",
    "mean_score": "the share right; or the mean score, where there are more than two",
    "item_rest": "the correlation of the score with the person's other scores",
    "median_seconds": "the median time",
}
_DERIVED = {
    "d": "easiness: the higher, the more often a person of ability 0 is right",
    "xi": "time intensity: the log seconds of a person of speed 0",
    "omega": "time precision: 1 over the SD of the log times, for persons of one speed",
    "threshold": "the easiness of each step between scores",
    "b": "difficulty: the ability at which the item's curve is halfway",
}


def report(
    *results: Results,
    output: str | PathLike[str] | None = None,
    tables: str | PathLike[str] | None = None,
    level: float | None = None,
) -> str:
    """The page as text, which `output` also gets. The folder `tables` gets its tables as CSV and LaTeX.

    `level` is the rate of false alarms at which checks flag, 0.05 unless it is given.
    """
    level = LEVEL if level is None else level
    if output is not None:
        prepare_own([Path(output)])
    with ExitStack() as stack:
        posteriors = open_all(stack, results)
        apart = next(
            filter(None, (difference(posteriors[0].design, each.design) for each in posteriors[1:])), ""
        )
        comparison = ranking(posteriors) if len(posteriors) > 1 and not apart else None
        fits = [_fit_context(posterior, level) for posterior in posteriors]
    page = render(
        "report.html.j2",
        fits=fits,
        comparison=comparison,
        apart=apart,
        spelled=spelled,
        level=level,
    )
    texts = {} if output is None else {Path(output): page}
    if tables is not None:
        exported: dict[str, pd.DataFrame] = {} if comparison is None else {"comparison": comparison}
        for number, fit in enumerate(fits, 1):
            stem = fit["facts"]["name"] + ("" if fit["name"] == fit["facts"]["name"] else f"_{number}")
            exported |= {
                f"{stem}_{name}": table for name, table in fit["tables"].items() if len(table.columns)
            }
        for name, table in exported.items():
            texts |= {
                Path(tables, f"{name}.csv"): as_csv(table),
                Path(tables, f"{name}.tex"): as_latex(table),
            }
    write_own(texts)
    return page


def _fit_context(posterior: Posterior, level: float) -> dict[str, Any]:
    design, source = posterior.design, Tables(posterior, level)
    tables = {name: source[name] for name in TABLES if name not in ("cells", "criteria")}
    tables["criteria"] = criteria(posterior, _CRITERIA_CELLS)
    flagged, persons = tables["item_fit"].query("flagged"), tables["persons"]
    meanings = {name: each.meaning for side in design.model.sides for name, each in side.parameters.items()}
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
        "findings": findings(design.model, tables, level),
        "item_table": _item_table(tables["items"], flagged),
        "meanings": _OBSERVED
        | {"flags": "the checks that the item fails, which are explained below"}
        | meanings
        | _DERIVED,
        "flagged_items": flagged.index.nunique(),
        "item_plots": item_plots(posterior, list(flagged.index.unique()[:_MOST_PLOTTED])),
        "flagged_shares": tables["person_fit"]
        .filter(like="flagged_")
        .mean()
        .rename(lambda name: name.removeprefix("flagged_")),
        "unusual": _most_unusual(tables["person_fit"]),
        "scatter": figures.ability_against_speed(posterior, persons),
        "curves": figures.curves_and_information(posterior),
        "profiles": figures.profiles(posterior, persons),
        "groups": figures.groups(posterior),
        "dif": figures.dif(posterior),
        "growth": figures.growth(posterior, persons),
        "structure": figures.structure(posterior),
        "dependence": figures.dependence(posterior),
        "engagement": figures.engagement(source["cells"]) if design.model.side(ENGAGEMENT) else [],
        "traces": figures.traces(posterior, tables["parameters"]),
    }


def _item_table(items: pd.DataFrame, flagged: pd.DataFrame) -> pd.DataFrame:
    """What the data show comes first, then the flags, and then the estimates."""
    names = flagged["check"].where(
        flagged["side"].isin(["accuracy", "both"]), flagged["side"] + " " + flagged["check"]
    )
    flags = names.sort_values().groupby("item").agg(", ".join).reindex(items.index, fill_value="")
    observed = [name for name in _OBSERVED if name in items]
    rest = [name for name in items if name not in observed and not name.endswith(("_family", "_on"))]
    rest.sort(key=lambda name: items[name].dtype.kind != "f")  # long names of dimensions would hide the rest
    return pd.concat([items[observed], flags.rename("flags"), items[rest]], axis=1)


def _most_unusual(person_fit: pd.DataFrame) -> pd.DataFrame:
    """The highest on each statistic in turn, so that none crowds out the others."""
    z = person_fit.filter(regex="^z_")
    order = z.rank(ascending=False, method="first").min(axis=1).sort_values(kind="stable")
    return z.loc[order.index[:_MOST_RANKED]]
