"""What a generated folder remembers, so that `collect` can check a run and label it."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.errors import DataError
from bugsgen.files import read_text, replacing
from bugsgen.language.loader import parse
from bugsgen.language.writer import standalone
from bugsgen.likelihood.design import Design
from bugsgen.model.keys import SampleKeys

MANIFEST = "bugsgen.npz"
_FORMAT_VERSION = 1


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Manifest:
    design: Design
    to: str
    tuned: bool
    keys: SampleKeys  # with every length settled
    digests: dict[str, str]  # of the text of each generated file

    def changed(self, folder: Path, name: str) -> bool:
        """Whether a file differs from what was generated, in more than its line endings."""
        return digest(read_text(folder / name)) != self.digests.get(name)

    def write(self, folder: Path) -> None:
        model, data = self.design.model, self.design.data
        facts = {
            "format": _FORMAT_VERSION,
            "name": model.name,
            "source": model.source,
            "model": standalone(model),
            "persons": data.persons,
            "columns": [data.person_columns, data.item_columns],
            "to": self.to,
            "tuned": self.tuned,
            "keys": asdict(self.keys),
            "digests": self.digests,
        }
        arrays: dict[str, Any] = {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}
        for side, cells in data.cells.items():
            arrays |= {f"{side}_{field}": values for field, values in vars(cells).items()}
        with replacing(folder / MANIFEST) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            with np.load(folder / MANIFEST) as file:
                arrays = dict(file)
            facts = json.loads(arrays["facts"].tobytes())
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            cause = f"there is no whole {MANIFEST} here, so this is not a folder from `bugsgen generate -o`"
            raise DataError(cause, str(folder)) from None
        if facts["format"] > _FORMAT_VERSION:
            raise DataError(f"format {facts['format']} needs a later bugsgen", str(folder))
        model = replace(parse(facts["model"]), name=facts["name"], source=facts["source"])
        cells = {
            side.role.name: Cells(
                *(arrays[f"{side.role.name}_{field}"] for field in ("person", "item", "value"))
            )
            for side in model.sides
        }
        data = Data(tuple(facts["persons"]), model.items or (), cells, model.data, *facts.get("columns", ()))
        return cls(
            Design(model, data), facts["to"], facts["tuned"], SampleKeys(**facts["keys"]), facts["digests"]
        )
