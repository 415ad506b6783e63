"""A folder that another tool runs as it is."""

import csv
import io
import math
from dataclasses import replace
from pathlib import Path

from bugsgen.errors import DataError, warn
from bugsgen.files import prepare_folder, write_text
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import seed_for, starts
from bugsgen.model.keys import SampleKeys
from bugsgen.rendering import render
from bugsgen.tables import inert
from bugsgen.targets.bugs import jags_generator
from bugsgen.targets.manifest import MANIFEST, Manifest, digest
from bugsgen.targets.tools import TARGETS, printer_for

_PAPER_CHAINS, _PAPER_BURNIN, _PAPER_DRAWS = 2, 5000, 5000
_MOST_NUMBERS = 10_000_000  # in the output of all chains, at about 20 bytes each
_FEWEST_DRAWS = 100


def write_folder(folder: Path, design: Design, to: str, tuned: bool, keys: SampleKeys) -> None:
    target, printer = TARGETS[to], printer_for(to, tuned)(design)
    saved = printer.saved()
    seed, chains = seed_for(keys), keys.chains or _PAPER_CHAINS
    draws, thin = _lengths(keys, chains * sum(map(math.prod, saved.values())))
    burnin = _PAPER_BURNIN if keys.burnin is None else keys.burnin
    chain_starts = starts(design, chains, seed)
    context = {
        "target": target,
        "glm": True,
        "chains": range(1, chains + 1),
        "burnin": burnin,
        "draws": draws,
        "thin": thin,
        "seed": seed,
        "seeds": [start.seed for start in chain_starts],
        "monitored": [*saved, *printer.bookkeeping],
        "outcomes": printer.observed,
    }
    texts = {
        target.code_file: printer.code(),
        f"data{target.suffix}": target.write_values(printer.data()),
        target.script: render(f"{target.script}.j2", **context),
        "README.txt": render("README.txt.j2", **context),
        "index.csv": _index(design),
    }
    for chain, start in enumerate(chain_starts, 1):
        generator = jags_generator(start.seed) if target.seeded_by_inits else {}
        texts[f"inits{chain}{target.suffix}"] = target.write_values({**printer.inits(start), **generator})
    settled = replace(keys, chains=chains, burnin=burnin, draws=draws, thin=thin, seed=seed)
    digests = {name: digest(text) for name, text in texts.items()}
    _write(folder, texts, Manifest(design, to, tuned, settled, digests))


def _lengths(keys: SampleKeys, numbers: int) -> tuple[int, int]:
    """Draws and thinning, given how many numbers one draw of all chains writes."""
    if keys.draws is None:
        # All variables are thinned together, so that draws stay paired.
        factor = math.ceil(_PAPER_DRAWS / max(_MOST_NUMBERS // numbers, _FEWEST_DRAWS))
        return _PAPER_DRAWS // factor, keys.thin * factor
    if keys.draws * numbers > 5 * _MOST_NUMBERS:
        size = 20 * keys.draws * numbers / 1e9
        warn(f"this run will write about {size:.0f} GB; keep fewer draws, and thin more")
    return keys.draws, keys.thin


def _index(design: Design) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["kind", "index", "name"])
    for kind, names in design.coords.items():
        if not kind.endswith("2"):  # a matrix's second dim repeats its first
            writer.writerows([kind, index, inert(name)] for index, name in enumerate(names, 1))
    return text.getvalue()


def _write(folder: Path, texts: dict[str, str], manifest: Manifest) -> None:
    prepare_folder(folder)
    earlier = Manifest.read(folder) if (folder / MANIFEST).exists() else None
    for name in texts:
        if (folder / name).exists() and (earlier is None or earlier.changed(folder, name)):
            cause = (
                "this file would be lost, as it is not as bugsgen wrote it; move it, or choose another folder"
            )
            raise DataError(cause, str(folder / name))
    for name, text in texts.items():
        write_text(folder / name, text)
    manifest.write(folder)
