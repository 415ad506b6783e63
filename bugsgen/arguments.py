"""The check that the public functions make on the types of their arguments."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin

from bugsgen.errors import BugsgenError

_ADVICE = {
    "Model": "a model from `load` or `parse`",
    "DataTree": "a result",
    "PathLike": "a path",
    "str": "text",
    "bool": "True or False",
    "Integral": "a whole number",
    "Real": "a number",
    "Sequence": "a list",
    "Mapping": "a dict",
}


def with_checked_types(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, but with a `BugsgenError` for an argument that its annotation does not allow."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)

    @wraps(function)
    def checked(*positional: Any, **named: Any) -> Any:
        try:
            given = signature.bind(*positional, **named).arguments
        except TypeError as error:
            raise BugsgenError(f"{function.__name__}: {error}") from None
        for name, value in given.items():
            parameter = signature.parameters[name]
            kinds = _classes(parameter.annotation)
            for each in value if parameter.kind == parameter.VAR_POSITIONAL else [value]:
                if not isinstance(each, kinds):
                    wanted = " or ".join(
                        _ADVICE.get(kind.__name__, kind.__name__) for kind in kinds if kind is not NoneType
                    )
                    raise BugsgenError(
                        f"{function.__name__}: {name} must be {wanted}, not {type(each).__name__}"
                    )
        return function(*positional, **named)

    return checked


def _classes(annotation: Any) -> tuple[type, ...]:
    """Those that an annotation allows. One that names a class which is not imported allows any."""
    if isinstance(annotation, TypeAliasType):
        try:
            return _classes(annotation.__value__)
        except NameError:
            return (object,)
    if get_origin(annotation) is Union:
        return tuple(kind for each in get_args(annotation) for kind in _classes(each))
    kind = get_origin(annotation) or annotation
    return (
        {int: Integral, float: Real}.get(kind, kind)
        if isinstance(kind, type) and kind is not Any
        else object,
    )
