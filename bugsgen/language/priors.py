"""`prior` statements into distributions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from lark import Token

from bugsgen.errors import listing, unknown
from bugsgen.language.syntax import Node, Source, number, positive, text
from bugsgen.model.priors import (
    TIED,
    Beta,
    Dirichlet,
    Gamma,
    HalfT,
    HuangWand,
    InverseGamma,
    InverseWishart,
    LogNormal,
    Normal,
    PowerPrior,
    Prior,
    ScalarPrior,
    spell,
    unit_of,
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
    "dirichlet": ("concentration",),
    "gamma": ("shape", "rate"),
    "inv_gamma": ("shape", "scale"),
    "half_t": ("scale", "df"),
    "inv_wishart": ("scale", "df"),
    "huang_wand": ("scale", "nu"),
}
_SUITED = {
    Normal: ["normal"],
    Beta: ["beta"],
    Dirichlet: ["dirichlet"],
    PowerPrior: ["gamma", "inv_gamma", "lognormal", "half_t"],
    InverseWishart: ["inv_wishart"],
    HuangWand: ["huang_wand"],
}


def prior_subject(statement: Node) -> tuple[str, Node]:
    """The unit and the parameter of a statement, as in per_sd(beta_theta). Most have no unit."""
    subject = statement.children[0]
    return ("", subject) if isinstance(subject, Token) else (str(subject.children[0]), subject.children[1])


def read_prior(source: Source, statement: Node, default: Prior, paper: Prior) -> Prior:
    """The prior that a statement gives a parameter. It is of the same kind as the default or the paper's."""
    (unit, parameter), (subject, *power, node) = prior_subject(statement), statement.children
    call, name = _Call(source, node), text(parameter)
    suited = list(dict.fromkeys(_SUITED[type(default)] + _SUITED[type(paper)]))
    if unit_of(default) in TIED and not unit:
        cause = f"other parameters bound {name}, so the prior goes on {unit_of(default)}({name})"
        raise source.error(subject, cause)
    if call.name not in suited:
        raise source.error(node, f"{name} takes {listing(suited)}, not {call.name}")
    if unit not in ("", unit_of(default)):
        other = f" or on {unit_of(default)}({name})" if unit_of(default) else ""
        raise source.error(subject, f"the prior goes on {name}{other}, not on {unit}({name})")
    if call.name in _SUITED[PowerPrior]:
        exponent = source.checked(power[0], "the power", _exponent) if power else 1
        return PowerPrior(exponent, call.on_positives(), unit)
    if power:
        raise source.error(power[0], f"the prior goes on {name} itself, without a power")
    if isinstance(default, InverseWishart | HuangWand):
        return call.on_covariances(default.order)
    if isinstance(default, Dirichlet):
        return Dirichlet(call.get("concentration"))
    return replace(call.scalar(), unit=unit)


def read_distribution(source: Source, node: Node) -> ScalarPrior:
    """A distribution of numbers, such as true values are drawn from."""
    call = _Call(source, node)
    if call.name in _SUITED[InverseWishart] + _SUITED[HuangWand] + _SUITED[Dirichlet]:
        raise source.error(node, f"{call.name} is not a distribution of numbers")
    return call.scalar()


class _Call:
    """A call is a distribution with its arguments bound to their names."""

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

    def on_positives(self) -> Gamma | InverseGamma | LogNormal | HalfT:
        if self.name == "lognormal":
            return LogNormal(self.get("mean", number), self.variance())
        if self.name == "half_t":
            return HalfT(self.get("scale", _size), self.get("df"))
        kind = Gamma if self.name == "gamma" else InverseGamma
        return kind(*(self.get(key) for key in _POSITIONAL[self.name]))

    def on_covariances(self, order: int) -> InverseWishart | HuangWand:
        if self.name == "huang_wand":
            nu = self.get("nu", _nu) if "nu" in self.arguments else HuangWand.nu
            return HuangWand(self.get("scale", lambda value: _scales(value, order)), nu)
        df = self.get("df") if "df" in self.arguments else order
        if df < order:
            raise self.source.error(self.arguments["df"], f"df must be at least the matrix's order, {order}")
        return InverseWishart(self.get("scale", lambda value: _scale(value, order)), df)


def _exponent(value: Any) -> float:
    if (power := number(value)) not in (-2, -1, 1, 2):
        raise ValueError("must be -2, -1, 1 or 2")
    return power


def _nu(value: Any) -> float:
    if (nu := number(value)) < 1:
        raise ValueError("must be at least 1")
    return nu


def _scales(value: Any, order: int) -> tuple[float, ...]:
    scales = value if isinstance(value, list) else [value] * order
    if len(scales) != order:
        raise ValueError(f"must be a number, or a list of {order}: one for each row of the matrix")
    return tuple(map(_size, scales))


def _size(value: Any) -> float:
    if not 1e-15 <= (size := positive(value)) <= 1e15:
        raise ValueError("must lie between 1e-15 and 1e15")
    return size


def _scale(value: Any, order: int) -> tuple[tuple[float, ...], ...]:
    if not isinstance(value, list):
        return InverseWishart.spherical(order, 1 if value == "identity" else positive(value)).scale
    if len(value) != order or any(not isinstance(row, list) or len(row) != order for row in value):
        raise ValueError(f"must be identity, a number, or a {order} x {order} matrix")
    matrix = np.array([[number(entry) for entry in row] for row in value])
    if not np.array_equal(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise ValueError("must be symmetric and positive definite")
    return tuple(map(tuple, matrix.tolist()))
