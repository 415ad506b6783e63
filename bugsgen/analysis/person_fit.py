"""Signed statistics that rank the persons by how unlike the model they are.

Under one draw of a person's traits, each is a standard normal if the model holds. Its mean over draws
varies less, by the law of total variance: by 1 less its variance over those draws. Dividing by the root of
that makes it a standard normal again, so it allows for the traits having been fitted to the same cells.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, roots_hermitenorm

from bugsgen.analysis.cell_sums import CellSums
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.residuals import TINY, guesses, measured
from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values
from bugsgen.model.block import MOST_CATEGORIES, Block
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.response_heads import Discrete
from bugsgen.model.time_heads import Continuous

_DRAWS, _CELL_DRAWS = (24, 400), 1e7
# Of a mean over draws. Where a person's cells say less, the draws measure that variance too poorly.
_LEAST_VARIANCES = defaultdict(lambda: 0.6, speed=0.15)
_MOST_SKEW = 2
# What pre-knowledge is taken to be: right, and quicker by so many residual SDs, at these odds for an item.
_HASTE, _KNOWN_ODDS = 2, 1 / 3
_NODES, _WEIGHTS = roots_hermitenorm(31)
_OFFSETS = np.linspace(-4, 6, 41)
# The first three moments of a right cell's ratio over its time's residual, at those offsets.
_MOMENTS = [
    np.average(np.logaddexp(0, _OFFSETS[:, None] - _HASTE * _NODES) ** k, 1, _WEIGHTS) for k in (1, 2, 3)
]


def person_fit(posterior: Posterior, level: float) -> pd.DataFrame:
    design, most = posterior.design, int(np.clip(_CELL_DRAWS / posterior.cells, *_DRAWS))
    pivots, count = _Pivots(design), posterior.count(most)
    sums: dict[str, np.ndarray] = {}
    for found in posterior.over_draws("person fit", most, lambda *each: dict(pivots.under(*each))):
        sums = {name: sums.get(name, 0) + np.array([each, each**2]) for name, each in found.items()}
    z = {}
    for name, (total, squares) in sums.items():
        variance = (squares - total**2 / count) / max(count - 1, 1)
        z[name] = total / count / np.sqrt(np.maximum(1 - variance * (1 - 1 / count), _LEAST_VARIANCES[name]))
        z[name][~pivots.has_cells[name]] = np.nan
    columns = {f"z_{name}": each for name, each in z.items()}
    columns |= {f"p_{name}": ndtr(-each) for name, each in z.items()}
    columns |= {f"flagged_{name}": ndtr(-each) < level for name, each in z.items()}
    return pd.DataFrame(columns, pd.Index(design.data.persons, name="person"))


class _Pivots:
    """These are the statistics under one draw, each with a value for every person."""

    def __init__(self, design: Design) -> None:
        self.design, data = design, design.data
        roles = [role for role in (ACCURACY, TIME) if design.model.side(role)]
        self.sums = {role.name: CellSums(data, data.cells[role.name]) for role in roles}
        self.sums |= {"speed": self.sums[TIME.name]} if TIME in roles else {}
        if len(roles) == 2:
            self.common = data.common(ACCURACY, TIME)
            both = CellSums(data, data.cells[ACCURACY.name].select(self.common[0]))
            self.sums |= {"quick_right": both, "preknowledge": both}
        everyone = np.arange(len(data.persons))
        self.has_cells = {name: np.isin(everyone, each.cells.person) for name, each in self.sums.items()}

    def under(self, draw: Values, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
        found = measured(self.design, draw, _terms, rng)
        for role, at in guesses(self.design, draw, rng):
            found[role][:, at] = 0
        for role in (role for role in (ACCURACY, TIME) if role in found):
            yield role.name, _normalised(*self.sums[role.name].by_person(found[role][1:4]))
        if TIME in found:
            yield "speed", self._speeds(draw)
        if "quick_right" in self.sums:
            right, slow = found[ACCURACY][0, self.common[0]], found[TIME][0, self.common[1]]
            terms = np.array([right * slow, right * right, slow * slow, slow != 0])
            total, first, second, count = self.sums["quick_right"].by_person(terms)
            # A correlation is independent of the times' scatter. This is Wallace's normal score for its t.
            square = (total**2 / (first * second + TINY)).clip(max=1 - 1e-6)
            yield "quick_right", -np.sign(total) * np.sqrt((count - 1.5).clip(0) * -np.log1p(-square))
            terms = _evidence_of_knowing(found[ACCURACY][4:, self.common[0]], slow)
            yield "preknowledge", _normalised(*self.sums["preknowledge"].by_person(terms))

    def _speeds(self, draw: Values) -> np.ndarray:
        """What each person's speeds take off the log time of the whole test, in the population's SDs."""
        design, found = self.design, np.empty(len(self.design.group))
        at = design.population.positions(design.rows[TIME][0].side)
        weights = sum(rows.loadings(draw).sum(axis=0) for rows in design.rows[TIME])
        for cohort in design.cohorts:
            shift, whole = design.population.overall(own := cohort.own(draw))
            centred, covariance = (
                cohort.traits(draw)[TIME] - (cohort.means(own) + shift)[at],
                whole[np.ix_(at, at)],
            )
            found[cohort.persons] = weights @ centred / np.sqrt(weights @ covariance @ weights)
        return found


def _terms(
    block: Block, observed: np.ndarray, arguments: list[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    """Each cell's residual; its surprise less the expected one; and that surprise's next two cumulants.

    A response has two more: whether it is right, which is to say the top score, and the chance of that.
    """
    head = block.head
    if isinstance(head, Continuous):
        z = head.normal_score(observed, *arguments)
        if (is_over := observed >= np.float32(block.log_limit)).any():  # it lies somewhere in that tail
            z[is_over] = -ndtri((ndtr(-z[is_over]) * rng.random(is_over.sum())).clip(1e-30))
        return [z, (z * z - 1) / 2, np.array(0.5), np.array(1)]
    mean, variance = head.moments(np, *arguments)
    if not isinstance(head, Discrete) or head.top >= MOST_CATEGORIES:  # for large counts, Pearson's
        square, is_high = (observed - mean) ** 2 / variance, observed > mean
        cumulants = (2 + 1 / variance) / 4, 1 + (22 + 1 / variance) / variance / 8
        return [observed - mean, (square - 1) / 2, *cumulants, is_high, is_high]
    chances = np.maximum(head.probabilities(np, *arguments), 1e-30)
    surprises = -np.log(chances)
    surprises -= (chances * surprises).sum(axis=0)
    own, weighted = (
        np.take_along_axis(surprises, observed.astype(int)[None], 0)[0],
        chances * surprises * surprises,
    )
    cumulants = weighted.sum(axis=0), (weighted * surprises).sum(axis=0)
    return [observed - mean, own, *cumulants, observed == head.top, chances[-1]]


def _evidence_of_knowing(responses: np.ndarray, slow: np.ndarray) -> np.ndarray:
    """Each cell's log-likelihood ratio for an item that may be known, less its mean; and two cumulants."""
    is_right, chance = responses
    offset = (np.log(_KNOWN_ODDS / (chance + TINY)) - _HASTE**2 / 2).clip(max=_OFFSETS[-1])
    first, second, third = (chance * np.interp(offset, _OFFSETS, each) for each in _MOMENTS)
    ratio = is_right * np.logaddexp(0, offset - _HASTE * slow)
    return np.array([ratio - first, second - first**2, third - first * (3 * second - 2 * first**2)])


def _normalised(total: np.ndarray, variance: np.ndarray, third: np.ndarray) -> np.ndarray:
    """A sum of mean 0 as a standard normal, by Wilson and Hilferty's cube root for its skew."""
    z, skew = total / np.sqrt(variance + TINY), (third / (variance + TINY) ** 1.5).clip(1e-3, _MOST_SKEW)
    return 6 / skew * (np.cbrt((1 + skew * z / 2).clip(0)) - 1) + skew / 6
