"""The tables of one result."""

from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from bugsgen.analysis.cells import cells_table
from bugsgen.analysis.checks import LEVEL, Checks
from bugsgen.analysis.convergence import mixing, monte_carlo_error, psrf
from bugsgen.analysis.criteria import criteria
from bugsgen.analysis.items import items_table
from bugsgen.analysis.mastery import classification
from bugsgen.analysis.parameters import scalar_parameters, variables
from bugsgen.analysis.person_fit import person_fit
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.scores import fitted_persons, reliabilities
from bugsgen.errors import ModelError, listing, unknown
from bugsgen.likelihood.derived import reported_dims
from bugsgen.results import Result, is_declared, layout_of, opened

CHECKS = "ppp", "item_fit", "item_pairs"
_SCREENFUL = 20  # rows
_WITH_FLAGS = "item_fit", "item_pairs", "person_fit"


class Tables:
    """These are a result's tables, each worked out when it is first asked for."""

    def __init__(self, posterior: Posterior, level: float = LEVEL, checked: Collection[str] = CHECKS) -> None:
        """`checked` names the checks that will be wanted, which then share one pass over the draws."""
        if not 0 < level < 1:
            raise ModelError(f"level is a probability such as 0.05, not {level}")
        self.posterior, self.level, self._checked = posterior, level, checked

    @cached_property
    def checks(self) -> Checks:
        return Checks(self.posterior, self._checked)

    @cached_property
    def persons(self) -> pd.DataFrame:
        return fitted_persons(self.posterior)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in TABLES:
            raise ModelError(unknown("table", name, TABLES))
        return TABLES[name](self)


def summary(result: Result, table: str = "parameters", *, level: float | None = None) -> pd.DataFrame:
    """One of a result's tables; by default, the estimates of the item and population parameters.

    `level` is the rate of false alarms at which a check flags, 0.05 unless it is given.
    """
    if level is not None and table not in _WITH_FLAGS:
        raise ModelError(f"level would have no effect on {table}; it is for {listing(_WITH_FLAGS)}")
    with opened(result) as tree:
        return Tables(Posterior(tree), LEVEL if level is None else level, [table])[table]


def headline(result: xr.DataTree) -> tuple[pd.DataFrame, int]:
    """A screenful of the estimates, and how many there are. The populations' come before the items'."""
    labels, draws = scalar_parameters(result)
    ranks: np.ndarray = np.zeros(len(labels), int)
    if is_declared(result):
        of_items = {name for name, each in variables(result).items() if "item" in each.dims}
        names = [label.partition("[")[0] for label in labels]
        ranks = np.isin(names, list(of_items)) * 2 + np.char.startswith(names, "Sigma_")
    rows = np.argsort(ranks, kind="stable")[:_SCREENFUL]
    rows = np.sort(rows if len(labels) <= _SCREENFUL else rows[ranks[rows] < 2])
    return _estimates([labels[at] for at in rows], draws[rows]), len(labels)


def _estimates(labels: list[str], draws: np.ndarray) -> pd.DataFrame:
    pooled = draws.reshape(len(labels), -1)
    lower, upper = np.quantile(pooled, [0.025, 0.975], axis=1)
    r_hat, bulk, tail = mixing(draws)
    columns = {
        "mean": pooled.mean(axis=1),
        "sd": pd.DataFrame(pooled).std(axis=1).to_numpy(),
        "q2.5": lower,
        "q97.5": upper,
        "mcse": monte_carlo_error(draws),
        "ess_bulk": bulk,
        "r_hat": r_hat,
        "psrf": psrf(draws),
        "ess_tail": tail,
    }
    return pd.DataFrame(columns, index=pd.Index(labels, name="parameter"))


def _covariances(posterior: Posterior, level: str) -> pd.DataFrame:
    """As the paper prints them: covariances on and below the diagonal, and correlations above it."""
    if f"Sigma_{level}" not in reported_dims(layout_of(posterior.result)):
        return pd.DataFrame()
    covariance, correlation = (
        posterior.variables[f"{kind}_{level}"].mean(("chain", "draw")) for kind in ("Sigma", "Cor")
    )
    labels = [covariance[dim].values.tolist() for dim in covariance.dims]
    values = np.where(np.tri(len(labels[-1]), dtype=bool), covariance, correlation).reshape(
        -1, len(labels[-1])
    )
    index = pd.MultiIndex.from_product(labels[:-1], names=covariance.dims[:-1])
    return pd.DataFrame(values, index if index.nlevels > 1 else index.get_level_values(0), labels[-1])


TABLES: dict[str, Callable[[Tables], pd.DataFrame]] = {
    "parameters": lambda tables: _estimates(*scalar_parameters(tables.posterior.result)),
    "items": lambda tables: items_table(tables.posterior),
    "person_covariance": lambda tables: _covariances(tables.posterior, "person"),
    "item_covariance": lambda tables: _covariances(tables.posterior, "item"),
    "criteria": lambda tables: criteria(tables.posterior),
    "ppp": lambda tables: tables.checks.whole(),
    "item_fit": lambda tables: tables.checks.item_fit(tables.level),
    "item_pairs": lambda tables: tables.checks.item_pairs(tables.level),
    "person_fit": lambda tables: person_fit(tables.posterior, tables.level),
    "cells": lambda tables: cells_table(tables.posterior),
    "persons": lambda tables: tables.persons,
    "classification": lambda tables: classification(tables.persons, tables.posterior.design),
    "reliability": lambda tables: reliabilities(tables.persons, tables.posterior.design),
}
