"""What OpenBUGS and NIMBLE need otherwise than JAGS, in the literal form."""

from typing import Any

import numpy as np

from bugsgen.model.arrays import Values
from bugsgen.model.priors import HuangWand
from bugsgen.targets.bugs import Literal


class OpenBugs(Literal):
    """This prints the literal form for OpenBUGS."""

    gamma_cdf = "gammap({shape}, {x})"
    least = "ranked({}[1:I], 1)"
    dirichlet = "ddirich"
    difference = "max(1.0E-12, {} - {})"  # it crashes on a category whose probability rounds to zero
    has_glm = False

    @property
    def chained(self) -> list[str]:
        """The levels whose normal is a chain of regressions: no Wishart compiles here with a random scale."""
        priors = {level: self.model.priors.get(f"Sigma_{level}") for level in (self.population.level, "item")}
        return [level for level, prior in priors.items() if isinstance(prior, HuangWand) and prior.order > 1]

    def context(self) -> dict[str, Any]:
        return super().context() | {"chained": self.chained}

    def covariance_inits(self, level: str, covariance: np.ndarray) -> dict[str, np.ndarray]:
        values = super().covariance_inits(level, covariance)
        if level in self.chained:
            del values[f"Omega_{level}"]
            root = np.linalg.inv(np.linalg.cholesky(covariance))
            diagonal = np.diagonal(root, axis1=-2, axis2=-1)
            unused = np.broadcast_to(~np.tri(root.shape[-1], k=-1, dtype=bool), root.shape)
            values[f"b_{level}"] = np.ma.masked_array(-root / diagonal[..., None], unused)
            values[f"precision_{level}"] = diagonal**2
        return values


class Nimble(Literal):
    """This prints the literal form for NIMBLE."""

    brackets = ("code <- nimbleCode({", "})")
    has_glm = False

    def data(self) -> Values:
        # To R a vector of one is a scalar, which NIMBLE will not subscript. The second entry is never read.
        return {
            name: value.repeat(2) if value.shape == (1,) else value for name, value in super().data().items()
        }
