"""Posterior predictive checks of the whole test, its items, pairs of items, and persons.

Each statistic is computed on the data and on a replicate, under the same draw.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import batched

import numpy as np
import pandas as pd
from scipy.special import stdtr

from bugsgen.analysis.cell_sums import FEWEST_CELLS, CellSums
from bugsgen.analysis.cohorts import on_every_core
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.residuals import Residuals, residuals
from bugsgen.model.arrays import Values
from bugsgen.model.family import ACCURACY, TIME

LEVEL = 0.05
_DRAWS, _CELL_DRAWS = (100, 400), 6e7  # the fewest and the most draws, and what sets the number between
_CELLS_AT_ONCE = 2e7

# A size to report, and the observed and the replicated test values.
type Statistic = tuple[np.ndarray, np.ndarray]


class _Tally:
    """Running sums of a statistic over draws."""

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
    """These are all of a fit's predictive checks, from one pass over its draws."""

    def __init__(self, posterior: Posterior) -> None:
        self.design, data = posterior.design, posterior.design.data
        self.items, self.persons = np.array(data.items), len(data.persons)
        self.sums = {side: CellSums(data, cells) for side, cells in data.observed.items()}
        if {ACCURACY.name, TIME.name} <= self.sums.keys():
            places = self.sums[ACCURACY.name].places, self.sums[TIME.name].places
            self.common = np.intersect1d(*places, assume_unique=True, return_indices=True)[1:]
            self.sums["both"] = CellSums(data, data.cells[ACCURACY.name].select(self.common[0]))
        self.tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
        draws = enumerate(posterior.draws(int(np.clip(_CELL_DRAWS / posterior.cells, *_DRAWS))))
        for batch in batched(draws, int(np.clip(_CELLS_AT_ONCE / posterior.cells, 1, 32)), strict=False):
            for statistics in on_every_core(lambda numbered: dict(self._statistics(*numbered)), batch):
                for key, statistic in statistics.items():
                    self.tallies[key].add(*statistic)

    def _statistics(self, number: int, draw: Values) -> Iterator[tuple[tuple[str, str], Statistic]]:
        rng = np.random.default_rng(number)
        found, surprises = residuals(self.design, draw, rng), []
        for role, own in found.items():
            side, sums = role.name, self.sums[role.name]
            yield from (((side, check), each) for check, each in _of_items(sums, own, role == TIME))
            if role == TIME:
                distances = self._speed_distances(draw, rng)
                yield (side, "speeds"), (distances[0], distances)
            surprises.append(surprise := sums.by_person(own.surprise))
            yield (side, "persons"), (surprise[0], surprise)
        if "both" in self.sums:
            yield ("both", "persons"), (surprise[0], np.sum(surprises, axis=0))
            raws = zip((found[ACCURACY].raw, found[TIME].raw), self.common, strict=True)
            first, second = (raw if raw.shape[1] == len(at) else raw.take(at, axis=1) for raw, at in raws)
            yield ("both", "dependence"), _association(self.sums["both"], first, second)

    def _speed_distances(self, draw: Values, rng: np.random.Generator) -> np.ndarray:
        """The squared Mahalanobis distance of each person's speeds from the population's."""
        population = self.design.population
        at = population.positions(next(side for side in population.sides if side.role == TIME))
        distances = rng.chisquare(len(at), (2, self.persons))
        for cohort in self.design.cohorts:
            own = cohort.own(draw)
            centred = cohort.traits(draw)[TIME] - cohort.means(own)[at]
            precision = np.linalg.inv(population.covariance(own)[np.ix_(at, at)])
            distances[0, cohort.persons] = (centred * (precision @ centred)).sum(axis=0)
        return distances

    def whole(self) -> pd.DataFrame:
        """The paper's p-values, from the sum of squared standardised residuals."""
        tallies = {side: tally for (side, check), tally in self.tallies.items() if check == "whole"}
        rows = [[*(each.total / each.count), *(each.exceeded / each.count)] for each in tallies.values()]
        return pd.DataFrame(rows, pd.Index(tallies, name="side"), ["observed", "replicated", "ppp"])

    def item_fit(self) -> pd.DataFrame:
        tables = []
        for (side, check), each in self.tallies.items():
            if check in ("infit", "slope", "skew", "dependence"):
                names = {"item": self.items, "side": side, "check": check}
                table = pd.DataFrame(names | {"value": each.size / each.count, "z": each.z})
                tables.append(table[self.sums[side].counts >= FEWEST_CELLS])
        return self._flagged(pd.concat(tables))

    def item_pairs(self) -> pd.DataFrame:
        tables = []
        for side in self.design.data.observed:
            (first, second, _), each = self.sums[side].pairs, self.tallies.get((side, "pairs"))
            correlation, z = (each.size / each.count, each.z) if each else np.empty((2, 0))
            names = {"item": self.items[first], "item2": self.items[second], "side": side}
            tables.append(pd.DataFrame(names | {"correlation": correlation, "z": z}))
        return self._flagged(pd.concat(tables))

    def person_fit(self) -> pd.DataFrame:
        """How often a replicate is at least as surprising as the person's own cells."""
        shares = {
            side: each.exceeded / each.count
            for (side, check), each in self.tallies.items()
            if check == "persons"
        }
        # A high speed would explain away someone who rushes every item, so the speeds are tested as well.
        for side in shares.keys() - {ACCURACY.name}:
            speeds = self.tallies[TIME.name, "speeds"]
            shares[side] = (2 * np.minimum(shares[side], speeds.exceeded / speeds.count)).clip(max=1)
        columns: dict[str, np.ndarray] = {f"p_{side}": share for side, share in shares.items()}
        columns |= {f"flagged_{side}": share < LEVEL for side, share in shares.items()}
        return pd.DataFrame(columns, pd.Index(self.design.data.persons, name="person"))

    def _flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """Worst first. By Bonferroni's bound, a right model gets any flag in at most 5% of data sets."""
        # The SD under z is estimated from the draws, whence Student's t.
        p = 2 * stdtr(max(each.count for each in self.tallies.values()) - 1, -table["z"].abs())
        return (
            table.assign(p=p, flagged=p * len(table) < LEVEL)
            .sort_values("z", key=abs, ascending=False, kind="stable")
            .set_index("item")
        )


