"""How far an approximate posterior may be from the true one, as the marginal engine measures it."""

from dataclasses import dataclass, fields

import xarray as xr

MOST_SHIFT = 0.1  # of any posterior mean, in its SD: by the integrals, and again by the expansion
MOST_STRETCH = 0.1  # of any posterior SD, as a share


@dataclass(frozen=True)
class Accuracy:
    """These are the marginal engine's errors, each for the worst parameter. A result keeps them."""

    integration_shift: float
    expansion_shift: float
    expansion_stretch: float

    @classmethod
    def of(cls, result: xr.DataTree) -> Accuracy | None:
        names = [each.name for each in fields(cls)]
        return cls(*(result.attrs[name] for name in names)) if names[0] in result.attrs else None

    @property
    def suffices(self) -> bool:
        shifts = self.integration_shift, self.expansion_shift
        return all(each <= MOST_SHIFT for each in shifts) and self.expansion_stretch <= MOST_STRETCH

    def __str__(self) -> str:
        said = f"the integrals may move a mean by {self.integration_shift:.2f} SD"
        if self.expansion_shift:
            said += (
                f", and the quadratic likelihood a mean by {self.expansion_shift:.2f} SD "
                f"and an SD by {self.expansion_stretch:.0%}"
            )
        else:
            said += ", and nothing else is approximated"
        if self.suffices:
            return f"At worst {said}."
        limits = f"{MOST_SHIFT} SD and {MOST_STRETCH:.0%}"
        return f"Not accurate: {said}. The limits are {limits}; use --engine nuts."
