"""A study's tables and plots as one page."""

import numpy as np
import pandas as pd

from bugsgen.rendering import render
from bugsgen.reporting.drawing import Picture, drawing
from bugsgen.reporting.formats import spelled
from bugsgen.studies.tabulation import Study

_REFERENCES = {"bias": 0, "rmse": 0, "coverage": 0.95}
_MOST_ROWS, _MOST_SERIES = 100, 10


def study_page(study: Study, source: str) -> str:
    levels = {
        level: (rows.drop(columns="level").dropna(axis=1, how="all"), _plots(rows, study.varied))
        for level, rows in study.recovery.groupby("level", sort=False)
    }
    troubled = study.replications[study.replications["status"] != "converged"]
    return render(
        "study.html.j2", study=study, levels=levels, troubled=troubled, source=source, spelled=spelled
    )


def _plots(rows: pd.DataFrame, varied: list[str]) -> list[Picture]:
    """Each measure with two Monte Carlo errors to either side, in a colour for each model and condition."""
    names, pictures = list(dict.fromkeys(rows["parameter"]))[:_MOST_ROWS], list[Picture]()
    by = ["model", *(name for name in varied if rows[name].nunique() > 1)]
    series = list(rows[rows["parameter"].isin(names)].groupby(by, sort=False))[:_MOST_SERIES]
    labels = [
        ", ".join([model, *(f"{name} {value}" for name, value in zip(by[1:], values, strict=True))])
        for (model, *values), _ in series
    ]
    offsets = np.linspace(-0.4, 0.4, len(series) + 2)[1:-1]
    for measure, reference in _REFERENCES.items():
        with drawing(pictures, measure, names, labels) as plot:
            plot.axvline(reference, color="0.6", linewidth=0.8)
            for offset, (_, own) in zip(offsets, series, strict=True):
                height, reach = (
                    own["parameter"].map(names.index) + offset,
                    2 * own[f"{measure}_mcse"].fillna(0),
                )
                plot.errorbar(own[measure], height, xerr=reach, fmt="o", markersize=3, linewidth=0.8)
    return pictures
