"""What a model says beyond measurement: anchors, covariates and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bugsgen.model.block import Block
from bugsgen.model.place import Place

POSITION = "position"  # the covariate of cells that the items' order gives, where the data lack it


@dataclass(frozen=True)
class Anchor:
    """An anchor fixes one item's parameter, by a value for each entry that the item uses or one for all."""

    parameter: str
    item: str | None  # None: every item
    values: tuple[float, ...]
    place: Place = field(compare=False)
    from_file: bool = field(default=False, compare=False)  # which may hold other items too
    calibrated: Block | None = field(
        default=None, compare=False
    )  # the family that the values are of, if known
    dimensions: tuple[str, ...] = field(default=(), compare=False)  # that the values are of, if known


@dataclass(frozen=True)
class Term:
    """A term is a column of covariates or group labels. The data settle its centre, or else its levels."""

    column: str
    place: Place = field(compare=False)
    factor: bool | None = None  # None: if the column holds text
    reference: str | None = None
    levels: tuple[str, ...] = ()  # the reference first
    centre: float | None = None
    extent: float | None = None  # its range, if each person has a coefficient of their own

    @property
    def labels(self) -> list[str]:
        return [f"{self.column}={level}" for level in self.levels[1:]] or [self.column]

    def coded(self, cells: Sequence[str] | np.ndarray) -> np.ndarray:
        """Its columns of the design matrix."""
        if self.levels:
            return (np.array(cells)[:, None] == np.array(self.levels[1:])).astype(float)
        return np.array(cells, float)[:, None] - (self.centre or 0)


@dataclass(frozen=True)
class Regression:
    """A regression is the covariates of a trait, of an item location, or of a side's cells."""

    terms: tuple[Term, ...]
    residual: bool = True

    @property
    def labels(self) -> list[str]:
        return [label for term in self.terms for label in term.labels]


@dataclass(frozen=True)
class Dif:
    """These are items whose location differs in each group but the reference."""

    items: tuple[str, ...]
    place: Place = field(compare=False)
    exceptions: tuple[tuple[str, str], ...] = ()  # an item, and a group that has no shift of its own for it
