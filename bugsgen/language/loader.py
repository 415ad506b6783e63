"""From the text of an .irt file to checked models."""

from os import PathLike
from pathlib import Path

from bugsgen.errors import ModelError, listing, unknown
from bugsgen.files import read_text
from bugsgen.language.resolver import resolve
from bugsgen.language.syntax import Source
from bugsgen.model.model import Model


def parse(text: str, model: str | None = None) -> Model:
    """The model that `text` declares; `model` picks one of several. Paths start at the working folder."""
    return pick(resolve(Source(text, "<text>"), None), model)


def load(path: str | PathLike[str], model: str | None = None) -> Model:
    """The model in an .irt file; `model` picks one of several."""
    return pick(load_all(path), model)


def load_all(path: str | PathLike[str]) -> dict[str, Model]:
    """Every model in an .irt file, by name."""
    path = Path(path)
    return resolve(Source(read_text(path), str(path)), path)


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
