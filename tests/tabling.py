"""What the tests of reading share."""

from pathlib import Path

import numpy as np
import pandas as pd

import bugsgen

JOINT = "accuracy ~ rasch; time ~ lognormal; data { time_unit = seconds }"


def grid(data, side="accuracy"):
    """A side as a table of persons by items, with times in seconds."""
    values = np.full((len(data.persons), len(data.items)), np.nan)
    cells = data.cells[side]
    values[cells.person, cells.item] = np.exp(cells.value) if side == "time" else cells.value
    return pd.DataFrame(values, data.persons, data.items)


def saved(name, text):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return name


def read(source, model=JOINT, **keys):
    """Data from a frame, a path, or the text of a file."""
    source = saved("d.csv", source) if isinstance(source, str) and "\n" in source else source
    return bugsgen.read_data(source, bugsgen.parse(model), **keys)


def assert_cells(data, responses, seconds=None):
    np.testing.assert_array_equal(grid(data), responses)
    if seconds is not None:
        np.testing.assert_allclose(grid(data, "time"), seconds)
