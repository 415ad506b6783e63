"""Checks on `data` and `sample` keys, the same in a file, on the command line and in Python."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from bugsgen.errors import ModelError, unknown
from bugsgen.language.syntax import number, positive
from bugsgen.model.keys import ENGINES, TIME_UNITS, DataKeys, SampleKeys
from bugsgen.model.place import Place
from bugsgen.tables import as_text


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


def _encoding(value: Any) -> str:
    try:
        "".encode(_name(value))
    except (LookupError, UnicodeError):
        raise ValueError(f'must name an encoding, such as "cp1252" or "utf-16", not {value}') from None
    return str(value)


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
        "response": _name,
        "time": _name,
        "time_unit": one_of(TIME_UNITS),
        "missing_response": _codes,
        "missing_time": _codes,
        "scores": _scores,
        "count": _name,
        "header": one_of(["none"]),
        "encoding": _encoding,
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
