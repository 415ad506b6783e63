"""The parameters that the likelihood reads, as one vector in which it is close to a quadratic."""

from types import ModuleType

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Array, Values
from bugsgen.model.scales import in_units
from bugsgen.model.variable import Variable

_STEP = 2**-10  # of an entry's own scale: shorter ones would meet the noise of single precision


class Points:
    """A point is the free entries of those parameters, in the units of results.

    It holds variances and covariances, since the likelihood is smooth in them even where one reaches a bound.
    The items' hierarchy is no part of it.
    """

    def __init__(self, design: Design) -> None:
        self.design, layout, matrix = design, design.layout, design.population.matrix
        unread = design.model.of_hierarchy
        variables = layout.item_variables | layout.independent
        variables |= {matrix: self._lower_triangle()} if matrix in layout.dims else {}
        self.variables = {name: each for name, each in variables.items() if name not in unread}
        self.squared = design.population.parameters_of("sigma")
        self._ends = np.cumsum([each.free.sum() for each in self.variables.values()])
        self.size = int(self._ends[-1])

    def _lower_triangle(self) -> Variable:
        """That of the population's covariance, where the variance that sets a scale is the constant 1."""
        layout, population = self.design.layout, self.design.population
        free = np.tril(np.ones(self.design.shapes[population.matrix], bool))
        reference = free[0] if population.groups else free
        for scale in layout.scales:
            at = np.flatnonzero(population.factors == scale.reference)
            reference[at, at] = False
        return Variable(layout.dims[population.matrix], free, np.where(free, np.nan, np.eye(free.shape[-1])))

    def of(self, xp: ModuleType, values: Values) -> Array:
        """The point of a sampler's variables."""
        population = self.design.population
        variances = xp.diag(population.covariance(population.of_group(values, 0)))
        values = in_units(xp, self.design.layout.scales, variances, values)
        return self._flat(xp, values | {name: values[name] ** 2 for name in self.squared})

    def _flat(self, xp: ModuleType, values: Values) -> Array:
        return xp.concatenate(
            [
                values[name].ravel() if each.free.all() else values[name][each.free]
                for name, each in self.variables.items()
            ]
        )

    def values(self, xp: ModuleType, point: Array) -> Values:
        parts = zip(self.variables.items(), xp.split(point, self._ends[:-1]), strict=True)
        values = {name: variable.assemble(xp, part) for (name, variable), part in parts}
        if (lower := values.get(matrix := self.design.population.matrix)) is not None:
            values[matrix] = lower + lower.mT * (1 - np.eye(lower.shape[-1]))
        return values | {name: xp.sqrt(values[name]) for name in self.squared}

    def steps(self, point: np.ndarray) -> np.ndarray:
        """For finite differences. They are powers of two, which single precision adds exactly."""
        design, values = self.design, self.values(np, point)
        scales = {name: np.maximum(abs(value), 1) for name, value in values.items()}
        scales |= {name: values[name] / 2 for name in (*self.squared, *values.keys() & {"profile_share"})}
        scales |= {name: 1 / design.covariate_sd(name) for name in values if name.startswith("beta_")}
        # A step within what the other factors leave of a variance keeps the matrix positive definite.
        if (matrix := design.population.matrix) in values:
            left = np.diagonal(np.linalg.inv(values[matrix]), axis1=-2, axis2=-1) ** -0.5
            scales[matrix] = left[..., None] * left[..., None, :]
        return _STEP * 2 ** np.round(np.log2(self._flat(np, scales)))
