"""A study's tables and plots as one page."""

from typing import Any

import numpy as np
import pandas as pd

from bugsgen.rendering import render
from bugsgen.reporting.figures import drawing, short
from bugsgen.reporting.formats import spelled
from bugsgen.studies.tabulation import Study

_REFERENCES = {"bias": 0, "rmse": 0, "coverage": 0.95}
_MOST_ROWS, _MOST_SERIES = 100, 10


def study_page(study: Study, source: str) -> str:
    levels = {
        level: (rows.drop(columns="level"), _plot(rows, study.varied))
        for level, rows in study.recovery.groupby("level", sort=False)
    }
    troubled = study.replications[study.replications["status"] != "converged"]
    return render(
        "study.html.j2", study=study, levels=levels, troubled=troubled, source=source, spelled=spelled
    )


def _plot(rows: pd.DataFrame, varied: list[str]) -> str:
    """Each measure with two Monte Carlo errors to either side, in a colour for each model and condition."""
    names = list(dict.fromkeys(rows["parameter"]))[:_MOST_ROWS]
    rows, by = (
        rows[rows["parameter"].isin(names)],
        ["model", *(name for name in varied if rows[name].nunique() > 1)],
    )
    series = list(rows.groupby(by, sort=False))[:_MOST_SERIES]
    with drawing(len(_REFERENCES)) as plate:
        plate.figure.set_figheight(1.3 + len(names) * (0.14 + 0.03 * len(series)))
        for panel, (measure, reference) in zip(plate.panels, _REFERENCES.items(), strict=True):
            panel.axvline(reference, color="0.6", linewidth=0.8)
            marks: list[Any] = [
                panel.errorbar(
                    own[measure],
                    own["parameter"].map(names.index) + offset,
                    xerr=2 * own[f"{measure}_mcse"].fillna(0),
                    fmt="o",
                    markersize=3,
                    linewidth=0.8,
                )
                for offset, (_, own) in zip(np.linspace(-0.4, 0.4, len(series) + 2)[1:], series, strict=False)
            ]
            panel.set(title=measure, ylim=(len(names) - 0.5, -0.5), yticks=[])
        plate.panels[0].set_yticks(range(len(names)), [short(name, 90) for name in names], fontsize=7)
        labels = [
            short(", ".join(f"{name} {value}" for name, value in zip(by, key, strict=True)), 50)
            for key, _ in series
        ]
        plate.figure.legend(marks, labels, loc="outside upper center", ncols=3, frameon=False)
    return plate.address
