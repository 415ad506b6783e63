"""The tables of one result."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from bugsgen.analysis.checks import Checks
from bugsgen.analysis.convergence import mixing, monte_carlo_error, psrf
from bugsgen.analysis.criteria import criteria
from bugsgen.analysis.parameters import scalar_parameters, variables
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.scores import fitted_persons, reliabilities
from bugsgen.errors import ModelError, unknown
from bugsgen.language.writer import family_call
from bugsgen.likelihood.derived import reported_dims
from bugsgen.results import Result, layout_of, opened


class Tables:
    """Each is worked out when first asked for."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior

    @cached_property
    def checks(self) -> Checks:
        return Checks(self.posterior)

    @cached_property
    def persons(self) -> pd.DataFrame:
        return fitted_persons(self.posterior)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in TABLES:
            raise ModelError(unknown("table", name, TABLES))
        return TABLES[name](self)


def summary(result: Result, table: str = "parameters") -> pd.DataFrame:
    """One of a result's tables; by default, the estimates of the item and population parameters."""
    with opened(result) as tree:
        return Tables(Posterior(tree))[table]


def _parameters(result: xr.DataTree) -> pd.DataFrame:
    labels, draws = scalar_parameters(result)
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


def _items(posterior: Posterior) -> pd.DataFrame:
    """A row for each item: its dimensions, the mean and SD of each of its parameters, and its families."""
    layout, columns = posterior.design.layout, {}
    for side in layout.model.sides:
        if side.qmatrix:
            columns[side.role.dim] = [
                ", ".join(np.array(side.dimensions)[row > 0]) for row in layout.loadings[side.role]
            ]
    for name, variable in variables(posterior.result).items():
        if "item" in variable.dims:
            draws = variable.values.reshape(posterior.chains * posterior.length, len(layout.items), -1)
            labels = (
                [f"{name}[{label}]" for label in variable[variable.dims[3]].values]
                if variable.ndim > 3
                else [name]
            )
            for label, mean, sd in zip(labels, draws.mean(axis=0).T, draws.std(axis=0).T, strict=True):
                columns |= (
                    {label: mean, f"{label}_sd": sd * (sd > 1e-12 * abs(mean))}
                    if np.isfinite(mean).any()
                    else {}
                )
    for side in layout.model.sides:  # so that the table, as anchors, carries them
        blocks = side.blocks_by_item(layout.items)
        columns[f"{side.role.name}_family"] = [family_call(blocks[item]) for item in layout.items]
    if dependence := layout.model.dependence:
        columns["dependence_on"] = [dependence.on] * len(layout.items)
    return pd.DataFrame(columns, pd.Index(layout.items, name="item"))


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
    "parameters": lambda tables: _parameters(tables.posterior.result),
    "items": lambda tables: _items(tables.posterior),
    "person_covariance": lambda tables: _covariances(tables.posterior, "person"),
    "item_covariance": lambda tables: _covariances(tables.posterior, "item"),
    "criteria": lambda tables: criteria(tables.posterior),
    "ppp": lambda tables: tables.checks.whole(),
    "item_fit": lambda tables: tables.checks.item_fit(),
    "item_pairs": lambda tables: tables.checks.item_pairs(),
    "person_fit": lambda tables: tables.checks.person_fit(),
    "persons": lambda tables: tables.persons,
    "reliability": lambda tables: reliabilities(tables.persons, tables.posterior.design),
}
