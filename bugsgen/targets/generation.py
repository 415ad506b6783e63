"""`generate`: a model as code for another program, or as a folder that it runs."""

from os import PathLike
from pathlib import Path
from typing import Any

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Tabular
from bugsgen.data.survey import refuse_survey
from bugsgen.errors import ModelError, listing
from bugsgen.language.keys import override
from bugsgen.likelihood.identification import check_priors
from bugsgen.likelihood.preparation import design_for
from bugsgen.model.block import unsettled_advice
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.targets.folder import write_folder
from bugsgen.targets.tools import printer_for


def generate(
    model: Model,
    to: str = "jags",
    *,
    tuned: bool = False,
    output: str | PathLike[str] | None = None,
    data: Data | Tabular | None = None,
    **keys: Any,
) -> str:
    """The model's code for `jags`, `openbugs`, `nimble` or `stan`; with `tuned`, as `fit` runs it in JAGS.

    With `output`, also write a folder there that the tool runs as it is. `data` is then as for `fit`, and
    the keyword arguments are the `sample` keys chains, burnin, draws, thin and seed. Printing alone reads
    the data only where the code depends on them: for the tuned form, covariates of cells, and categories
    or occasions that are not stated.
    """
    printer, settings = printer_for(to, tuned), override(model.sample, keys)
    refuse_survey(data.keys if isinstance(data, Data) and data.survey else model.data, "generated code")
    unsettled = [block for side in model.sides for block in side.blocks if block.unsettled]
    unordered = model.occasions if model.occasions and not model.occasions.levels else None
    reads_data = tuned or unsettled or unordered or model.all_cell_terms
    given = [
        key for key, value in (keys | {"data": None if reads_data else data}).items() if value is not None
    ]
    if output is None and given:
        raise ModelError(f"{listing(given)} would have no effect without a folder to write (-o, or output=)")
    if adaptive := [key for key in given if key in ("engine", "ess", "max_minutes")]:
        raise ModelError(
            f"{listing(adaptive)} would have no effect: a folder runs a fixed length in its own tool"
        )
    has_data = data is not None or model.data.file or model.data.time_file
    if output is None and not (reads_data and has_data):
        if unsettled:
            raise ModelError(f"without data, {unsettled_advice(unsettled[0])}", unsettled[0].place)
        if unordered:
            raise ModelError("without data, list the occasions, as in levels = [1, 2, 3]", unordered.place)
        for term in (term for term in model.all_cell_terms if not term.levels and term.centre is None):
            raise ModelError(
                "the code for a covariate of cells depends on its values; give the data", term.place
            )
        check_priors(Layout(model))
        return printer(model).code()
    design = design_for(model, data)
    if output is not None:
        write_folder(Path(output), design, to, tuned, settings)
    return printer(design).code()
