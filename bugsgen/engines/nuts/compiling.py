"""Two ways to compile a function that closes over the data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any

import jax
import numpy as np

_MOST_KEPT = 8
_compiled: dict[str, Any] = {}  # by the text of the program
_core = Lock()


@contextmanager
def on_processor() -> Iterator[None]:
    """Double precision on the CPU, for this block and thread alone, as other JAX code may be running.

    The CPU is set to compute in the caller's own thread, which halves the time of a gradient. JAX reads that
    setting once, as it starts, so the process gets its own value back.
    """
    setting = "jax_cpu_enable_async_dispatch"
    before = jax.config.values[setting]
    jax.config.update(setting, False)
    device = jax.devices("cpu")[0]
    jax.config.update(setting, before)
    with jax.enable_x64(True), jax.default_device(device):
        yield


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
