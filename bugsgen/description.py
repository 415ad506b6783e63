"""What `check` says about a model and its data, and `families` about the measurement models."""

import inspect
import warnings
from collections.abc import Iterator

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Tabular
from bugsgen.errors import DataWarning, listing
from bugsgen.families import FAMILIES
from bugsgen.language.measurements import options_of
from bugsgen.likelihood.constraints import constraints
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.identification import doubts
from bugsgen.likelihood.preparation import design_for
from bugsgen.model.block import Block
from bugsgen.model.dependence import MEANINGS
from bugsgen.model.family import ACCURACY, ROLES, TIME, Family
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.model.priors import stated
from bugsgen.model.profiles import Classes, HigherOrder, Saturated
from bugsgen.structures import STRUCTURES
from bugsgen.tables import to_number

_MOST_CODES = 10  # to be listed one by one
_PROFILES = {
    "structure alpha ~ saturated": Saturated,
    "structure alpha ~ higher_order": HigherOrder,
    "classes 2": Classes,
}


def check(model: Model, data: Data | Tabular | None = None) -> str:
    """Validate a model with its data, and describe the equations, priors, identification and data."""
    if data is None and model.data.file is None and model.data.time_file is None:
        return f"{_describe(Layout(model))}\nData\n  none given"
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # they are part of the text
        design = design_for(model, data)
    read = design.data
    sections = [_describe(design), str(read), _items(read), *_covariates(read)]
    return "\n".join([*sections, *(f"Warning: {doubt}" for doubt in (*read.reading.doubts, *doubts(design)))])


def _items(data: Data) -> str:
    """A row for each item, with what was read for it."""
    columns = {"item": list(data.items)}
    if ACCURACY.name in data.cells:
        values = [own.value for own in data.cells[ACCURACY.name].by_item(len(data.items))]
        columns["responses"] = [f"{len(own):,}" for own in values]
        columns["mean"] = [f"{own.mean():.2f}" if len(own) else "" for own in values]
        columns["codes"] = [_codes(own) for own in values]
    if TIME.name in data.cells:
        values = [own.value for own in data.cells[TIME.name].by_item(len(data.items))]
        columns["times"] = [f"{len(own):,}" for own in values]
        for name, statistic in (("least s", np.min), ("mean s", np.mean), ("most s", np.max)):
            columns[name] = [_brief(statistic(np.exp(own))) if len(own) else "" for own in values]
    padded = []
    for name, cells in columns.items():
        align = str.ljust if name in ("item", "codes") else str.rjust
        width = max(map(len, [name, *cells]))
        padded.append([align(cell, width) for cell in (name, *cells)])
    title = "Items, as the data name them" if data.reading.inferred else "Items"
    return "\n  ".join([title, *("  ".join(row).rstrip() for row in zip(*padded, strict=True))])


def _brief(value: float) -> str:
    """Four digits, but all of a code such as 99999."""
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _codes(values: np.ndarray) -> str:
    codes = np.unique(values)
    if len(codes) > _MOST_CODES:
        return f"{_brief(codes[0])} to {_brief(codes[-1])}"
    return " ".join(map(_brief, codes))


def _covariates(data: Data) -> Iterator[str]:
    by_cell = {name: each for cells in data.cells.values() for name, each in cells.columns.items()}
    if columns := [*data.person_columns.items(), *data.item_columns.items(), *by_cell.items()]:
        yield "Covariates and groups"
    for name, cells in columns:
        labels = np.unique(np.array(cells)).astype(str).tolist()
        values = np.array([to_number(label) for label in labels])
        yield f"  {name}: {_codes(values) if np.isfinite(values).all() else listing(labels)}"


def _describe(subject: Layout | Design) -> str:
    return "\n  ".join([f"{subject.model}\nIdentification", *constraints(subject)])


def catalogue() -> str:
    """Each family with its options, equation, parameters and default priors; and then each structure."""
    families = sorted(FAMILIES.values(), key=lambda each: (ROLES.index(each.role), each.name))
    structures = [
        f"structure theta ~ {name} (or tau)\n    {each.summary}\n" for name, each in STRUCTURES.items()
    ]
    dependences = [
        f"dependence on {name}\n    d[i] gains dependence[i] * z[n,i]; {text}\n"
        for name, text in MEANINGS.items()
    ]
    structures += [f"{line}\n    {inspect.getdoc(kind)}\n" for line, kind in _PROFILES.items()]
    return "\n".join([*map(_entry, families), *dependences, *structures])


def _entry(family: Family) -> str:
    defaults = {
        name: each.default for name, each in family.arguments.items() if each.default is not each.empty
    }
    options = [f"{name}={str(defaults.get(name, '...')).lower()}" for name in options_of(family)]
    # Every switch is on, so that every parameter shows.
    shown = {
        name: True if isinstance(defaults.get(name), bool) else defaults.get(name, 3)
        for name in options_of(family)
        if name in family.arguments and name != "centre"
    }
    terms = ((1,), (2,), (1, 2)) if family.has_attributes else ()
    block = Block(family, shown, None, dimensions=2 if "dimensions" in family.arguments else 1, terms=terms)
    lines = [
        f"{family.role.name} ~ {family.name}({', '.join(['Q', *options])})",
        family.summary,
        block.equation(),
    ]
    for name, parameter in block.parameters.items():
        prior = stated(f"mu_{name}" if parameter == family.role.location else name, parameter.prior)
        lines.append(f"{name}: {parameter.meaning}; {prior}")
    return "\n    ".join(lines) + "\n"
