"""Stan's coordinates for persons who are all of one plain population. They only speed up the sampler.

The sample's mean is a parameter of its own, since it is independent of the persons' departures from it. The
items' locations are sampled at that mean, so that it can move without them. Speeds that are well measured are
centred, and the abilities are non-centred given those.
"""

from collections.abc import Iterator

import numpy as np

from bugsgen.model.family import TIME
from bugsgen.model.layout import Layout
from bugsgen.model.side import Side
from bugsgen.targets.names import Names

_FEWEST_TIMES = 4  # of a speed that is centred


def is_plain(layout: Layout) -> bool:
    model = layout.model
    has_varying = any(side.varying for side in model.sides)
    return not (
        model.profiles or model.groups or model.occasions or layout.population.is_structured or has_varying
    )


class StanSample:
    """This spells the transformed parameters of those coordinates, and gives their starting values."""

    def __init__(self, layout: Layout, names: Names) -> None:
        self.layout, self.population, self.use = layout, layout.population, names.use
        self.order, time = len(self.population.labels), layout.model.side(TIME)
        is_measured = time and (not time.qmatrix or layout.loadings[TIME].sum(axis=0).min() >= _FEWEST_TIMES)
        self.speeds = len(time.dimensions) if time and is_measured else 0  # how many are centred
        # A location that is sampled at the mean, with its side.
        self.located = {
            name: side
            for name in layout.model.hierarchy
            if len((side := layout.model.located[name]).blocks) == 1
            and name == side.role.location.name
            and layout.item_variables[name].free.all()
        }

    def _span(self, side: Side) -> str:
        at = self.population.positions(side)
        return f"{at[0] + 1}:{at[-1] + 1}"

    def lines(self) -> Iterator[str]:
        order, speeds = self.order, self.speeds
        yield f"vector[{order}] sample_mean = L_person * z_mean / sqrt(N);"
        if speeds:
            first = ", ".join(map(str, self._speeds_first + 1))
            root = f"cholesky_decompose(tcrossprod(L_person[{{{first}}}]))"
            yield f"matrix[{order}, {order}] L_speeds_first = {root};"
        for side in self.population.sides:
            name, size = side.role.trait, len(side.dimensions)
            traits = f"{self.use('with_mean')}({self._departures(side)}, sample_mean[{self._span(side)}])"
            yield f"matrix[N, {size}] {name} = {traits};"
        for name, side in self.located.items():
            sign = "-" if side.role.direction > 0 else "+"
            yield f"vector[I] {name} = {name}_at_mean {sign} {self._effect_of_mean(side)};"

    @property
    def _speeds_first(self) -> np.ndarray:
        speeds = [self.population.positions(side) for side in self.population.sides if side.role == TIME]
        return np.argsort(~np.isin(np.arange(self.order), speeds if self.speeds else []), kind="stable")

    def _departures(self, side: Side) -> str:
        if not self.speeds:
            return f"z * L_person[{self._span(side)}]'"
        if side.role == TIME:
            return "raw_tau"
        at = np.argsort(self._speeds_first)[self.population.positions(side)] - self.speeds + 1
        columns = f"[:, {at[0]}:{at[-1]}]" if len(at) < self.order - self.speeds else ""
        return f"{self.use('given_first')}(raw_tau, z, L_speeds_first){columns}"

    def _effect_of_mean(self, side: Side) -> str:
        slopes = side.blocks[0].traits[0].slopes
        if not slopes and len(side.measured) == 1:
            return f"sample_mean[{self.population.positions(side)[0] + 1}]"
        weights = slopes.name if slopes else self.use(f"q_{side.role.trait}")
        return f"{weights} * sample_mean[{self._span(side)}]"

    def inits(self, persons: np.ndarray, covariance: np.ndarray) -> dict[str, np.ndarray]:
        """From person vectors as (person, trait). The sample's mean starts at 0."""
        order = self._speeds_first
        z = np.linalg.solve(np.linalg.cholesky(covariance[np.ix_(order, order)]), persons[:, order].T).T
        values = {"raw_tau": persons[:, order[: self.speeds]], "z": z[:, self.speeds :]}
        return {name: each for name, each in values.items() if each.size} | {"z_mean": np.zeros(self.order)}
