"""From the text of an .irt file to checked models."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from bugsgen.errors import ModelError, listing, unknown
from bugsgen.files import read_text
from bugsgen.language.qmatrices import as_statement
from bugsgen.language.resolver import resolve
from bugsgen.language.syntax import Source
from bugsgen.model.model import Model

if TYPE_CHECKING:
    from pandas import DataFrame

type QMatrices = Mapping[str, DataFrame]


def parse(text: str, model: str | None = None, *, qmatrices: QMatrices | None = None) -> Model:
    """The model that `text` declares; `model` picks one of several. Paths start at the working folder.

    `qmatrices` gives DataFrames under the names by which the text uses them, as in rasch(Q).
    """
    return pick(resolve(Source(_with(text, qmatrices), "<text>"), None), model)


def load(path: str | PathLike[str], model: str | None = None, *, qmatrices: QMatrices | None = None) -> Model:
    """The model in an .irt file; `model` and `qmatrices` are as for `parse`."""
    return pick(load_all(path, qmatrices), model)


def load_all(path: str | PathLike[str], qmatrices: QMatrices | None = None) -> dict[str, Model]:
    """Every model in an .irt file, by name."""
    path = Path(path)
    return resolve(Source(_with(read_text(path), qmatrices), str(path)), path)


def _with(text: str, qmatrices: QMatrices | None) -> str:
    return text + "".join(as_statement(name, frame) for name, frame in (qmatrices or {}).items())


def has_experiment(text: str) -> bool:
    return any(statement.data in ("simulate", "study") for statement in Source(text, "").statements())


def pick(models: dict[str, Model], name: str | None) -> Model:
    if name is None:
        if len(models) > 1:
            raise ModelError(f'pick one of {listing(models)} with --model NAME (in Python, model="NAME")')
        (name,) = models
    if name not in models:
        raise ModelError(unknown("model", name, models))
    return models[name]
