"""Where each of a person's unobserved values stands, and what it is called."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bugsgen.model.arrays import Array, Values
from bugsgen.model.side import Side
from bugsgen.model.structure import Latent, Times
from bugsgen.model.terms import Term

_UNTIL_THE_DATA_SAY = ("1", "2", "3")  # occasions


@dataclass(frozen=True)
class PersonVector:
    """The person vector is all of a person's unobserved values, its entries.

    First come the traits, which cells read: occasion by occasion, and within that side by side. After them
    come the hidden factors that structures add.
    """

    sides: tuple[Side, ...]
    occasions: Term | None

    @property
    def occasion_labels(self) -> tuple[str, ...]:
        return (self.occasions.levels or _UNTIL_THE_DATA_SAY) if self.occasions else ()

    @cached_property
    def times(self) -> Times:
        if not self.occasions:
            return {None: 0}
        try:
            values = [float(label) for label in self.occasion_labels]
        except ValueError:
            values = [math.nan] * len(self.occasion_labels)
        return {at: round(value - values[0], 10) for at, value in enumerate(values)}

    @cached_property
    def owners(self) -> dict[Latent, Side]:
        """Every latent, with its side."""
        return {latent: side for side in self.sides for latent in self._latents(side)}

    def _latents(self, side: Side) -> Iterator[Latent]:
        yield from (stated := list(side.structure.define(side, self.times)) if side.structure else [])
        for occasion in self.times:
            own = (each for each in stated if (each.name, each.occasion) == (side.role.trait, occasion))
            covered = {k for each in own for k in each.dimensions or ()}
            left = [k for k in range(len(side.dimensions)) if k not in covered]
            for run in np.split(left, np.flatnonzero(np.diff(left) > 1) + 1) if left else ():
                yield Latent(side.role.trait, range(run[0], run[-1] + 1), occasion)

    @cached_property
    def trait_labels(self) -> list[str]:
        """Those of the traits on one occasion."""
        return [f"{side.role.trait}[{dimension}]" for side in self.sides for dimension in side.dimensions]

    @property
    def trait_count(self) -> int:
        return len(self.times) * len(self.trait_labels)

    def trait_positions(self, side: Side) -> np.ndarray:
        """Where a side's traits stand, as (occasion, dimension)."""
        names = np.array([each.role.name for each in self.sides for _ in each.dimensions], str)
        return np.arange(self.trait_count).reshape(len(self.times), len(names))[:, names == side.role.name]

    def positions(self, side: Side) -> np.ndarray:
        """The same in one row, as cells read them."""
        return self.trait_positions(side).ravel()

    @cached_property
    def entries(self) -> dict[Latent, np.ndarray]:
        """Where each latent stands. They are in that order."""
        found, end = {}, self.trait_count
        for latent, side in self.owners.items():
            if latent.name == side.role.trait:
                found[latent] = self.trait_positions(side)[latent.occasion or 0, latent.dimensions]
            else:
                found[latent] = end + np.arange(len(latent.dimensions or [None]))
                end += len(found[latent])
        return dict(sorted(found.items(), key=lambda pair: pair[1][0]))

    @cached_property
    def labels(self) -> list[str]:
        labels = []
        for latent in self.entries:
            when = [] if latent.occasion is None else [self.occasion_labels[latent.occasion]]
            subscripts = [[*when, dimension] for dimension in self.dimension_labels(latent)] or [when]
            labels += [f"{latent.name}[{', '.join(each)}]" if each else latent.name for each in subscripts]
        return labels

    def dimension_labels(self, latent: Latent) -> list[str]:
        return [self.owners[latent].dimensions[k] for k in latent.dimensions or ()]

    def dimension_dim(self, latent: Latent) -> str:
        """The dim of a variable that has an entry for each of this latent's dimensions."""
        side = self.owners[latent]
        is_whole = len(latent.dimensions or ()) == len(side.dimensions)
        return side.role.dim if is_whole else f"{latent.name}_dimension"

    @cached_property
    def factors(self) -> np.ndarray:
        """The entries that are jointly normal."""
        return np.array(
            [entry for latent, at in self.entries.items() if latent.is_factor for entry in at], int
        )

    @cached_property
    def holders(self) -> dict[str, np.ndarray]:
        """The variables that hold the person vector, each as its entries' positions in its own shape."""
        found = {}
        for name, dims in self.person_dims.items():
            positions = np.concatenate([at for latent, at in self.entries.items() if latent.name == name])
            sizes = [len(self.times) if dim == "occasion" else -1 for dim in dims[1:]]
            found[name] = positions.reshape(sizes)
        return found

    @cached_property
    def person_dims(self) -> dict[str, tuple[str, ...]]:
        """The dims of those variables."""
        found = {}
        for latent, side in sorted(self.owners.items(), key=lambda pair: pair[0].name != pair[1].role.trait):
            when = () if latent.occasion is None else ("occasion",)
            dim = side.role.dim if latent.name == side.role.trait else self.dimension_dim(latent)
            found[latent.name] = ("person", *when, *([dim] if latent.dimensions else []))
        return found

    def joined(self, values: Values) -> np.ndarray:
        """The person vectors as (..., person, entry), from the variables that hold them."""
        flat = [
            values[name].reshape(*values[name].shape[: values[name].ndim - at.ndim], at.size)
            for name, at in self.holders.items()
        ]
        order = np.argsort(np.concatenate([np.ravel(at) for at in self.holders.values()]))
        return np.concatenate(flat, axis=-1).take(order, axis=-1)

    def split(self, persons: Array) -> dict[str, Array]:
        """The variables that hold person vectors of shape (..., person, entry)."""
        return {name: persons[..., at] for name, at in self.holders.items()}