def _of_items(sums: CellSums, own: Residuals, is_time: bool) -> Iterator[tuple[str, Statistic]]:
    """One side's checks of the whole, of items, and of pairs."""
    squares = own.raw * own.raw
    by_item, standardised = sums.by_item(squares), squares / own.variance
    whole = sums.by_item(standardised).sum(axis=1)
    yield "whole", (whole[0], whole)
    infit = by_item / (sums.by_item(own.variance) + 1e-30)
    yield "infit", (infit[0], infit)
    level = sums.by_item(own.expected) / sums.counts.clip(1)
    yield "slope", _association(sums, own.raw, (own.expected - sums.spread(level))[None])
    if is_time:
        yield "skew", _association(sums, own.raw / np.sqrt(own.variance), standardised - 1)
    first, second, shared = sums.pairs
    if len(shared):
        totals, scales = (np.array([sums.by_pair(row) for row in rows], float) for rows in (own.raw, squares))
        sd = np.sqrt(by_item[0] / sums.counts.clip(1) + 1e-30)
        yield "pairs", (totals[0] / (shared * sd[first] * sd[second]), totals / np.sqrt(scales + 1e-30))


def _association(sums: CellSums, first: np.ndarray, second: np.ndarray) -> Statistic:
    """A correlation for each item. The test scales a sum by its own terms, to tame rare responses."""
    products = first * second
    total = sums.by_item(products)
    lengths = [sums.by_item(rows[0] * rows[0]) for rows in (first, second)]
    correlation = total[0] / np.sqrt(lengths[0] * lengths[1] + 1e-30)
    return correlation, total / np.sqrt(sums.by_item(products * products) + 1e-30)
