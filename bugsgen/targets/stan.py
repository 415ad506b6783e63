"""Stan code: vectorised over the observed cells, with non-centred persons."""

from typing import Any

import numpy as np

from bugsgen.model.heads import Bernoulli, Gaussian
from bugsgen.model.model import Side
from bugsgen.model.priors import Gamma, InverseWishart, LogNormal, Normal, spell
from bugsgen.targets.printer import Printer, Values
from bugsgen.targets.rendering import number
from bugsgen.targets.starts import Start

# The outcome's declaration, the distribution, and its arguments from the head's predictors.
_LIKELIHOODS = {
    Bernoulli: ("array[N_{y}] int<lower=0, upper=1> {y}", "bernoulli_logit", "{0}"),
    Gaussian: ("vector[N_{y}] {y}", "normal", "{0}, inv_sqrt({1})"),
}


def _scale(prior: InverseWishart) -> str:
    if prior.multiple is None:
        return f"[{', '.join('[' + ', '.join(map(number, row)) + ']' for row in prior.scale)}]"
    factor = "" if prior.multiple == 1 else f"{number(prior.multiple)} * "
    return f"{factor}identity_matrix({len(prior.scale)})"


class Stan(Printer):
    template = "model.stan.j2"
    cell = ""

    def context(self) -> dict[str, Any]:
        scales = {
            "person_scale": _scale(self.model.person_prior),
            "item_scale": _scale(self.model.item_prior),
        }
        return super().context() | scales

    def distribution(self, prior: Normal | LogNormal | Gamma) -> str:
        if isinstance(prior, Gamma):
            return f"gamma({number(prior.shape)}, {number(prior.rate)})"
        name = "normal" if isinstance(prior, Normal) else "lognormal"
        return f"{name}({number(prior.mean)}, sqrt({spell(prior.variance)}))"

    def trait(self, side: Side, person: str, item: str) -> str:
        if len(side.dimensions) == 1:
            return f"{side.role.trait}[{person}, 1]"
        # One matrix product has a far cheaper gradient than a dot product for each cell.
        return f"to_vector({side.role.trait} * q_{side.role.trait}')[{side.role.outcome}_cell]"

    def likelihood(self, side: Side, predictors: list[str]) -> dict[str, Any]:
        declaration, distribution, arguments = _LIKELIHOODS[type(side.family.head)]
        return {
            "declaration": declaration.format(y=side.role.outcome),
            "distribution": distribution,
            "arguments": arguments.format(*predictors),
            "suffix": "lpmf" if side.family.head.discrete else "lpdf",
        }

    def inits(self, start: Start) -> Values:
        factor = np.linalg.cholesky(start.person_covariance)
        values = {"z": np.linalg.solve(factor, start.person.T).T, "L_person": factor}
        values["L_item"] = np.linalg.cholesky(start.item_covariance)
        return values | self.location_inits(start) | self.prior_inits(start)
