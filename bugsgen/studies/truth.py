"""The true values of a `simulate` block, laid over a model's variables."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from bugsgen.errors import ModelError, listing, unknown
from bugsgen.language.experiments import KEYS, Reference, Statement
from bugsgen.likelihood.design import Design
from bugsgen.model.place import Place
from bugsgen.model.priors import Dirichlet, ScalarPrior, bounds_of


@dataclass(frozen=True)
class Truth:
    """A truth is the value, or else the distribution, of every variable that generates data."""

    given: Mapping[str, np.ndarray]  # of every variable, with NaN where an entry is to be drawn
    laws: Mapping[str, ScalarPrior]  # what those are drawn from, if not from their population
    from_prior: bool = False  # whether the priors give all that is still lacking

    @classmethod
    def of_prior(cls, design: Design) -> Truth:
        return cls({name: np.full(shape, np.nan) for name, shape in design.shapes.items()}, {}, True)


class TruthReader:
    """This gathers a truth. A later line overrides an earlier one, and any line overrides a saved fit."""

    def __init__(self, design: Design, saved: xr.Dataset | None, from_prior: bool = False) -> None:
        self.design, self.from_prior = design, from_prior
        self.layout = design.layout
        self.given = {name: np.full(shape, np.nan) for name, shape in design.shapes.items()}
        self.laws: dict[str, ScalarPrior] = {}
        for name in self.given.keys() & set(saved or ()):
            labels = {dim: design.coords[dim] for dim in self.layout.dims[name]}
            if saved and saved[name].dims == tuple(labels):
                self.given[name] = np.array(saved[name].reindex(labels).values)
        # Covariances are held as variances on the diagonal and correlations off it, until all are read.
        self.matrices = [name for name in self.given if name.startswith("Sigma_")]
        for name in self.matrices:
            self.given[name] = _rescaled(self.given[name], -1)
        population = design.population
        for scale in () if from_prior else self.layout.scales:
            if (
                scale.reference >= population.trait_count
            ):  # a hidden factor's variance is 1 unless it is stated
                at = population.factors.tolist().index(scale.reference)
                self.given[population.matrix][..., at, at] = np.nan_to_num(
                    self.given[population.matrix][..., at, at], nan=1
                )

    def free(self, name: str) -> np.ndarray:
        variable = self.layout.partly_free.get(name)
        return variable.free if variable else np.ones(self.design.shapes[name], bool)

    def read(self, statement: Statement) -> None:
        if statement.statistic:
            return self._statistic(statement)
        (reference,), value = statement.references, statement.value
        name, where = reference.name, self._entries(reference)
        # What the family allows, whichever prior a fit may take.
        default = self.design.model.prior_set(paper=False).get(name)
        lowest, highest = bounds_of(default)
        outside = f"{name} must lie between {lowest} and {highest}"
        if not isinstance(value, list):
            if name in self.matrices or reference.labels:
                raise ModelError(
                    "a distribution serves a whole variable, and no covariance", statement.value_place
                )
            if value.bounds[0] < lowest or value.bounds[1] > highest:
                raise ModelError(f"{outside}, and this may not", statement.value_place)
            self.given[name][...], self.laws[name] = np.nan, value
            return None
        numbers = _spread(np.array(value), where, name, statement.value_place)
        if not ((numbers > lowest) | (highest == 1) & (numbers == 0)).all() or (numbers > highest).any():
            raise ModelError(outside, statement.value_place)
        self.given[name][where] = numbers
        if name in self.matrices:
            matrix = self.given[name]
            if not np.allclose(matrix, matrix.mT) or (np.linalg.eigvalsh(matrix) <= 0).any():
                raise ModelError(f"{name} must be symmetric and positive definite", statement.value_place)
            self.given[name] = _rescaled(matrix, -1)

    def _entries(self, reference: Reference) -> np.ndarray:
        """The free entries that a reference names. A subscript picks along the first dim."""
        name = reference.name
        if name not in self.given or name == getattr(self.design.model.profiles, "name", None):
            raise ModelError(unknown("true value or key", name, [*self.given, *KEYS]), reference.place)
        where, dims = self.free(name).copy(), self.layout.dims[name]
        if reference.labels:
            if not dims or name in self.matrices:
                raise ModelError(f"{name} takes no subscript", reference.place)
            known = self.design.coords[dims[0]]
            where[~np.isin(known, _labels(reference, known))] = False
        if not where.any():
            raise ModelError(f"this {name} is fixed or unused, so it takes no true value", reference.place)
        return where

    def _statistic(self, statement: Statement) -> None:
        (name, rows), (other, columns) = (self._positions(statement.references[at]) for at in (0, -1))
        is_variance, value = statement.statistic == "var", np.array(statement.value).item()
        if name != other:
            raise ModelError("a person's trait and an item's parameter have no correlation", statement.place)
        if not (value > 0 if is_variance else abs(value) < 1):
            cause = "a variance is positive, and a correlation lies between -1 and 1"
            raise ModelError(cause, statement.value_place)
        for row, column in itertools.product(rows, columns):
            if (row == column) == is_variance:
                self.given[name][..., row, column] = self.given[name][..., column, row] = value

    def _positions(self, reference: Reference) -> tuple[str, list[int]]:
        """The covariance matrix that holds what a reference names, and its rows there."""
        population, hierarchy, name = self.design.population, self.design.model.hierarchy, reference.name
        if name in hierarchy and not reference.labels:
            return "Sigma_item", [hierarchy.index(name)]
        if name not in population.holders:
            raise ModelError(unknown("name", name, [*population.holders, *hierarchy]), reference.place)
        # A subscript picks dimensions, occasions, or some of each.
        at, axes = (
            population.holders[name],
            [self.design.coords[dim] for dim in population.person_dims[name][1:]],
        )
        labels = _labels(reference, [label for axis in axes for label in axis])
        picked = [
            np.isin(axis, labels) if set(axis) & set(labels) else np.full(len(axis), True) for axis in axes
        ]
        rows = np.flatnonzero(np.isin(population.factors, at[np.ix_(*picked)] if axes else at)).tolist()
        if not rows:
            cause = f"this {name} follows from its structure; state sigma_{name}, the SD of its error"
            raise ModelError(cause, reference.place)
        return population.matrix, rows

    def finish(self, place: Place) -> Truth:
        """The truth, if the block at this place has stated all that is needed."""
        model = self.design.model
        lacking = [
            name
            for name in self.given
            if name not in self.laws and np.isnan(self.given[name][self.free(name)]).any()
        ]
        traits = list(model.population.holders)
        spare = {*traits, *model.located, *([model.profiles.name] if model.profiles else [])}
        for name in (name for name in self.given if isinstance(model.priors.get(name), Dirichlet)):
            if name in self.laws or abs((total := self.given[name].sum()) - 1) > 1e-6:
                raise ModelError(f"{name} must be listed, and sum to 1", place)
            self.given[name] /= total
        if self.from_prior:  # a covariance matrix is stated whole, or not at all
            spare |= {
                name for name in lacking if name not in self.matrices or np.isnan(self.given[name]).all()
            }
        # Persons and items that are all given need no population.
        if not set(traits) & set(lacking):
            spare |= {model.population.matrix, "mu_person", *(f"beta_{trait}" for trait in traits)}
        if not set(model.located) & set(lacking):
            spare |= {"Sigma_item", *(f"{kind}_{name}" for kind in ("mu", "beta") for name in model.located)}
        if unstated := [label for name in lacking if name not in spare for label in self._unstated(name)]:
            raise ModelError(f"no true value is stated for {listing(unstated, 8)}", place)
        for name in self.matrices:
            self.given[name] = matrix = _rescaled(self.given[name], 1)
            if name not in lacking and (smallest := np.linalg.eigvalsh(matrix).min()) <= 0:
                cause = f"these correlations cannot all hold: {name} is not positive definite"
                raise ModelError(f"{cause} (its smallest eigenvalue is {smallest:.3g})", place)
        return Truth(self.given, self.laws, self.from_prior)

    def _unstated(self, name: str) -> list[str]:
        gaps = np.isnan(self.given[name]) & self.free(name)
        dims = self.layout.dims[name]
        if name in self.matrices:
            labels = self.design.coords[dims[-1]]
            gaps = gaps.reshape(-1, *gaps.shape[-2:]).any(axis=0)
            pairs = np.argwhere(np.triu(gaps)).tolist()
            return [f"var({labels[k]})" if k == m else f"cor({labels[k]}, {labels[m]})" for k, m in pairs]
        if np.array_equal(gaps, self.free(name)):
            return [name]
        return [f"{name}[{self.design.coords[dims[0]][row]}]" for row in np.unique(np.nonzero(gaps)[0])]


def _labels(reference: Reference, known: Sequence[str]) -> list[str]:
    """Those of its subscript, or else all."""
    for label in reference.labels.keys() - set(known):
        raise ModelError(unknown("name", label, known), reference.labels[label])
    return list(reference.labels or known)


def _spread(numbers: np.ndarray, where: np.ndarray, name: str, place: Place) -> np.ndarray:
    """A value for each flagged entry, from one number for all, one for each, or one row for all rows."""
    rows = where.reshape(len(where) if where.ndim > 1 else 1, -1).sum(axis=1)
    if len(numbers) == where.size:
        return numbers.reshape(where.shape)[where]
    if len(numbers) not in (1, where.sum()) and set(rows[rows > 0]) != {len(numbers)}:
        raise ModelError(f"{name} has {where.sum()} entries here, not {len(numbers)}", place)
    return np.resize(numbers, where.sum())


def _rescaled(matrix: np.ndarray, power: int) -> np.ndarray:
    """The entries off the diagonal, times their two SDs (power 1) or over them (power -1)."""
    sd = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1))
    return np.where(np.eye(matrix.shape[-1]), matrix, matrix * (sd[..., :, None] * sd[..., None, :]) ** power)
