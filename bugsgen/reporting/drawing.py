"""Each plot as an image of its own, so that a page can lay them out for a desk, a phone or paper."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, StrMethodFormatter

_STYLE: Any = {
    "text.parse_math": False,  # a name with $ in it stays text
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "bugsgen",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_WIDTH, _HEIGHT, _LINE = 3.5, 1.8, 0.15  # inches


@dataclass(frozen=True)
class Picture:
    """A picture is a plot's data address, with words for those who cannot see it."""

    address: str
    title: str


@contextmanager
def drawing(
    pictures: list[Picture], title: str, rows: Sequence[str] = (), series: Sequence[str] = ()
) -> Iterator[Axes]:
    """Axes whose plot is added to the pictures.

    `rows` label the vertical axis from the top. `series` name the sets of error bars that share each row.
    """
    labels = [textwrap.fill(short(row, 56), 28) for row in rows]
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    row_height = _LINE * max(lines, 0.35 * len(series))
    top = (0.27 if series else 0.15) + _LINE * (len(title.splitlines()) + len(series))
    height = top + 0.48 + (max(0.8, row_height * len(rows)) if rows else _HEIGHT)
    left = 0.06 + 0.017 * max(len(line) for label in labels for line in label.split("\n")) if rows else 0.2
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure((_WIDTH, height))
        axes = figure.add_axes((left, 0.48 / height, 0.96 - left, 1 - (top + 0.48) / height))
        figure.suptitle("\n".join(short(line, 48) for line in title.split("\n")), size=9, y=1 - 0.06 / height)
        if rows:
            axes.set_yticks(range(len(rows)), labels, size=7.5)
            axes.set_ylim(len(rows) - 0.5, -0.5)
            axes.locator_params("x", nbins=4)
        yield axes
        if series:
            corner = 0.5, 1 - 0.25 / height
            figure.legend(
                cast(Any, axes.containers),
                [short(each, 48) for each in series],
                loc="upper center",
                bbox_to_anchor=corner,
                labelspacing=0.2,
            )
        figure.savefig(svg := io.BytesIO(), format="svg", dpi=130, metadata={"Date": None})
    pictures.append(Picture("data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode(), title))


def short(name: str, most: int = 28) -> str:
    """A name that fits a plot, without the characters that XML forbids."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def mean_and_interval(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (chain, draw, ...): the means, and how far the 95% intervals reach below and above them."""
    mean = draws.mean(axis=(0, 1))
    return mean, abs(np.quantile(draws, [0.025, 0.975], axis=(0, 1)) - mean)


def in_seconds(axes: Axes) -> None:
    """Make the horizontal axis one of times, on a log scale with plain numbers."""
    axes.set(xscale="log", xlabel="seconds")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter=StrMethodFormatter("{x:g}"))
    axes.minorticks_off()
