"""Replications into tidy tables. Each figure is a mean over replications, with its Monte Carlo error."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bugsgen.studies.replication import CRITERIA, Record

_STATUSES = ["converged", "unconverged", "failed"]


@dataclass(frozen=True)
class Study:
    """These are a study's tables. The first columns of each are the varied names."""

    status: pd.DataFrame  # how many fits converged, did not, and failed
    recovery: pd.DataFrame  # over every fit that gave draws
    selection: pd.DataFrame  # how often each criterion picked each model
    replications: pd.DataFrame  # a row for each fit

    @property
    def varied(self) -> list[str]:
        return list(self.status.columns[: -1 - len(_STATUSES)])


def tabulate(records: list[Record]) -> Study:
    # A varied name might be that of a column, so conditions go by number until the end.
    conditions = list(dict.fromkeys(tuple(record["condition"].items()) for record in records))
    fits, recovered, picks = [], [], []
    for record in records:
        condition = conditions.index(tuple(record["condition"].items()))
        for model, fit in record["fits"].items():
            key = {"condition": condition, "model": model}
            facts = {
                "replication": record["replication"],
                "seed": str(record["seed"]),
                "status": fit["status"],
            }
            fits.append(key | facts | fit.get("criteria", {}) | {"message": fit["message"]})
            recovered += [key | row for row in fit.get("recovery", ())]
            for criterion, sign in CRITERIA.items() if "criteria" in fit else ():
                best = min(sign * each["criteria"][criterion] for each in record["fits"].values())
                picks.append(
                    key | {"criterion": criterion, "picked": float(sign * fit["criteria"][criterion] == best)}
                )
    replications = pd.DataFrame(fits)
    counts = replications.assign(**{status: replications["status"] == status for status in _STATUSES})
    tables = (
        counts.groupby(["condition", "model"], sort=False)[_STATUSES].sum().reset_index(),
        _recovery(recovered),
        _means(picks, ["condition", "criterion", "model"], ["picked"]),
        replications,
    )
    labels = pd.DataFrame([dict(each) for each in conditions], index=range(len(conditions)))
    taken = {column for table in tables for column in table.columns}
    labels = labels.rename(columns=lambda name: f"{name}_varied" if name in taken else name)
    return Study(
        *(
            labels.loc[table["condition"]].reset_index(drop=True).join(table.drop(columns="condition"))
            for table in tables
        )
    )


def _means(rows: list[Record], by: list[str], measures: list[str]) -> pd.DataFrame:
    groups = (
        pd.DataFrame(rows, columns=by + measures)
        .astype(dict.fromkeys(measures, float))
        .groupby(by, sort=False)
    )
    columns = {"replications": groups.size()}
    for measure in measures:
        columns |= {measure: groups[measure].mean(), f"{measure}_mcse": groups[measure].sem()}
    return pd.DataFrame(columns).reset_index()


def _recovery(rows: list[Record]) -> pd.DataFrame:
    table = _means(
        rows, ["condition", "model", "level", "parameter"], ["bias", "mse", "correlation", "coverage"]
    )
    rmse = np.sqrt(table["mse"])
    return table.assign(mse=rmse, mse_mcse=table["mse_mcse"] / (2 * rmse)).rename(
        columns={"mse": "rmse", "mse_mcse": "rmse_mcse"}
    )
