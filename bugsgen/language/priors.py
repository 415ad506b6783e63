"""`prior` statements into distributions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bugsgen.errors import listing, unknown
from bugsgen.language.syntax import Node, Source, number, positive, text
from bugsgen.model.priors import (
    Beta,
    Gamma,
    InverseGamma,
    InverseWishart,
    LogNormal,
    Normal,
    PowerPrior,
    Prior,
    ScalarPrior,
    spell,
)

_SPREADS: dict[str, Callable[[float], float]] = {
    "sd": lambda sd: sd * sd,
    "var": lambda variance: variance,
    "precision": lambda precision: 1 / precision,
}
_POSITIONAL = {
    "normal": ("mean",),
    "lognormal": ("mean",),
    "beta": ("alpha", "beta"),
    "gamma": ("shape", "rate"),
    "inv_gamma": ("shape", "scale"),
    "inv_wishart": ("scale", "df"),
}
_SUITED = {
    Normal: ["normal"],
    Beta: ["beta"],
    PowerPrior: ["gamma", "inv_gamma", "lognormal"],
    InverseWishart: ["inv_wishart"],
}


def read_prior(source: Source, statement: Node, default: Prior) -> Prior:
    """The prior that a statement puts in the place of a parameter's default."""
    parameter, *power, node = statement.children
    call = _Call(source, node)
    suited = _SUITED[type(default)]
    if call.name not in suited:
        raise source.error(node, f"{text(parameter)} takes {listing(suited)}, not {call.name}")
    if isinstance(default, PowerPrior):
        exponent = source.checked(power[0], "the power", _exponent) if power else 1
        return PowerPrior(exponent, call.on_positives())
    if power:
        raise source.error(power[0], f"the prior goes on {text(parameter)} itself, without a power")
    if isinstance(default, InverseWishart):
        return call.on_covariances(len(default.scale))
    return call.scalar()


def read_distribution(source: Source, node: Node) -> ScalarPrior:
    """A distribution of numbers, such as true values are drawn from."""
    call = _Call(source, node)
    if call.name in _SUITED[InverseWishart]:
        raise source.error(node, f"{call.name} is not a distribution of numbers")
    return call.scalar()


class _Call:
    """A distribution with its arguments bound to their names."""

    def __init__(self, source: Source, node: Node) -> None:
        self.source, self.node = source, node
        name, *arguments = node.children
        self.name = str(name)
        if self.name not in _POSITIONAL:
            raise source.error(name, unknown("distribution", self.name, _POSITIONAL))
        positional = _POSITIONAL[self.name]
        keys = (*positional, *_SPREADS) if positional == ("mean",) else positional
        self.arguments: dict[str, Node] = {}
        for position, argument in enumerate(arguments):
            *label, value = argument.children
            if not label and position >= len(positional):
                spread = "name the spread: sd=, var= or precision="
                raise source.error(value, spread if "sd" in keys else f"{self.name} takes {listing(keys)}")
            key = str(label[0]) if label else positional[position]
            if key not in keys:
                raise source.error(argument, unknown("argument", key, keys))
            if key in self.arguments:
                raise source.error(argument, f"{key} is given twice")
            self.arguments[key] = value

    def get(self, key: str, convert: Callable[[Any], Any] = positive) -> Any:
        if key not in self.arguments:
            raise self.source.error(self.node, f"{self.name} needs its {key}")
        return self.source.checked(self.arguments[key], key, convert)

    def variance(self) -> float:
        spreads = [key for key in _SPREADS if key in self.arguments]
        if len(spreads) != 1:
            raise self.source.error(self.node, "give exactly one spread: sd=, var= or precision=")
        variance = _SPREADS[spreads[0]](self.get(spreads[0]))
        if not 1e-30 <= variance <= 1e30:
            raise self.source.error(
                self.arguments[spreads[0]], "the variance must lie between 1e-30 and 1e30"
            )
        return float(spell(variance))

    def scalar(self) -> ScalarPrior:
        if self.name == "normal":
            return Normal(self.get("mean", number), self.variance())
        return (
            Beta(self.get("alpha"), self.get("beta"))
            if self.name == "beta"
            else PowerPrior(1, self.on_positives())
        )

    def on_positives(self) -> Gamma | InverseGamma | LogNormal:
        if self.name == "lognormal":
            return LogNormal(self.get("mean", number), self.variance())
        kind = Gamma if self.name == "gamma" else InverseGamma
        return kind(*(self.get(key) for key in _POSITIONAL[self.name]))

    def on_covariances(self, order: int) -> InverseWishart:
        df = self.get("df") if "df" in self.arguments else order
        if df < order:
            raise self.source.error(self.arguments["df"], f"df must be at least the matrix's order, {order}")
        return InverseWishart(self.get("scale", lambda value: _scale(value, order)), df)


def _exponent(value: Any) -> float:
    if (power := number(value)) not in (-2, -1, 1, 2):
        raise ValueError("must be -2, -1, 1 or 2")
    return power


def _scale(value: Any, order: int) -> tuple[tuple[float, ...], ...]:
    if not isinstance(value, list):
        return InverseWishart.spherical(order, 1 if value == "identity" else positive(value)).scale
    if len(value) != order or any(not isinstance(row, list) or len(row) != order for row in value):
        raise ValueError(f"must be identity, a number, or a {order} x {order} matrix")
    matrix = np.array([[number(entry) for entry in row] for row in value])
    if not np.array_equal(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise ValueError("must be symmetric and positive definite")
    return tuple(map(tuple, matrix.tolist()))
