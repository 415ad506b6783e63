"""The paper's model as people write it by hand for NUTS: non-centred persons, JAX, nutpie.

It shares no sampling code with bugsgen. It has the same tuning length, one thread for each chain,
a jitted gradient, persons on the last axis, and starts from the data.
"""

import time

import jax
import jax.numpy as jnp
import numpy as np
import nutpie
from jax.scipy.linalg import solve_triangular
from nutpie.compiled_pyfunc import from_pyfunc

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


def cholesky_and_prior(free, order):
    """A Cholesky factor, and the log density of InvWishart(identity, order) in its free entries."""
    log_diagonal = free[:order]
    factor = jnp.diag(jnp.exp(log_diagonal)).at[np.tril_indices(order, -1)].set(free[order:])
    inverse = solve_triangular(factor, jnp.eye(order), lower=True)
    return factor, -((order + np.arange(order)) * log_diagonal).sum() - 0.5 * (inverse**2).sum()


def layout(cells, q, persons):
    """Outcomes, a mask, and functions that give each cell its item's value and its trait."""
    if len(cells) < 0.25 * persons * len(q):  # a list of cells for a sparse design
        return (
            cells.value,
            1.0,
            lambda x: x[cells.item],
            lambda t: (q[cells.item].T * t[:, cells.person]).sum(0),
        )
    table = np.full((len(q), persons), np.nan)
    table[cells.item, cells.person] = cells.value
    mask = 1.0 if len(cells) == table.size else ~np.isnan(table)
    return np.nan_to_num(table), mask, lambda x: x[:, None], lambda t: q @ t


def sample(model, data, chains, tune, draws, seed):
    """Draws of the item and population parameters, and the process's CPU seconds."""
    q_theta, q_tau = (side.loadings(data.items) for side in model.sides)
    persons, items, abilities = len(data.persons), len(data.items), q_theta.shape[1]
    order = abilities + q_tau.shape[1]
    y, y_mask, y_item, y_trait = layout(data.cells["accuracy"], q_theta, persons)
    t, t_mask, t_item, t_trait = layout(data.cells["time"], q_tau, persons)
    ends = np.cumsum([items, items, items, 2, 3, order * (order + 1) // 2])

    def log_density(position):
        d, xi, log_precision, mu, item_free, person_free, z = jnp.split(position, ends)
        item_factor, item_prior = cholesky_and_prior(item_free, 2)
        person_factor, person_prior = cholesky_and_prior(person_free, order)
        traits = person_factor @ z.reshape(order, persons)
        logit = y_trait(traits[:abilities]) + y_item(d)
        residual = t - t_item(xi) + t_trait(traits[abilities:])
        precision = jnp.exp(log_precision)
        whitened = solve_triangular(item_factor, jnp.stack([d, xi]) - mu[:, None], lower=True)
        return (
            (y_mask * (y * logit - jax.nn.softplus(logit))).sum()
            + 0.5 * (t_mask * (t_item(log_precision) - t_item(precision) * residual**2)).sum()
            - 0.5 * (z**2).sum()
            - 0.5 * (whitened**2).sum()
            - items * item_free[:2].sum()
            + (log_precision - precision).sum()
            - 0.25 * (mu[0] ** 2 + (mu[1] - 4.3) ** 2)
            + item_prior
            + person_prior
        )

    def start(chain_seed):
        position = np.random.default_rng(chain_seed).normal(0, 0.1, ends[-1] + order * persons)
        share, log_time = (
            np.bincount(cells.item, cells.value) / np.bincount(cells.item) for cells in data.cells.values()
        )
        position[:items] += np.log((share + 0.01) / (1.01 - share))
        position[items : 2 * items] += log_time
        position[3 * items + 1] += log_time.mean()
        return position

    gradient = jax.jit(jax.value_and_grad(log_density)).lower(start(0)).compile()

    def evaluate(position):
        value, slope = gradient(position)
        return float(value), np.asarray(slope)

    compiled = from_pyfunc(
        len(start(0)),
        lambda: evaluate,
        lambda *_: lambda position: {"free": position[: ends[-1]].copy()},
        [np.dtype(float)],
        [(int(ends[-1]),)],
        ["free"],
        make_initial_point_fn=start,
    )
    trace = nutpie.sample(compiled, chains=chains, tune=tune, draws=draws, seed=seed, progress_bar=False)
    seconds = time.process_time()
    d, xi, log_precision, mu, item_free, person_free = np.split(trace.posterior["free"].values, ends[:-1], -1)

    def covariance(free, size):
        factor = np.asarray(jax.vmap(jax.vmap(lambda row: cholesky_and_prior(row, size)[0]))(free))
        return factor @ factor.swapaxes(-1, -2)

    posterior = {
        "d": d,
        "xi": xi,
        "omega": np.exp(log_precision / 2),
        "mu_d": mu[..., 0],
        "mu_xi": mu[..., 1],
    }
    posterior |= {"Sigma_item": covariance(item_free, 2), "Sigma_person": covariance(person_free, order)}
    # Persons are no part of the measure.
    posterior["theta"] = np.broadcast_to(np.float32(0), (chains, draws, persons, abilities))
    posterior["tau"] = np.broadcast_to(np.float32(0), (chains, draws, persons, order - abilities))
    return posterior, seconds
