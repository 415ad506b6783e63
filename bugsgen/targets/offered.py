"""The data that code in any dialect may refer to, by their names in the code. Indices count from 1."""

from typing import Any

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.profiles import Attributes
from bugsgen.model.variable import Variable
from bugsgen.targets.parts import Part


def model_data(design: Design) -> dict[str, Any]:
    """The sizes, groups, Q-matrices, covariates, anchors and profiles."""
    model, layout = design.model, design.layout
    values = {
        "N": len(design.group),
        "I": len(layout.items),
        "G": design.population.count,
        "group": design.group + 1,
    }
    values |= {f"q_{role.trait}": q.astype(int) for role, q in layout.loadings.items() if q.size}
    for name, covariates in design.covariates.items():
        values[f"P_{name}"] = covariates.shape[1]
        values[f"sd_beta_{name}"] = design.covariate_sd(f"beta_{name}")
        if name not in design.data.cells:  # a covariate of cells goes with its part
            values[f"X_{name}"] = covariates
    for name in model.located:
        location = layout.item_variables[name]
        values[f"{name}_is_free"] = location.free.astype(int)
        values[f"{name}_fixed"] = np.nan_to_num(location.fixed)
    if profiles := model.profiles:
        values["pattern"] = profiles.patterns
    if isinstance(profiles, Attributes):
        values["q_alpha"] = model.sides[0].needs(layout.items).astype(int)
        values["profile_set"] = np.array(profiles.alike) + 1
        values["profile_peers"] = np.bincount(profiles.alike)[list(profiles.alike)]
    return values


def cell_data(design: Design, part: Part) -> dict[str, Any]:
    """A part's outcomes, with each cell's place and covariates."""
    name, cells = part.name, part.cells(design)
    values = {
        f"N_{name}": len(cells),
        f"{name}_person": cells.person + 1,
        f"{name}_item": cells.item + 1,
        f"{name}_group": design.group[cells.person] + 1,
    }
    if part.is_observed:
        values[name] = cells.value
    values |= {f"{name}_{column}": each for column, each in cells.columns.items()}
    if cells.occasion is not None:
        values[f"{name}_occasion"] = cells.occasion + 1
        values[f"{name}_sitting"] = design.data.sittings(cells) + 1
    return values


def pool_data(name: str, stem: str, variable: Variable) -> dict[str, Any]:
    """A variable's constants, and each entry's place in its pool. `stem` is the node that has its prior."""
    values = {
        f"N_{stem}_free": variable.free.sum(),
        f"N_{stem}_fixed": len(variable.constants),
        f"{stem}_fixed": variable.constants,
        f"{stem}_at": variable.index + 1,
    }
    if stem != name:
        values[f"{name}_is_free"] = variable.free.astype(int)
    return values
