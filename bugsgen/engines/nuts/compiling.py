"""Two ways to compile a function that closes over the data."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any

import jax
import numpy as np

_MOST_KEPT = 8
_compiled: dict[str, Any] = {}  # by the text of the program
_core = Lock()


def for_one_fit(function: Callable[..., Any], *examples: np.ndarray) -> Callable[..., Any]:
    """With the data as constants, which runs about a fifth faster."""
    return jax.jit(function).lower(*examples).compile()


def for_many_fits(function: Callable[..., Any], *examples: np.ndarray) -> Callable[..., Any]:
    """With the data as arguments, so that others of the same design reuse the machine code.

    Calls take turns, since whoever makes many fits has a process for each core.
    """
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*examples)
    constants = jax.device_put(list(traced.consts))
    structure = jax.tree.structure(shapes)
    key = str(traced.jaxpr)
    if key not in _compiled:
        if len(_compiled) == _MOST_KEPT:
            del _compiled[next(iter(_compiled))]
        _compiled[key] = (
            jax.jit(partial(jax.core.eval_jaxpr, traced.jaxpr)).lower(constants, *examples).compile()
        )
    compiled = _compiled[key]

    def call(*arguments: np.ndarray) -> Any:
        with _core:
            return jax.tree.unflatten(structure, compiled(constants, *arguments))

    return call
