"""`generate`: a model as code for another program."""

from bugsgen.errors import ModelError, unknown
from bugsgen.model.model import Model
from bugsgen.targets.bugs import Literal
from bugsgen.targets.tuned import Tuned


def generate(model: Model, to: str = "jags", *, tuned: bool = False) -> str:
    """The model's code: as the paper writes it, or with `tuned` as `fit` runs it."""
    if to != "jags":
        raise ModelError(unknown("target", to, ["jags"]))
    return (Tuned if tuned else Literal)(model).code()
