"""Each way to factor the persons' normals, against NumPy's inverse."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bugsgen.likelihood.normals import Personal, Shared, Stacked


@pytest.mark.parametrize("kind", [Shared, Personal, Stacked])
@pytest.mark.parametrize("xp", [np, jnp])
@pytest.mark.parametrize("order", [1, 4])
@jax.enable_x64(True)
def test_integrals_means_and_covariances_are_the_normals(kind, xp, order):
    rng = np.random.default_rng(order)
    rows = rng.normal(size=(1 if kind is Shared else 5, order, order + 2))
    precision, linear = rows @ rows.mT, rng.normal(size=(3, order, 5))
    covariance = np.linalg.inv(precision)
    normals = kind(xp, xp.asarray(precision[0] if kind is Shared else precision.T))
    means = (covariance @ linear.T).T
    expected = 0.5 * ((linear * means).sum(axis=1) + np.linalg.slogdet(covariance)[1])
    np.testing.assert_allclose(normals.log_integral(linear), expected)
    np.testing.assert_allclose(normals.draw(linear, 0 * linear), means)
    unit = np.eye(order)[..., None] * np.ones(5)
    spread = np.asarray(normals.draw(0 * unit, unit)).T
    np.testing.assert_allclose(spread @ spread.mT, np.broadcast_to(covariance, spread.shape))
