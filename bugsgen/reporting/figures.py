"""The report's figures."""

import base64
import io
import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bugsgen.analysis.curves import item_curves
from bugsgen.analysis.parameters import free_parameters
from bugsgen.analysis.posterior import Posterior
from bugsgen.model.family import ACCURACY, TIME

_STYLE: Any = {
    "text.parse_math": False,  # a name with $ in it stays text
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "bugsgen",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_ACROSS, _MOST_PANELS, _MOST_NAMED = 4, 16, 10


class Plate:
    """A grid of panels, which `drawing` turns into an image that a page can hold."""

    def __init__(self, count: int, across: int) -> None:
        across = min(count, across)
        down = -(-count // across)
        self.figure = Figure((min(10.4, 3.6 * across), 2.6 * down), layout="constrained")
        self.panels = [self.figure.add_subplot(down, across, at + 1) for at in range(count)]
        self.address = ""


@contextmanager
def drawing(count: int, across: int = _ACROSS) -> Iterator[Plate]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield (plate := Plate(count, across))
        plate.figure.savefig(svg := io.BytesIO(), format="svg", dpi=130, metadata={"Date": None})
    plate.address = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def short(name: str, most: int = 28) -> str:
    """A name that fits a panel, without the characters that XML forbids."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def ability_against_speed(posterior: Posterior, persons: pd.DataFrame) -> str | None:
    model = posterior.design.model
    if not (accuracy := model.side(ACCURACY)) or not (time := model.side(TIME)):
        return None
    abilities, speeds = accuracy.dimensions, time.dimensions
    pairs = (
        [(each, each) for each in abilities]
        if set(abilities) == set(speeds)
        else itertools.product(abilities, speeds)
    )
    first = "".join(f"{label}, " for label in model.population.occasion_labels[:1])
    labels = [(f"theta[{first}{ability}]", f"tau[{first}{speed}]") for ability, speed in pairs][:_MOST_PANELS]
    correlations = posterior.variables["Cor_person"].mean(("chain", "draw"))
    with drawing(len(labels)) as plate:
        for panel, (ability, speed) in zip(plate.panels, labels, strict=True):
            panel.scatter(
                persons[f"{ability}_mean"],
                persons[f"{speed}_mean"],
                s=5,
                alpha=0.35,
                linewidths=0,
                rasterized=True,
            )
            by_group = np.ravel(correlations.loc[..., ability, speed])
            panel.set(
                xlabel=short(ability), ylabel=short(speed), title=f"population correlation {by_group[0]:.2f}"
            )
    return plate.address


def curves_and_information(posterior: Posterior) -> str | None:
    design = posterior.design
    if not (side := design.model.side(ACCURACY)):
        return None
    dimensions = side.measured[:_MOST_PANELS]
    q = design.layout.loadings[ACCURACY]
    population = design.population
    covariance = population.covariance(population.of_group(posterior.means, 0))
    variances = np.diag(covariance)[population.positions(side)]
    with drawing(2 * len(dimensions), across=2 if len(dimensions) == 1 else _ACROSS) as plate:
        for k, dimension in enumerate(dimensions):
            abilities = np.linspace(-3, 3, 61) * np.sqrt(variances[k])
            items = np.flatnonzero(q[:, k])
            expected, information = (each[items].T for each in item_curves(posterior, k, abilities))
            left, right = plate.panels[2 * k : 2 * k + 2]
            few = len(items) <= _MOST_NAMED
            style: Any = {"linewidth": 1} if few else {"linewidth": 0.5, "color": "C0", "alpha": 0.4}
            lines = left.plot(abilities, expected, **style)
            right.plot(abilities, information, **style)
            right.plot(abilities, information.sum(axis=1), color="black")
            if few:
                left.legend(
                    lines, [short(design.data.items[at], 14) for at in items], fontsize=6, frameon=False
                )
            left.set(xlabel=short(f"theta[{dimension}]"), ylabel="expected score")
            right.set(xlabel=short(f"theta[{dimension}]"), ylabel="information")
    return plate.address


def traces(posterior: Posterior, estimates: pd.DataFrame) -> str:
    """Of the parameters with the highest R-hat and the lowest ESS."""
    labels, draws = free_parameters(posterior.result)
    free = estimates.loc[labels].reset_index()
    worst = list(dict.fromkeys([*free.nlargest(3, "r_hat").index, *free.sort_values("ess_bulk").index]))[:6]
    with drawing(len(worst), across=3) as plate:
        for panel, at in zip(plate.panels, worst, strict=True):
            panel.plot(draws[at].T, linewidth=0.5, alpha=0.8, rasterized=True)
            facts = f"R-hat {free['r_hat'][at]:.3f}, ESS {free['ess_bulk'][at]:.0f}"
            panel.set(title=f"{short(labels[at], 48)}\n{facts}", xlabel="draw")
    return plate.address
