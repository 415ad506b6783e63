"""Observed against expected scores and times, for the items that the checks flag.

Cells are sorted by what one draw expects, and the draws are pooled. Under the model the points then lie on
the line. Sorting by posterior means would tilt them, as those have seen the cell's own outcome.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.residuals import TINY, residuals
from bugsgen.model.arrays import Values
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.reporting.drawing import Picture, drawing, in_seconds

_DRAWS, _BINS = 8, 6


def item_plots(posterior: Posterior, items: Sequence[str]) -> dict[str, list[Picture]]:
    design, data = posterior.design, posterior.design.data
    roles = [role for role in (ACCURACY, TIME) if design.model.side(role)]

    def work(draw: Values, rng: np.random.Generator) -> np.ndarray:
        """As (item, side, sitting, column): the expected, the observed and a replicate; or NaN."""
        found, by_role = (
            np.full((len(items), 2, data.sitting_count, 3), np.nan, "f4"),
            residuals(design, draw, rng),
        )
        for role in roles:
            cells, own = data.cells[role.name], by_role[role]
            for table, item in zip(found, items, strict=True):
                at = np.flatnonzero((cells.item == data.items.index(item)) & (own.variance > 2 * TINY))
                columns = own.expected[at] + np.vstack([0 * at, own.raw[:, at]])
                table[int(role == TIME), data.sittings(cells.select(at))] = columns.T
        return found

    draws = list(posterior.over_draws("item plots", _DRAWS, work)) if items else [np.empty((0, 2, 0, 3))]
    pooled = np.concatenate(draws, axis=2)
    return {item: _plots(item, sides, len(draws)) for item, sides in zip(items, pooled, strict=True)}


def _plots(item: str, sides: np.ndarray, draws: int) -> list[Picture]:
    pictures: list[Picture] = []
    scores, times = sides
    has_score, has_time = np.isfinite(scores[:, 0]), np.isfinite(times[:, 0])
    if has_score.sum() >= _BINS:
        with drawing(pictures, f"{item}: scores") as plot:
            expected, observed, _ = scores[has_score].T
            _binned(plot, expected, expected, observed, draws)
            plot.set(xlabel="expected score", ylabel="mean score")
    if has_time.sum() >= _BINS:
        with drawing(pictures, f"{item}: times") as plot:
            _, observed, replicated = times[has_time].T
            edges = np.linspace(observed.min() - 0.1, observed.max() + 0.1, 31)
            counts = (np.histogram(each, edges)[0] / draws for each in (observed, replicated))
            plot.stairs(next(counts), np.exp(edges), fill=True, alpha=0.6, label="observed")
            plot.stairs(next(counts), np.exp(edges), color="black", label="expected")
            in_seconds(plot)
            plot.set(ylabel="persons")
            plot.legend()
    if (both := has_score & has_time).sum() >= _BINS:
        with drawing(pictures, f"{item}: scores by time") as plot:
            _binned(plot, times[both, 1] - times[both, 0], scores[both, 0], scores[both, 1], draws)
            plot.set(xlabel="log time, less the expected", ylabel="mean score")
            plot.locator_params("x", nbins=4)
    return pictures


def _binned(plot: Axes, x: np.ndarray, expected: np.ndarray, observed: np.ndarray, draws: int) -> None:
    """Means in bins of equal size. The bars reach two standard errors."""
    bins = np.array_split(np.argsort(x), _BINS)
    middle, line, points = ([each[at].mean() for at in bins] for each in (x, expected, observed))
    errors = [2 * observed[at].std() * np.sqrt(draws / len(at)) for at in bins]
    plot.plot(middle, line, color="black", linewidth=1, label="expected")
    plot.errorbar(middle, points, errors, fmt="o", markersize=3, linewidth=1, label="observed")
    plot.legend()
