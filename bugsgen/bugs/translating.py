"""`translate`: BUGS code as JAGS code, or as a folder that JAGS runs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from bugsgen.bugs.program import Program
from bugsgen.bugs.translation import Translation
from bugsgen.bugs.values import Arrays, Given, listed, read_values
from bugsgen.errors import DataWarning, ModelError, listing, warn
from bugsgen.files import read_text, write_own
from bugsgen.language.syntax import Source
from bugsgen.rendering import render
from bugsgen.targets.bugs import jags_generator
from bugsgen.targets.datafiles import masked, r_dump

type Inputs = Given | Sequence[Given] | None

_FEWEST_CHAINS, _LENGTH = 2, 5000


def translated(model: str | PathLike[str], data: Inputs) -> Translation:
    source, values = Source(read_text(Path(model)), str(model)), read_values(*listed(data))
    program = Program(source, {name for name, each in values.items() if not np.isnan(each).any()})
    # A misspelled name would turn an observed node into one that is only predicted.
    if unused := [name for name in values if name not in program.names]:
        warn(f"the model does not use these data: {listing(unused)}", DataWarning)
    return Translation(program, values)


def initial_values(translation: Translation, inits: Inputs) -> list[Arrays]:
    """Those of each file, or else of one chain."""
    stated = [read_values(each) for each in listed(inits)] or [{}]
    if unused := sorted(set().union(*stated) - translation.program.stochastic):
        warn(f"these have initial values, but no distribution: {listing(unused)}")
    return [translation.inits(each) for each in stated]


def translate(
    model: str | PathLike[str],
    data: Inputs = None,
    inits: Inputs = None,
    *,
    output: str | PathLike[str] | None = None,
) -> str:
    """A file of OpenBUGS code as JAGS code. With `output`, also write a folder there that JAGS runs as it is.

    `data` and `inits` are as for `run`.
    """
    if output is None and inits is not None:
        raise ModelError("inits would have no effect without a folder to write (-o, or output=)")
    translation = translated(model, data)
    if output is None:
        return translation.code
    starts, program = initial_values(translation, inits), translation.program
    chains = range(1, max(len(starts), _FEWEST_CHAINS) + 1)
    monitored = [
        translation.name(name)
        for name in program.unobserved(translation.observed)
        if name in program.stochastic
    ]
    lengths = {"burnin": _LENGTH, "draws": _LENGTH, "thin": 1}
    texts = {
        "model.bug": translation.code,
        "data.R": r_dump(masked(translation.data)),
        "script.jags": render(
            "script.jags.j2", chains=chains, monitored=monitored, glm=translation.allows_glm, **lengths
        ),
    }
    for chain in chains:
        texts[f"inits{chain}.R"] = r_dump(masked(starts[(chain - 1) % len(starts)]) | jags_generator(chain))
    write_own({Path(output, name): text for name, text in texts.items()})
    return translation.code
