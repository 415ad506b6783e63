"""What `check` says about a model and its data."""

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Source
from bugsgen.likelihood.identification import constraints, design_for, doubts
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model


def check(model: Model, data: Data | Source | None = None) -> str:
    """Validate a model with its data, and describe the equations, priors, identification and data."""
    if data is None and model.data.file is None and model.data.time_file is None:
        return f"{_describe(Layout(model))}\nData\n  none given"
    design = design_for(model, data)
    notes = [f"Warning: {doubt}" for doubt in doubts(design)]
    return "\n".join([_describe(design.layout), str(design.data), *notes])


def _describe(layout: Layout) -> str:
    return "\n  ".join([f"{layout.model}\nIdentification", *constraints(layout)])
