"""The true values of a `simulate` block, laid over a model's variables."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from lark import Token

from bugsgen.errors import listing, unknown
from bugsgen.language.items import item_list
from bugsgen.language.priors import read_distribution
from bugsgen.language.syntax import Node, Source, number, text
from bugsgen.likelihood.design import Design
from bugsgen.model.priors import ScalarPrior

type Line = tuple[Node, list[Node]]  # what is stated, and its values


@dataclass(frozen=True)
class Truth:
    given: Mapping[str, np.ndarray]  # of every variable, with NaN where an entry is to be drawn
    laws: Mapping[str, ScalarPrior]  # what those are drawn from, if not from their population


def is_distribution(value: Node) -> bool:
    return not isinstance(value, Token) and value.data == "applied"


class TruthReader:
    """A later line overrides an earlier one, and any line overrides a saved fit."""

    def __init__(self, source: Source, block: Node, design: Design, saved: xr.Dataset | None) -> None:
        self.source = source
        self.block = block
        self.design = design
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

    def free(self, name: str) -> np.ndarray:
        variable = self.layout.partly_free.get(name)
        return variable.free if variable else np.ones(self.design.shapes[name], bool)

    def _bounds(self, name: str) -> tuple[float, float]:
        """What the family allows, whichever prior a fit may take."""
        return getattr(self.design.model.prior_set(paper=False).get(name), "bounds", (-np.inf, np.inf))

    def read(self, target: Node, values: list[Node]) -> None:
        name, *rest = target.children
        if target.data == "statistic":
            return self._statistic(target, values)
        if text(name) not in self.given:
            raise self.source.error(
                name,
                unknown(
                    "true value or key", text(name), [*self.given, "persons", "missing", "from", "values"]
                ),
            )
        name, where = text(name), self.free(text(name)).copy()
        if rest:
            dims = self.layout.dims[name]
            if not dims or name in self.matrices:
                raise self.source.error(rest[0], f"{name} takes no subscript")
            where[
                ~np.isin(self.design.coords[dims[0]], self._labels(rest[0], self.design.coords[dims[0]]))
            ] = False
        if not where.any():
            raise self.source.error(target, f"this {name} is fixed or unused, so it takes no true value")
        if len(values) == 1 and is_distribution(values[0]):
            return self._law(name, target, values[0])
        numbers = self._numbers(name, values, where)
        lowest, highest = self._bounds(name)
        if not ((numbers > lowest) | (highest == 1) & (numbers == 0)).all() or (numbers > highest).any():
            raise self.source.error(values[0], f"{name} must lie between {lowest} and {highest}")
        self.given[name][where] = numbers
        if name in self.matrices:
            matrix = self.given[name]
            if not np.allclose(matrix, matrix.mT) or (np.linalg.eigvalsh(matrix) <= 0).any():
                raise self.source.error(values[0], f"{name} must be symmetric and positive definite")
            self.given[name] = _rescaled(matrix, -1)

    def _law(self, name: str, target: Node, value: Node) -> None:
        law = read_distribution(self.source, value)
        lowest, highest = self._bounds(name)
        if name in self.matrices or len(target.children) > 1:
            raise self.source.error(value, "a distribution serves a whole variable, and no covariance")
        if law.bounds[0] < lowest or law.bounds[1] > highest:
            raise self.source.error(
                value, f"{name} must lie between {lowest} and {highest}, and this may not"
            )
        self.given[name][...], self.laws[name] = np.nan, law

    def _numbers(self, name: str, values: list[Node], where: np.ndarray) -> np.ndarray:
        """One number for all entries, one for each, or one row for all rows."""

        def flat(value: Any) -> list[float]:
            return (
                [each for part in value for each in flat(part)]
                if isinstance(value, list)
                else [number(value)]
            )

        numbers = np.array([each for value in values for each in self.source.checked(value, name, flat)])
        rows = where.reshape(len(where) if where.ndim > 1 else 1, -1).sum(axis=1)
        if len(numbers) == where.size:
            return numbers.reshape(where.shape)[where]
        if len(numbers) not in (1, where.sum()) and set(rows[rows > 0]) != {len(numbers)}:
            raise self.source.error(values[0], f"{name} has {where.sum()} entries here, not {len(numbers)}")
        return np.resize(numbers, where.sum())

    def _labels(self, subscript: Node, known: list[str]) -> list[str]:
        labels = item_list(self.source, subscript.children)
        for label in labels.keys() - set(known):
            raise self.source.error(labels[label], unknown("name", label, known))
        return list(labels)

    def _statistic(self, target: Node, values: list[Node]) -> None:
        kind, *references = target.children
        if {"var": 1, "cor": 2}.get(kind) != len(references) or len(values) > 1:
            raise self.source.error(target, "expected var(x), cor(x, y) or covariate(x), with one value")
        (name, rows), (other, columns) = (self._positions(references[at]) for at in (0, -1))
        value = self.source.checked(values[0], kind, number)
        if name != other:
            raise self.source.error(target, "a person's trait and an item's parameter have no correlation")
        if not (value > 0 if kind == "var" else abs(value) < 1):
            raise self.source.error(
                values[0], "a variance is positive, and a correlation lies between -1 and 1"
            )
        for row, column in itertools.product(rows, columns):
            if (row == column) == (kind == "var"):
                self.given[name][..., row, column] = self.given[name][..., column, row] = value

    def _positions(self, reference: Node) -> tuple[str, list[int]]:
        model, (name, *subscript) = self.design.model, reference.children
        sides = {side.role.trait: side for side in model.sides}
        if name in model.hierarchy and not subscript:
            return "Sigma_item", [model.hierarchy.index(name)]
        if name not in sides:
            raise self.source.error(name, unknown("name", name, [*sides, *model.hierarchy]))
        dimensions = list(sides[name].dimensions)
        labels = self._labels(subscript[0], dimensions) if subscript else dimensions
        return "Sigma_person", [model.traits.index(f"{name}[{label}]") for label in labels]

    def finish(self) -> Truth:
        model = self.design.model
        lacking = [
            name
            for name in self.given
            if name not in self.laws and np.isnan(self.given[name][self.free(name)]).any()
        ]
        traits = [side.role.trait for side in model.sides]
        # Persons and items that are all given need no population.
        spare = {*traits, *model.located}
        if not set(traits) & set(lacking):
            spare |= {"Sigma_person", "mu_person", *(f"beta_{trait}" for trait in traits)}
        if not set(model.located) & set(lacking):
            spare |= {"Sigma_item", *(f"{kind}_{name}" for kind in ("mu", "beta") for name in model.located)}
        if unstated := [label for name in lacking if name not in spare for label in self._unstated(name)]:
            raise self.source.error(self.block, f"no true value is stated for {listing(unstated, 8)}")
        for name in self.matrices:
            self.given[name] = matrix = _rescaled(self.given[name], 1)
            if name not in lacking and (smallest := np.linalg.eigvalsh(matrix).min()) <= 0:
                cause = f"these correlations cannot all hold: {name} is not positive definite"
                raise self.source.error(self.block, f"{cause} (its smallest eigenvalue is {smallest:.3g})")
        return Truth(self.given, self.laws)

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


def _rescaled(matrix: np.ndarray, power: int) -> np.ndarray:
    """The entries off the diagonal, times their two SDs (power 1) or over them (power -1)."""
    sd = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1))
    return np.where(np.eye(matrix.shape[-1]), matrix, matrix * (sd[..., :, None] * sd[..., None, :]) ** power)
