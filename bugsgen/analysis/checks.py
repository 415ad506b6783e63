"""Posterior predictive checks of the whole test, its items, and pairs of items.

Each statistic is computed on the data and on a replicate, under the same draw.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtr

from bugsgen.analysis.cell_sums import FEWEST_CELLS, CellSums
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.residuals import Residuals, residuals
from bugsgen.model.arrays import Values
from bugsgen.model.family import ACCURACY, TIME, Role

LEVEL = 0.05
_DRAWS, _CELL_DRAWS = (40, 400), 2e7  # the fewest and the most draws, and what sets the number between

# A size to report, and the observed and the replicated test values.
type Statistic = tuple[np.ndarray, np.ndarray]


class _Tally:
    """A tally keeps running sums of a statistic over draws."""

    def __init__(self) -> None:
        self.count, self.size, self.total, self.squares, self.exceeded = 0, *np.zeros((4, 1))

    def add(self, size: np.ndarray, values: np.ndarray) -> None:
        self.count, self.size = self.count + 1, self.size + size
        self.total, self.squares = self.total + values, self.squares + values**2
        self.exceeded = self.exceeded + (values[1] >= values[0])

    @property
    def z(self) -> np.ndarray:
        """The observed less the replicated, in SDs of that difference. It reaches further than a count."""
        mean = self.total / self.count
        return (mean[0] - mean[1]) / np.sqrt((self.squares / self.count - mean**2).sum(axis=0).clip(1e-12))


class Checks:
    """These are some tables of a fit's predictive checks, from one pass over its draws."""

    def __init__(self, posterior: Posterior, tables: Collection[str]) -> None:
        self.design, data, self.tables = posterior.design, posterior.design.data, tables
        self.items = np.array(data.items)
        self.sums = {side: CellSums(data, cells) for side, cells in data.observed.items()}
        if "item_fit" in tables and {ACCURACY.name, TIME.name} <= self.sums.keys():
            self.common = data.common(ACCURACY, TIME)
            self.sums["both"] = CellSums(data, data.cells[ACCURACY.name].select(self.common[0]))
        self.tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
        most = int(np.clip(_CELL_DRAWS / posterior.cells, *_DRAWS))
        for statistics in posterior.over_draws("checks", most, lambda *each: dict(self._statistics(*each))):
            for key, statistic in statistics.items():
                self.tallies[key].add(*statistic)

    def _statistics(
        self, draw: Values, rng: np.random.Generator
    ) -> Iterator[tuple[tuple[str, str], Statistic]]:
        found = residuals(self.design, draw, rng)
        for role, own in found.items():
            sums, squares = self.sums[role.name], own.raw * own.raw
            if "ppp" in self.tables:
                whole = sums.by_item(squares / own.variance).sum(axis=1)
                yield (role.name, "whole"), (whole[0], whole)
            if "item_fit" in self.tables:
                yield from (((role.name, check), each) for check, each in _of_items(sums, own, squares, role))
            if "item_pairs" in self.tables and len(sums.pairs[0]):
                yield (role.name, "pairs"), _of_pairs(sums, own, squares)
        if "both" in self.sums:
            first, second = (
                found[role].raw[:, at] for role, at in zip((ACCURACY, TIME), self.common, strict=True)
            )
            yield ("both", "dependence"), _association(self.sums["both"], first, second)

    def whole(self) -> pd.DataFrame:
        """The paper's p-values, from the sum of squared standardised residuals."""
        tallies = {side: tally for (side, check), tally in self.tallies.items() if check == "whole"}
        rows = [[*(each.total / each.count), *(each.exceeded / each.count)] for each in tallies.values()]
        return pd.DataFrame(rows, pd.Index(tallies, name="side"), ["observed", "replicated", "ppp"])

    def item_fit(self, level: float) -> pd.DataFrame:
        tables = []
        for (side, check), each in self.tallies.items():
            if check in ("infit", "slope", "skew", "dependence"):
                names = {"item": self.items, "side": side, "check": check}
                table = pd.DataFrame(names | {"value": each.size / each.count, "z": each.z})
                tables.append(table[self.sums[side].counts >= FEWEST_CELLS])
        return self._flagged(pd.concat(tables), level)

    def item_pairs(self, level: float) -> pd.DataFrame:
        tables = []
        for side in self.design.data.observed:
            (first, second, _), each = self.sums[side].pairs, self.tallies.get((side, "pairs"))
            correlation, z = (each.size / each.count, each.z) if each else np.empty((2, 0))
            names = {"item": self.items[first], "item2": self.items[second], "side": side}
            tables.append(pd.DataFrame(names | {"correlation": correlation, "z": z}))
        return self._flagged(pd.concat(tables), level)

    def _flagged(self, table: pd.DataFrame, level: float) -> pd.DataFrame:
        """Worst first. By Bonferroni's bound, a right model gets any flag with at most that probability."""
        # The SD under z is estimated from the draws, whence Student's t.
        p = 2 * stdtr(max(each.count for each in self.tallies.values()) - 1, -table["z"].abs())
        return (
            table.assign(p=p, flagged=p * len(table) < level)
            .sort_values("z", key=abs, ascending=False, kind="stable")
            .set_index("item")
        )


def _of_items(
    sums: CellSums, own: Residuals, squares: np.ndarray, role: Role
) -> Iterator[tuple[str, Statistic]]:
    infit = sums.by_item(squares) / (sums.by_item(own.variance) + 1e-30)
    yield "infit", (infit[0], infit)
    level = sums.by_item(own.expected) / sums.counts.clip(1)
    yield "slope", _association(sums, own.raw, (own.expected - sums.spread(level))[None])
    if role == TIME:
        yield "skew", _association(sums, own.raw / np.sqrt(own.variance), squares / own.variance - 1)


def _of_pairs(sums: CellSums, own: Residuals, squares: np.ndarray) -> Statistic:
    first, second, shared = sums.pairs
    totals, scales = (np.array([sums.by_pair(row) for row in rows], float) for rows in (own.raw, squares))
    sd = np.sqrt(sums.by_item(squares[0]) / sums.counts.clip(1) + 1e-30)
    return totals[0] / (shared * sd[first] * sd[second]), totals / np.sqrt(scales + 1e-30)


def _association(sums: CellSums, first: np.ndarray, second: np.ndarray) -> Statistic:
    """A correlation for each item. The test scales a sum by its own terms, to tame rare responses."""
    products = first * second
    total = sums.by_item(products)
    lengths = [sums.by_item(rows[0] * rows[0]) for rows in (first, second)]
    correlation = total[0] / np.sqrt(lengths[0] * lengths[1] + 1e-30)
    return correlation, total / np.sqrt(sums.by_item(products * products) + 1e-30)
