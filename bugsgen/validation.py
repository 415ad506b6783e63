"""What `check` says about a model and its data, and the doubts that `fit` repeats."""

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Source, data_for
from bugsgen.errors import listing
from bugsgen.model.model import Model


def check(model: Model, data: Data | Source | None = None) -> str:
    """Validate a model with its data, and describe the equations, priors, constraints and data."""
    if data is None and model.data.file is None and model.data.time_file is None:
        return f"{model}\nData\n  none given"
    checked = data_for(model, data)
    notes = [f"Warning: {doubt}" for doubt in doubts(model, checked)]
    return "\n".join([str(model), str(checked), *notes])


def doubts(model: Model, data: Data) -> list[str]:
    """Where the data say little, so that the priors will show in the estimates."""
    found = []
    for side in model.sides:
        observed = np.bincount(data.cells[side.role.name].item, minlength=len(data.items)) > 0
        if not observed.all():
            unseen = listing(data.items[at] for at in np.flatnonzero(~observed))
            found.append(f"no {side.role.name} is observed for {unseen}; the estimates there are the prior's")
        for dimension, count in zip(side.dimensions, observed @ side.loadings(data.items), strict=True):
            if count < 2:
                amount = "one" if count else "no"
                found.append(f"{side.role.dim} '{dimension}' has {amount} item, so it leans on the prior")
    return found
