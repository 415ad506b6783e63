"""What a generated folder remembers, so that `collect` can check a run and label it."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bugsgen.errors import DataError
from bugsgen.files import read_text, replacing
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.serialising import packed, unpacked
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.keys import SampleKeys
from bugsgen.targets.tools import TARGETS, printer_for

MANIFEST = "bugsgen.npz"
_FORMAT_VERSION = 2


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Manifest:
    """A manifest is the design and the settings that a folder was generated from."""

    design: Design
    to: str
    tuned: bool
    keys: SampleKeys  # with every length settled
    digests: dict[str, str]  # of the text of each generated file

    def changed(self, folder: Path, name: str) -> bool:
        """Whether a file differs from what was generated, in more than its line endings."""
        return digest(read_text(folder / name)) != self.digests.get(name)

    def is_edited(self, folder: Path) -> bool:
        """Whether the code or the data have changed. The script and the starting values do not count."""
        target = TARGETS[self.to]
        return any(self.changed(folder, name) for name in (target.code_file, f"data{target.suffix}"))

    def working_names(self) -> set[str]:
        """The names in the generated code that a result does not have. They would crowd an edited run's."""
        code = re.sub(r"(#|//).*", "", printer_for(self.to, self.tuned)(self.design).code())
        return set(re.findall(r"\b\w+\b(?!\()", code)) - self.design.shapes.keys()

    def write(self, folder: Path) -> None:
        texts, labelled = packed(self.design)
        settings = {"to": self.to, "tuned": self.tuned, "keys": asdict(self.keys), "digests": self.digests}
        facts = json.dumps({"format": _FORMAT_VERSION, **texts, **settings})
        arrays: dict[str, Any] = {name: values for name, (_, values) in labelled.items()}
        arrays["facts"] = np.frombuffer(facts.encode(), np.uint8)
        with replacing(folder / MANIFEST) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        try:
            with np.load(folder / MANIFEST) as file:
                arrays = dict(file)
            facts = json.loads(arrays["facts"].tobytes())
        except OSError, ValueError, KeyError, EOFError, BadZipFile:
            cause = f"there is no whole {MANIFEST} here, so this is not a folder from `bugsgen generate -o`"
            raise DataError(cause, str(folder)) from None
        if facts["format"] > _FORMAT_VERSION:
            raise DataError(f"format {facts['format']} needs a later bugsgen", str(folder))
        design = unpacked(facts, _from_format_1(facts, arrays) if facts["format"] == 1 else arrays)
        return cls(design, facts["to"], facts["tuned"], SampleKeys(**facts["keys"]), facts["digests"])


def _from_format_1(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """It named cells after their side, and kept labels and covariates among the facts."""
    found = {"person": np.array(facts["persons"])}
    for role in (ACCURACY, TIME):
        for old, new in (("person", "_person"), ("item", "_item"), ("value", "")):
            if f"{role.name}_{old}" in arrays:
                found[role.outcome + new] = arrays[f"{role.name}_{old}"]
    for kind, columns in zip(("person", "item"), facts.get("columns", ()), strict=False):
        found |= {
            f"{kind}_column": np.array(list(columns)),
            f"{kind}_covariates": np.array([*columns.values()]),
        }
    return found
