"""From a model and the data of a call to a design that can be fitted."""

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Tabular
from bugsgen.data.settling import settle
from bugsgen.data.suiting import data_for
from bugsgen.likelihood.anchoring import check_anchors, check_answered
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.identification import check_identified
from bugsgen.model.model import Model


def design_for(model: Model, data: Data | Tabular | None) -> Design:
    """The model laid over the data that a call was given, if together they can be fitted."""
    checked = data_for(model, data)
    design = Design(settle(model, checked), checked)
    check_anchors(design.layout)
    check_answered(design)
    check_identified(design)
    return design
