"""The NUTS density against a model's own, through the Jacobian that JAX finds for the whole map."""

import jax
import numpy as np

from bugsgen.engines.nuts import density as nuts_density
from bugsgen.engines.nuts import parameters
from bugsgen.likelihood.starts import starts


@jax.enable_x64(True)
def density_gaps(design, log_joint, monkeypatch, few_persons=False):
    """The difference of the two at a few points, which is constant if they agree."""
    if not few_persons:  # a small design stands for a large one
        monkeypatch.setattr(nuts_density, "_FEW_PERSONS", 0)
    points, layout = starts(design, 3, seed=1), design.layout
    density, rows, hierarchy = nuts_density.Density(design, points[0]), [], parameters.Parameters._hierarchy

    def recorded(*arguments):
        """A fixed item has a value in the hierarchy too, which no result holds."""
        rows[:] = [hierarchy(*arguments)]
        return rows[0]

    monkeypatch.setattr(parameters.Parameters, "_hierarchy", recorded)

    continuous = density.partition.redrawn * len(design.group)  # the rest of the noise picks profiles

    def variables(both):
        noise = jax.numpy.pad(both[density.size :], (0, np.prod(density.redrawn_shape) - continuous))
        found = density.expand(both[: density.size], noise.reshape(density.redrawn_shape))
        found = {key: value for key, value in found.items() if key not in ("alpha", "membership")}
        return found | ({"hierarchy": rows[0]} if rows else {})

    def free(both):
        masks = {key: each.free for key, each in layout.independent.items()}
        masks |= {key: np.tril(np.ones(design.shapes[key], bool)) for key in layout.dims if "Sigma" in key}
        masks |= {key: np.arange(design.shapes[key][0]) > 0 for key in layout.dims if key.endswith("_share")}
        sampled = {key: value for key, value in variables(both).items() if key not in design.model.located}
        return jax.numpy.concatenate(
            [(value[masks[key]] if key in masks else value).ravel() for key, value in sampled.items()]
        )

    evaluate = jax.jit(
        lambda both: (density.log_density(both[: density.size]), variables(both), jax.jacfwd(free)(both))
    )
    gaps = []
    for start in points:
        rng = np.random.default_rng(start.seed)
        noise = rng.standard_normal(continuous)
        # Means, coefficients and DIF start at 0, where a wrong term of theirs would not show.
        position = density.position(start) + rng.normal(0, 0.25, density.size)
        ours, draw, jacobian = jax.device_get(evaluate(np.concatenate([position, noise])))
        gaps.append(ours - noise @ noise / 2 - log_joint(draw) - np.linalg.slogdet(jacobian)[1])
    return gaps
