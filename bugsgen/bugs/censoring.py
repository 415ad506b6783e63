"""Where a censored node starts. JAGS would put it at its distribution's centre, outside its bounds."""

import numpy as np

from bugsgen.bugs.differences import COUNTS
from bugsgen.bugs.program import Program, Relation
from bugsgen.bugs.values import Arrays
from bugsgen.language.syntax import Node


def starts_inside(program: Program, relation: Relation, data: Arrays) -> np.ndarray:
    """For each entry of a node of the data. It is NaN where a bound is neither a number nor data."""
    shape, subscripts = data[relation.name].shape, relation.target.children[1:]
    counters = {
        program.words(each): index for each, index in zip(subscripts, np.indices(shape), strict=False) if each
    }

    def value(bound: Node) -> np.ndarray:
        try:
            if getattr(bound, "data", None) != "variable":
                return np.full(shape, float(program.words(bound)))
            name, *own = bound.children
            return data[name][*(counters[program.words(each)] for each in own)] + np.zeros(shape)
        except ValueError, LookupError, AttributeError:
            return np.full(shape, np.nan)

    _, lower, upper = relation.node.children[2].children
    if lower and upper:
        start = (value(lower) + value(upper)) / 2
    else:
        start = value(lower or upper)
        start = start + (0.01 if lower else -0.01) * np.where(start == 0, 1, abs(start))
    return start.round() if relation.distribution in COUNTS else start
