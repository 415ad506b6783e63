"""Data and starting values in each tool's own format."""

import json
from typing import Literal

import numpy as np

from bugsgen.model.arrays import Values

_PER_LINE = 8


def _listed(array: np.ndarray, order: Literal["C", "F"]) -> str:
    """An array's numbers, a few a line, in the one form that every BUGS dialect reads."""
    form = "%d" if array.dtype.kind == "i" else "%.15E"
    numbers = ["NA" if value is None else form % value for value in array.ravel(order).tolist()]
    return ",\n  ".join(", ".join(numbers[at : at + _PER_LINE]) for at in range(0, len(numbers), _PER_LINE))


def _s_value(array: np.ndarray, order: Literal["C", "F"], label: str = "") -> str:
    listed = _listed(array, order)
    if array.ndim < 2:
        return f"c({listed})" if array.ndim else listed
    return f"structure({label}c({listed}), .Dim=c({', '.join(map(str, array.shape))}))"


def openbugs_list(values: Values) -> str:
    """OpenBUGS fills an array by rows, although it borrows R's notation."""
    entries = (f"{name}={_s_value(array, 'C', '.Data=')}" for name, array in values.items())
    return "list(\n" + ",\n".join(entries) + "\n)\n"


def masked(values: Values) -> dict[str, np.ndarray]:
    """The values with NaN marked as missing, since pyjags and these formats would take it for a number."""
    return {
        name: np.ma.masked_where(np.isnan(each), each) if np.isnan(each).any() else each
        for name, each in values.items()
    }


def r_dump(values: Values) -> str:
    """R, and so JAGS and NIMBLE, fill an array by columns."""
    return "".join(
        f'"{name}" <- ' + (f'"{array}"' if array.dtype.kind == "U" else _s_value(array, "F")) + "\n"
        for name, array in values.items()
    )


def stan_json(values: Values) -> str:
    return (
        "{\n"
        + ",\n".join(f'"{name}": {json.dumps(array.tolist())}' for name, array in values.items())
        + "\n}\n"
    )
