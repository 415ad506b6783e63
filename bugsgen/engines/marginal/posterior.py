"""The exact prior times a quadratic log-likelihood, as a function of a position."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from bugsgen.engines.marginal.point import Points
from bugsgen.engines.nuts.compiling import for_one_fit, on_processor
from bugsgen.engines.nuts.parameters import Coordinates, Parameters
from bugsgen.model.arrays import Array

_STEP = 1e-6
_FLATTEST = 1e-8  # curvature, where each coordinate's own is 1


@dataclass(frozen=True)
class Expansion:
    """An expansion is the log-likelihood to second order about a point, less its value there."""

    centre: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray  # minus the Hessian

    def gradient(self, points: np.ndarray) -> np.ndarray:
        return self.slope - (points - self.centre) @ self.curvature


@dataclass(frozen=True)
class Frame:
    """A frame is the coordinates in which the posterior near an origin is a standard normal."""

    origin: np.ndarray  # a position
    axes: np.ndarray  # (coordinate of a position, axis)
    point_axes: np.ndarray  # how the point moves along each

    def position(self, standard: np.ndarray) -> np.ndarray:
        return self.origin + self.axes @ standard

    def in_sds(self, standard: np.ndarray) -> np.ndarray:
        """Rows in these coordinates, as moves of each entry of the position and the point, in its SD."""
        both = np.vstack([self.axes, self.point_axes])
        return standard @ both.T / np.linalg.norm(both, axis=1).clip(1e-300)


class LogPosterior:
    """This is the log posterior under any expansion. One compiled function serves them all."""

    def __init__(self, space: Coordinates, points: Points) -> None:
        def value(position: Array, centre: Array, slope: Array, curvature: Array) -> tuple[Array, Array]:
            parameters = Parameters(space, position)
            gap = (point := points.of(jnp, parameters.values)) - centre
            # The product with the matrix is the dear part, and this way the gradient reuses it.
            pull = jax.lax.stop_gradient(curvature @ gap)
            return parameters.log_prior + (slope - pull) @ gap, (point, pull @ gap / 2)

        def flat(*arguments: Array) -> Array:
            (total, (point, rest)), gradient = jax.value_and_grad(value, has_aux=True)(*arguments)
            return jnp.concatenate([(total + rest)[None], gradient, point])

        position, point = np.zeros(space.size), np.zeros(points.size)
        with on_processor():
            self._flat = jax.device_put(np.zeros((points.size, points.size)))
            self._compiled = for_one_fit(flat, position, point, point, self._flat)
            self.values = for_one_fit(lambda position: Parameters(space, position).values, position)
        self._zeros = point

    def _call(self, position: np.ndarray, *expansion: Array) -> tuple[float, np.ndarray, np.ndarray]:
        with jax.enable_x64(True):
            found = np.asarray(self._compiled(position, *expansion))
        return float(found[0]), found[1 : 1 + len(position)], found[1 + len(position) :]

    def under(self, expansion: Expansion) -> Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]:
        """The function of a position that gives the value, the gradient and the point."""
        with on_processor():
            held = jax.device_put((expansion.centre, expansion.slope, expansion.curvature))
        return lambda position: self._call(position, *held)

    def point(self, position: np.ndarray) -> np.ndarray:
        return self._call(position, self._zeros, self._zeros, self._flat)[2]

    def exactly(
        self, position: np.ndarray, likelihood: Callable[[np.ndarray], tuple[float, np.ndarray]]
    ) -> tuple[float, np.ndarray]:
        """The value and the gradient under a log-likelihood that gives its own, at a point."""
        point = self.point(position)
        value, slope = likelihood(point)
        log_prior, gradient, _ = self._call(position, point, slope, self._flat)
        return log_prior + value, gradient

    def frame(self, position: np.ndarray, expansion: Expansion) -> Frame:
        """By finite differences. Away from a mode there may be upward bends, which count as downward."""
        at = self.under(expansion)
        _, gradient, point = at(position)
        _, gradients, points = zip(*map(at, position + _STEP * np.eye(len(position))), strict=True)
        curvature, jacobian = (gradient - np.array(gradients)) / _STEP, (np.array(points) - point).T / _STEP
        units = abs(np.diag(curvature)) ** -0.5
        sizes, vectors = np.linalg.eigh(units[:, None] * (curvature + curvature.T) / 2 * units)
        # The symmetric root keeps each axis near one coordinate, so NUTS can tune those that are not normal.
        axes = units[:, None] * (vectors * abs(sizes).clip(_FLATTEST) ** -0.5) @ vectors.T
        return Frame(position, axes, jacobian @ axes)


def positive_part(matrix: np.ndarray) -> np.ndarray:
    """A symmetric matrix without its negative eigenvalues, whatever the units of its entries."""
    units = np.sqrt(abs(np.diag(matrix))).clip(1e-150)
    sizes, vectors = np.linalg.eigh(matrix / units / units[:, None])
    return (vectors * sizes.clip(0)) @ vectors.T * units * units[:, None]
