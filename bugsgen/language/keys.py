"""Checks on `data` and `sample` keys, the same in a file, on the command line and in Python."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from bugsgen.errors import ModelError, unknown
from bugsgen.language.syntax import number, positive
from bugsgen.model.keys import DATA_FILES, ENGINES, TIME_UNITS, DataKeys, SampleKeys
from bugsgen.model.place import Place
from bugsgen.tables import as_text

_MOST_COLUMNS = 200_000


def _name(value: Any) -> str:
    if not isinstance(value, str | int | PathLike):
        raise ValueError("takes a single name")
    return str(value)


def _path(value: Any) -> Path:
    return Path(_name(value))


def _codes(value: Any) -> tuple[str, ...]:
    codes = value if isinstance(value, list | tuple | set) else [value]
    return tuple(_name(as_text(code) if isinstance(code, float) else code) for code in codes)


def _scores(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise ValueError("takes labels and their scores, as in {N: 0, Y: 1}")
    return {as_text(label): number(score) for label, score in value.items()}


def _rapid(value: Any) -> float | dict[str, float]:
    if isinstance(value, Mapping) and value:
        return {_name(item): positive(seconds) for item, seconds in value.items()}
    if not 0 < number(value) < 1:
        raise ValueError("takes a share of the mean time, such as 0.1, or each item's seconds, as in {i1: 3}")
    return number(value)


def _encoding(value: Any) -> str:
    try:
        "".encode(_name(value))
    except LookupError, UnicodeError:
        raise ValueError(f'must name an encoding, such as "cp1252" or "utf-16", not {value}') from None
    return str(value)


def _columns(value: Any) -> str | dict[str, str]:
    if isinstance(value, Mapping) and value:
        return {_name(item): _name(column) for item, column in value.items()}
    return _name(value)


def _numbered(value: Any) -> str:
    if _name(value).count("{n}") != 1:
        raise ValueError('must hold {n} once, for the number, as in "W_FSTURWT{n}"')
    return str(value)


def _separator(value: Any) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(_name(value), str(value))
    if not re.fullmatch(r"[\t !#-/:-@\\^|~]", separator):
        raise ValueError(f'must be tab, space or one sign such as ";", not {value}')
    return separator


def _widths(value: Any) -> tuple[int, ...]:
    widths: list[int] = []
    for entry in re.split("[ ,]+", " ".join(_codes(value))):
        found = re.fullmatch("(?:([1-9][0-9]{0,4})x)?([1-9][0-9]{0,3})", entry)
        if not found or len(widths) > _MOST_COLUMNS:
            raise ValueError(f"takes each column's width, as in 6, 30x1 for an id and 30 items; not {entry}")
        widths += [int(found[2])] * int(found[1] or 1)
    return tuple(widths)


def _by_file(convert: Callable[[Any], Any], plain: Collection[str] = ("file",)) -> Callable[[Any], Any]:
    """A key with a value for each file, as in {time_file: 2}. A single value is for the `plain` files."""

    def convert_all(value: Any) -> dict[str, Any]:
        values = value if isinstance(value, Mapping) else dict.fromkeys(plain, value)
        return {one_of((*DATA_FILES, "qmatrix", "fix"))(file): convert(each) for file, each in values.items()}

    return convert_all


def one_of(choices: Collection[str]) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if _name(value) not in choices:
            raise ValueError(f"has an {unknown('value', str(value), choices)}")
        return str(value)

    return convert


def whole(least: int, most: int = 10**9) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not re.fullmatch("-?[0-9]{1,40}", digits := as_text(value)) or not least <= int(digits) <= most:
            raise ValueError(f"must be a whole number from {least} to {most}, not {value}")
        return int(digits)

    return convert


_CONVERTERS: dict[type, dict[str, Callable[[Any], Any]]] = {
    DataKeys: {
        "file": _path,
        "time_file": _path,
        "person_file": _path,
        "item_file": _path,
        "person": _name,
        "item": _name,
        "response": _columns,
        "time": _columns,
        "time_unit": one_of(TIME_UNITS),
        "missing_response": _codes,
        "missing_time": _codes,
        "missing_covariate": _codes,
        "omitted": _codes,
        "not_reached": _codes,
        "rapid": _rapid,
        "scores": _scores,
        "count": _name,
        "weight": _name,
        "replicate_weights": _numbered,
        "replicate_scale": positive,
        "cluster": _name,
        "header": one_of(["none"]),
        "encoding": _encoding,
        "sheet": _by_file(_name),
        "skip": _by_file(whole(0, 1000)),
        "skip_last": _by_file(whole(0, 1000)),
        "widths": _by_file(_widths),
        "separator": _by_file(_separator),
        "decimal": _by_file(one_of([".", ","]), DATA_FILES),
        "thousands": _by_file(one_of([".", ",", " ", "'"]), DATA_FILES),
    },
    SampleKeys: {
        "engine": one_of(ENGINES),
        "chains": whole(1, 64),
        "burnin": whole(0),
        "draws": whole(1),
        "thin": whole(1),
        "seed": whole(0, 2**63 - 1),
        "ess": whole(1),
        "max_minutes": positive,
    },
}


def convert(kind: type, key: str, value: Any, place: Place | None = None) -> Any:
    """The checked value of one key of `DataKeys` or `SampleKeys`."""
    converters = _CONVERTERS[kind]
    if key not in converters:
        raise ModelError(unknown("key", key, converters), place)
    try:
        return converters[key](value)
    except ValueError as error:
        raise ModelError(f"{key} {error}", place) from None


def override[Keys: (DataKeys, SampleKeys)](keys: Keys, given: Mapping[str, Any]) -> Keys:
    """A file's keys with those of a call laid over them. None leaves a key as it is."""
    changes = {key: convert(type(keys), key, value) for key, value in given.items() if value is not None}
    if isinstance(keys, DataKeys):
        changes["places"] = {key: place for key, place in keys.places.items() if key not in changes}
    return replace(keys, **changes)
