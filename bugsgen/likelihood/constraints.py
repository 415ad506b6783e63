"""How a model is identified, in words."""

import numpy as np

from bugsgen.errors import listing
from bugsgen.likelihood.anchoring import anchor_lines
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.shearing import open_coefficients
from bugsgen.model.layout import Layout
from bugsgen.model.model import Model
from bugsgen.model.side import Side

_TIES = {
    "mu_rapid": "it is under the least xi, which tells the guesses from the rest",
    "slip": "guess < 1 - slip, which tells having the attributes from lacking them",
    "effect": "one more attribute never lowers the chance, which tells having it from lacking it",
}


def constraints(subject: Layout | Design) -> list[str]:
    """How the model is identified. A layout alone gives what does not depend on the data."""
    layout = subject.layout if isinstance(subject, Design) else subject
    model, population = layout.model, layout.population
    traits = np.array(population.trait_labels)
    anchored = np.concatenate([layout.anchored(side) for side in model.sides])
    unpinned = np.concatenate([layout.unpinned(side) for side in model.sides])
    measured = np.concatenate([layout.loadings[side.role].any(axis=0) for side in model.sides])
    specific = ~np.concatenate([population.takes_mean(side)[0] for side in model.sides])
    among = f" in the reference group, {layout.coords['group'][0]}" if model.groups else ""
    among += " on average over the classes" * bool(model.classes)
    if model.occasions:
        among = f" on the first occasion{among}"
    given = " where the covariates are at their centres and references" if population.regressed else ""
    loaded = [
        population.labels[each.reference]
        for each in layout.scales
        if each.reference >= population.trait_count
    ]
    lines = {
        f"the population mean is 0{among}{given}": traits[~anchored & ~specific],
        "the mean is 0 for everyone": traits[specific],
        "the fixed items set the origin, so the mean is free": traits[anchored],
        "a loading is fixed, so the variance is free": traits[~unpinned & measured],
        f"every slope is free, so each draw is rescaled to a variance of 1{among}": traits[unpinned],
        f"every loading is free, so each draw is rescaled to a variance of 1{among}": np.array(loaded),
    }
    stated = [f"{listing(names)}: {text}" for text, names in lines.items() if len(names)]
    for side in model.sides:
        for k in open_coefficients(subject, side) if isinstance(subject, Design) else ():
            label, general = traits[population.trait_positions(side)[0, [k, 0]]]
            stated.append(f"{label}: the slopes are free, so it is uncorrelated with {general}{among}")
        for number, label in enumerate(_column_meanings(model, side), 1):
            stated.append(f"x{number} of {side.role.name}: {label}")
    stated += [f"{name}: {text}" for name, text in _TIES.items() if name in layout.ties]
    if model.classes:
        stated.append(
            "class: each has a mean ability of 0, and other means that sum to 0; the largest comes first"
        )
    for label in model.profiles.labels if model.profiles else ():
        stated += [f"alpha: no item tells {listing(label.split('|'))} apart"] * ("|" in label)
    for name, dif in model.dif.items():
        if dif.exceptions:
            pairs = listing(f"{item} in {level}" for item, level in dif.exceptions)
            stated.append(
                f"dif_{name}: none for {pairs}; {name} is that of the first group that has the item"
            )
    return stated + anchor_lines(layout)


def _column_meanings(model: Model, side: Side) -> list[str]:
    """What each column of a side's design matrix holds."""
    return [
        f"{label} less {term.centre:.4g}" if term.centre else label
        for term in model.cell_terms(side)
        for label in term.labels
    ]
