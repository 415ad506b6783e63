"""Posterior predictive checks of the whole test, its items, pairs of items, and persons.

Each statistic is computed on the data and on a replicate, under the same draw.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.residuals import Residuals, residuals
from bugsgen.model.arrays import Values
from bugsgen.model.family import ACCURACY, TIME, Role

LEVEL = 0.05
_DRAWS = 400
_FEWEST_CELLS = 20  # behind a test
_MOST_PAIRED_ITEMS = 2000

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
        self.design = design = posterior.design
        self.items, self.persons = np.array(design.data.items), len(design.group)
        self.cells = {side.role: design.data.cells[side.role.name] for side in design.model.sides}
        self.sittings = {role: design.data.sittings(cells) for role, cells in self.cells.items()}
        self.pairs = {role: self._pairs(role) for role in self.cells}
        self.item_cells = {role.name: cells.item for role, cells in self.cells.items()}
        if {ACCURACY, TIME} <= self.cells.keys():
            keys = (
                self.cells[role].item * design.data.sitting_count + self.sittings[role]
                for role in (ACCURACY, TIME)
            )
            both, *self.common = np.intersect1d(next(keys), next(keys), return_indices=True)
            self.item_cells["both"] = both // design.data.sitting_count
        self.counts = {
            side: np.bincount(items, minlength=len(self.items)) for side, items in self.item_cells.items()
        }
        self.tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
        self.rng = np.random.default_rng(0)
        for draw in posterior.draws(_DRAWS):
            for key, statistic in self._statistics(draw, residuals(design, draw, self.rng)):
                self.tallies[key].add(*statistic)

    def _dense(self, role: Role, values: np.ndarray) -> np.ndarray:
        table = np.zeros((len(self.items), self.design.data.sitting_count), np.float32)
        table[self.cells[role].item, self.sittings[role]] = values
        return table

    def _pairs(self, role: Role) -> tuple[np.ndarray, ...]:
        """The pairs of items that enough persons share, and how many do."""
        seen = self._dense(role, np.ones(1)) if len(self.items) <= _MOST_PAIRED_ITEMS else np.zeros((1, 1))
        shared = np.triu(seen @ seen.T, 1)
        return *np.nonzero(shared >= _FEWEST_CELLS), shared[shared >= _FEWEST_CELLS]

    def _by_item(self, side: str, values: np.ndarray) -> np.ndarray:
        return np.array(
            [np.bincount(self.item_cells[side], row, len(self.items)) for row in np.atleast_2d(values)]
        )

    def _association(self, side: str, first: np.ndarray, second: np.ndarray) -> Statistic:
        """A correlation for each item. The test scales a sum by its own terms, to tame rare responses."""
        products = first * second
        total = self._by_item(side, products)
        lengths = [self._by_item(side, np.atleast_2d(x)[0] ** 2)[0] for x in (first, second)]
        correlation = total[0] / np.sqrt(lengths[0] * lengths[1] + 1e-30)
        return correlation, total / np.sqrt(self._by_item(side, products**2) + 1e-30)

    def _statistics(
        self, draw: Values, found: dict[Role, Residuals]
    ) -> Iterator[tuple[tuple[str, str], Statistic]]:
        surprises = []
        for role, own in found.items():
            side, cells, pearson = role.name, self.cells[role], own.pearson
            squared = pearson * pearson
            yield (side, "whole"), (squared[0].sum(), squared.sum(axis=1))
            infit = self._by_item(side, own.raw**2) / (self._by_item(side, own.variance) + 1e-30)
            yield (side, "infit"), (infit[0], infit)
            level = self._by_item(side, own.expected)[0] / self.counts[side].clip(1)
            yield (side, "slope"), self._association(side, own.raw, own.expected - level[cells.item])
            if role == TIME:
                distances = self._speed_distances(draw)
                yield (side, "speeds"), (distances[0], distances)
                yield (side, "skew"), self._association(side, pearson, squared - 1)
            if len(self.pairs[role][0]):
                yield (side, "pairs"), self._pair_correlations(role, own.raw)
            surprise = np.array([np.bincount(cells.person, row, self.persons) for row in own.surprise])
            surprises.append(surprise)
            yield (side, "persons"), (surprise[0], surprise)
        if "both" in self.item_cells:
            yield ("both", "persons"), (surprise[0], np.sum(surprises, axis=0))
            first, second = (
                found[role].raw[:, at] for role, at in zip((ACCURACY, TIME), self.common, strict=True)
            )
            yield ("both", "dependence"), self._association("both", first, second)

    def _pair_correlations(self, role: Role, raw: np.ndarray) -> Statistic:
        first, second, shared = self.pairs[role]
        totals, tests = [], []
        for table in (self._dense(role, row) for row in raw):
            squares = table * table
            totals.append((table @ table.T)[first, second])
            tests.append(totals[-1] / np.sqrt((squares @ squares.T)[first, second] + 1e-30))
        sd = np.sqrt(self._by_item(role.name, raw[0] ** 2)[0] / self.counts[role.name].clip(1) + 1e-30)
        return totals[0] / (shared * sd[first] * sd[second]), np.array(tests, float)

    def _speed_distances(self, draw: Values) -> np.ndarray:
        """The squared Mahalanobis distance of each person's speeds from the population's."""
        population = self.design.population
        at = population.positions(next(side for side in population.sides if side.role == TIME))
        distances = self.rng.chisquare(len(at), (2, self.persons))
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
                tables.append(table[self.counts[side] >= _FEWEST_CELLS])
        return _flagged(pd.concat(tables))

    def item_pairs(self) -> pd.DataFrame:
        tables = []
        for role, (first, second, _) in self.pairs.items():
            each = self.tallies.get((role.name, "pairs"))
            correlation, z = (each.size / each.count, each.z) if each else np.empty((2, 0))
            names = {"item": self.items[first], "item2": self.items[second], "side": role.name}
            tables.append(pd.DataFrame(names | {"correlation": correlation, "z": z}))
        return _flagged(pd.concat(tables))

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


def _flagged(table: pd.DataFrame) -> pd.DataFrame:
    """Worst first. By Bonferroni's bound, a right model gets any flag in at most 5% of data sets."""
    p = 2 * ndtr(-table["z"].abs())
    return (
        table.assign(p=p, flagged=p * len(table) < LEVEL)
        .sort_values("z", key=abs, ascending=False, kind="stable")
        .set_index("item")
    )
