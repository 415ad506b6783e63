"""An array of parameters, some of whose entries may be constant."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bugsgen.model.arrays import Array


@dataclass(frozen=True)
class Variable:
    """A variable has free, fixed and unused entries. Engines hold an unused one as 0, and results as NaN."""

    dims: tuple[str, ...]
    free: np.ndarray
    fixed: np.ndarray  # NaN wherever it is not

    @property
    def used(self) -> np.ndarray:
        return self.free | ~np.isnan(self.fixed)

    @property
    def constants(self) -> np.ndarray:
        return np.nan_to_num(self.fixed[~self.free])

    @property
    def index(self) -> np.ndarray:
        """Each entry's place in a list of the free values followed by the constants."""
        index, count = np.empty(self.free.shape, int), self.free.sum()
        index[self.free] = np.arange(count)
        index[~self.free] = np.arange(count, self.free.size)
        return index

    def assemble(self, xp: ModuleType, free: Array) -> Array:
        """The whole array, from the values of its free entries."""
        if self.free.all():
            return free.reshape(self.free.shape)
        return xp.concatenate([free, self.constants])[self.index]
