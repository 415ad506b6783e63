"""Another tool's output files, read into a column of draws for each scalar."""

import re
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from bugsgen.errors import DataError
from bugsgen.files import read_text

type Columns = dict[tuple[str, tuple[int, ...]], np.ndarray]  # by name and index, which starts at 1

_STAN_STATS = {
    "divergent__": "diverging",
    "n_leapfrog__": "n_steps",
    "stepsize__": "step_size",
    "energy__": "energy",
    "lp__": "lp",
}


def _key(label: str, is_stan: bool = False) -> tuple[str, tuple[int, ...]]:
    """The name and index in `theta[3,1]`, where a name may hold dots, or in Stan's `theta.3.1`."""
    name, *index = label.split(".") if is_stan else re.split(r"[\[,]", label.removesuffix("]"))
    return name, tuple(map(int, index))


def _require(path: Path) -> Path:
    if not path.is_file() or not path.stat().st_size:
        raise DataError(
            "the run has not written this file: it has not been made, or it failed; see README.txt and "
            "the messages of the run",
            str(path),
        )
    return path


def _cut_short(path: Path) -> DataError:
    return DataError("this file is truncated or damaged; run the folder again", str(path))


def read_coda(folder: Path, chain: int) -> Columns:
    index = _require(folder / "CODAindex.txt")
    path = _require(folder / f"CODAchain{chain}.txt")
    try:
        rows = (line.split() for line in read_text(index).splitlines() if line.strip())
        spans = {_key(label): slice(int(first) - 1, int(last)) for label, first, last in rows}
        length = max(span.stop for span in spans.values())
    except ValueError:
        raise _cut_short(index) from None
    try:
        values = pd.read_csv(path, sep=r"\s+", header=None, usecols=[1], dtype=float)[1].to_numpy()
    except ValueError:
        raise _cut_short(path) from None
    with path.open("rb") as file:
        file.seek(-1, 2)
        if file.read() not in b"\r\n" or len(values) < length:
            raise _cut_short(path)
    if len(values) > length:
        raise _cut_short(index)
    return {key: values[span] for key, span in spans.items()}


def thinned_by_stan(folder: Path, chain: int) -> bool:
    """Whether Stan itself dropped iterations, and so their divergences, by the settings in its file."""
    with (folder / f"chain{chain}.csv").open(errors="replace") as file:
        settings = "".join(takewhile(lambda line: line.startswith("#"), file))
    return any(int(thin) > 1 for thin in re.findall(r"\bthin ?= ?(\d+)", settings))


def read_stan(folder: Path, chain: int) -> Columns:
    path = _require(folder / f"chain{chain}.csv")
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1000))
        if b"(Total)" not in file.read():  # CmdStan ends with its timings
            raise _cut_short(path)
    try:
        table = pd.read_csv(path, comment="#", dtype=float).rename(columns=_STAN_STATS)
    except ValueError:
        raise _cut_short(path) from None
    return {
        _key(label, True): column for label, column in zip(table.columns, table.to_numpy().T, strict=True)
    }
