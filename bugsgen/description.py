"""What `check` says about a model and its data, and `families` about the measurement models."""

from bugsgen.data.dataset import Data
from bugsgen.data.reader import Source
from bugsgen.families import FAMILIES
from bugsgen.language.measurements import options_of
from bugsgen.likelihood.identification import constraints, design_for, doubts
from bugsgen.model.block import Block
from bugsgen.model.family import Family
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.model.priors import stated


def check(model: Model, data: Data | Source | None = None) -> str:
    """Validate a model with its data, and describe the equations, priors, identification and data."""
    if data is None and model.data.file is None and model.data.time_file is None:
        return f"{_describe(Layout(model))}\nData\n  none given"
    design = design_for(model, data)
    notes = [f"Warning: {doubt}" for doubt in doubts(design)]
    return "\n".join([_describe(design.layout), str(design.data), *notes])


def _describe(layout: Layout) -> str:
    return "\n  ".join([f"{layout.model}\nIdentification", *constraints(layout)])


def catalogue() -> str:
    """Each family with its options, equation, parameters and default priors."""
    return "\n".join(
        _entry(each) for each in sorted(FAMILIES.values(), key=lambda each: (each.role.name, each.name))
    )


def _entry(family: Family) -> str:
    defaults = {
        name: each.default for name, each in family.arguments.items() if each.default is not each.empty
    }
    options = [f"{name}={str(defaults.get(name, '...')).lower()}" for name in options_of(family)]
    # Every switch is on, so that every parameter shows.
    shown = {
        name: True if isinstance(defaults.get(name), bool) else defaults.get(name, 3)
        for name in options_of(family)
        if name in family.arguments
    }
    block = Block(family, shown, None, dimensions=2 if "dimensions" in family.arguments else 1)
    lines = [
        f"{family.role.name} ~ {family.name}({', '.join(['Q', *options])})",
        family.summary,
        block.equation,
    ]
    for name, parameter in block.parameters.items():
        prior = stated(family.role.mean_name if parameter == family.role.location else name, parameter.prior)
        lines.append(f"{name}: {parameter.meaning}; {prior}")
    return "\n    ".join(lines) + "\n"
