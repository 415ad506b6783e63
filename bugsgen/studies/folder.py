"""A study on disk: what it is, and a file for each finished replication."""

import json
import re
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bugsgen.errors import DataError
from bugsgen.files import prepare_folder, read_text, write_text
from bugsgen.language.loader import parse
from bugsgen.language.writer import standalone
from bugsgen.model.keys import DataKeys, SampleKeys
from bugsgen.model.model import Model
from bugsgen.model.priors import RELATIVE
from bugsgen.studies.plan import Condition
from bugsgen.studies.replication import Record
from bugsgen.studies.tabulation import Study, tabulate

_FORMAT_VERSION = 2  # in format 1, the priors that a model did not state were the paper's
_DESCRIPTION = "study.json"


def describe(condition: Condition, keys: dict[str, SampleKeys]) -> dict[str, Any]:
    """All that a condition's results depend on, besides the seed."""
    frame, truth = condition.scenario.administration, condition.scenario.truth

    def as_text(model: Model) -> str:
        return standalone(replace(model, items=frame.model.items, data=DataKeys()))

    return {
        "varied values": condition.labels,
        "models": {"": as_text(frame.model)}
        | {name: as_text(model) for name, model in condition.models.items()},
        "persons, missing share or covariates": [
            frame.persons,
            frame.missing,
            {name: str(law) for name, law in {**frame.person_covariates, **frame.item_covariates}.items()},
        ],
        "true values": [
            {
                name: " ".join(f"{x:.12g}" for x in each.ravel())
                for name, each in truth.given.items()
                if not np.isnan(each).all()
            },
            {name: str(law) for name, law in truth.laws.items()},
        ],
        "sample keys": {name: asdict(each) for name, each in keys.items()},
    }


def _respelled(texts: dict[str, str]) -> dict[str, str]:
    """Models as this release writes them. Format 1 did not call a slope's prior relative, though it was."""
    plain = {
        name: re.sub(rf"(?m)^prior {RELATIVE}\((\w+)\)", r"prior \1", text) for name, text in texts.items()
    }
    return {name: standalone(parse(text)) for name, text in plain.items()}


def _read(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError:
        raise DataError("this file is damaged; remove it, and run the study again", str(path)) from None


class StudyFolder:
    """This is the folder in which a study keeps its design and each finished replication."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stored: Any = _read(path / _DESCRIPTION) if (path / _DESCRIPTION).exists() else None
        if self.stored is not None and self.stored.get("bugsgen_study") not in (1, _FORMAT_VERSION):
            raise DataError("this is not a study, or it needs a later bugsgen", str(path / _DESCRIPTION))

    @property
    def has_paper_defaults(self) -> bool:
        return self.stored is not None and self.stored["bugsgen_study"] == 1

    def ess(self, model: str) -> int | None:
        """The ESS that a model's fits here have run to, if one was recorded. Later ones keep to it."""
        return self.stored["conditions"][0]["sample keys"].get(model, {}).get("ess") if self.stored else None

    def claim(self, seed: int, conditions: list[dict[str, Any]]) -> None:
        """Begin the study here, or make sure that the one here is the same."""
        if self.stored is None:
            if self.path.is_dir() and any(not each.name.startswith(".") for each in self.path.iterdir()):
                raise DataError("this folder holds other files; choose an empty or a new one", str(self.path))
            prepare_folder(self.path)
            self.stored = {"bugsgen_study": _FORMAT_VERSION, "seed": seed, "conditions": conditions}
            write_text(self.path / _DESCRIPTION, json.dumps(self.stored, indent=1))
        elif changed := self._change(seed, conditions):
            cause = f"the study in this folder has other {changed}; a changed design needs a new folder"
            raise DataError(cause, str(self.path))
        prepare_folder(self.path / "replications")

    def _change(self, seed: int, conditions: list[dict[str, Any]]) -> str | None:
        if seed != self.stored["seed"]:
            return "seeds"
        if len(conditions) != len(self.stored["conditions"]):
            return "varied values"
        for ours, theirs in zip(conditions, self.stored["conditions"], strict=True):
            # Another release may have spelled the same models differently.
            for key, value in ours.items():
                if value != theirs[key] and (key != "models" or _respelled(value) != _respelled(theirs[key])):
                    return "models or priors" if key == "models" else key
        return None

    def file(self, condition: int, number: int) -> Path:
        return self.path / "replications" / f"{condition + 1:04}-{number:06}.json"

    def records(self) -> list[Record]:
        return [_read(path) for path in sorted(self.path.glob("replications/[0-9]*.json"))]


def load_study(folder: str | PathLike[str]) -> Study:
    """The tables of the replications that a study's folder holds so far."""
    records = StudyFolder(Path(folder)).records()
    if not records:
        raise DataError("there is no finished replication of a study here", str(folder))
    return tabulate(records)
