"""The table of items: what the data show of each, and the estimates of its parameters."""

from typing import Any

import numpy as np
import pandas as pd

from bugsgen.analysis.parameters import variables
from bugsgen.analysis.posterior import Posterior
from bugsgen.data.dataset import Data
from bugsgen.language.writer import family_call
from bugsgen.model.family import ACCURACY, TIME


def items_table(posterior: Posterior) -> pd.DataFrame:
    """A row for each item: its dimensions, the mean and SD of each of its parameters, and its families."""
    layout, columns = posterior.design.layout, dict[str, Any]()
    for side in layout.model.sides:
        if side.qmatrix:
            q = side.needs(layout.items) if side.attributes else layout.loadings[side.role]
            names = np.array(side.attributes or side.dimensions)
            columns["attribute" if side.attributes else side.role.dim] = [
                ", ".join(names[row > 0]) for row in q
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
    columns |= _observed(posterior.design.data)
    if dependence := layout.model.dependence:
        columns["dependence_on"] = [dependence.on] * len(layout.items)
    return pd.DataFrame(columns, pd.Index(layout.items, name="item"))


def _observed(data: Data) -> dict[str, Any]:
    """The classical statistics, without any survey weights."""
    count, found = len(data.items), dict[str, Any]()
    found["n"] = np.bincount(next(iter(data.cells.values())).item, minlength=count)
    if (cells := data.cells.get(ACCURACY.name)) is not None:
        with np.errstate(all="ignore"):  # an item that nobody answered has no statistics
            found["mean_score"] = np.bincount(cells.item, cells.value, count) / found["n"]
            # The rest is a mean of departures, so that persons who met different items are comparable.
            own, sitting = cells.value - found["mean_score"][cells.item], data.sittings(cells)
            rest = (np.bincount(sitting, own)[sitting] - own) / (np.bincount(sitting)[sitting] - 1).clip(1)
            rest -= (np.bincount(cells.item, rest, count) / found["n"])[cells.item]
            products, first, second = (
                np.bincount(cells.item, each, count) for each in (own * rest, own**2, rest**2)
            )
            found["item_rest"] = products / np.sqrt(first * second)
    if (cells := data.cells.get(TIME.name)) is not None:
        found["median_seconds"] = [
            np.median(np.exp(each.value)) if len(each) else np.nan for each in cells.by_item(count)
        ]
    return found
