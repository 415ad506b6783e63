"""A model's posterior in coordinates where it is close to a standard normal.

Traits under a Gaussian head are integrated out, and redrawn for each kept draw. The others are
non-centred on their approximate conditional distribution, given the person's cells.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag

from bugsgen.data.dataset import Data
from bugsgen.engines.nuts.conditional import Personal, Shared, conditional
from bugsgen.engines.nuts.covariance import Covariance, unconstrain
from bugsgen.engines.nuts.measurement import Evidence, Measurement
from bugsgen.model.expressions import Array
from bugsgen.model.model import Model
from bugsgen.targets.starts import Start


class Density:
    def __init__(self, model: Model, data: Data, guess: Start) -> None:
        self.model = model
        covariance = guess.person_covariance
        measurements = [
            Measurement(side, data, covariance[model.span(side), model.span(side)], guess.positives)
            for side in model.sides
        ]
        # Traits that are integrated out come first, which is where a Cholesky factor can leave them out.
        self.sides = sorted(zip(model.sides, measurements, strict=True), key=lambda pair: not pair[1].exact)
        self.order = np.concatenate(
            [np.arange(len(model.traits))[model.span(side)] for side, _ in self.sides]
        )
        sizes = [len(side.dimensions) for side, _ in self.sides]
        self.spans = [
            slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes).tolist(), strict=True)
        ]
        redrawn = sum(len(side.dimensions) for side, measurement in self.sides if measurement.exact)
        self.redrawn_shape = redrawn, len(data.persons)
        self.shapes = {name: np.shape(value) for name, value in self._coordinates(guess).items()}
        self.size = sum(map(math.prod, self.shapes.values()))

    def position(self, start: Start) -> np.ndarray:
        return np.concatenate([np.ravel(value) for value in self._coordinates(start).values()])

    def _coordinates(self, start: Start) -> dict[str, np.ndarray]:
        rng, (redrawn, persons) = np.random.default_rng([start.seed, 2]), self.redrawn_shape
        return {
            "Sigma_person": unconstrain(start.person_covariance[np.ix_(self.order, self.order)]),
            "Sigma_item": unconstrain(start.item_covariance),
            "means": start.item.mean(axis=0),
            **{location.name: rng.normal(0, 2, len(start.item)) for location in self.model.locations},
            **{name: np.log(values) for name, values in start.positives.items()},
            "z": rng.standard_normal((len(self.order) - redrawn, persons)),
        }

    def log_density(self, position: Array) -> Array:
        """The log posterior, less a constant."""
        state = _State(self, position)
        first, traits = self.redrawn_shape[0], state.traits
        total = state.log_prior() + state.log_jacobian
        total -= traits.shape[1] * state.person_covariance.half_log_determinant
        total -= 0.5 * (traits * (state.person_covariance.precision[first:, first:] @ traits)).sum()
        for (_, measurement), span, evidence in zip(self.sides, self.spans, state.evidence, strict=True):
            if measurement.exact:
                total += evidence.constant
            else:
                total += measurement.log_likelihood(
                    traits[span.start - first : span.stop - first], state.items
                )
        return total + state.integrated().log_integral() if first else total

    def expand(self, position: Array, noise: Array) -> dict[str, Array]:
        """The model's variables at a position; standard normal `noise` redraws what was integrated out."""
        state = _State(self, position)
        traits = (
            jnp.concatenate([state.integrated().draw(noise), state.traits]) if len(noise) else state.traits
        )
        back = np.argsort(self.order)
        return {
            **{
                side.role.trait: traits[span].T
                for (side, _), span in zip(self.sides, self.spans, strict=True)
            },
            **state.items,
            **dict(zip(self.model.mean_priors, state.coordinates["means"], strict=True)),
            "Sigma_person": state.person_covariance.matrix[np.ix_(back, back)],
            "Sigma_item": state.item_covariance.matrix,
        }


class _State:
    """All that follows from a position, up to the traits that are not integrated out."""

    def __init__(self, density: Density, position: Array) -> None:
        self.model, self.order = density.model, density.order
        parts = jnp.split(position, np.cumsum([math.prod(shape) for shape in density.shapes.values()])[:-1])
        self.coordinates: dict[str, Any] = {
            name: part.reshape(shape)
            for (name, shape), part in zip(density.shapes.items(), parts, strict=True)
        }
        self.person_covariance = Covariance(self.coordinates["Sigma_person"], len(self.order))
        self.item_covariance = Covariance(self.coordinates["Sigma_item"], len(self.model.sides))
        self.items = {name: jnp.exp(self.coordinates[name]) for name in self.model.positive_priors}
        self.evidence: list[Evidence] = []
        for (side, measurement), span in zip(density.sides, density.spans, strict=True):
            name, covariance = side.family.location.name, self.person_covariance.matrix[span, span]
            self.items[name], evidence = measurement.evidence(self.coordinates[name], covariance, self.items)
            self.evidence.append(evidence)
        # The average person's information serves all here, as it only shapes the coordinates.
        self.first = density.redrawn_shape[0]
        self.linear = jnp.concatenate([evidence.linear for evidence in self.evidence])
        information = block_diag(*(evidence.mean_precision for evidence in self.evidence))
        approximate = Shared(self.person_covariance.precision + information, self.linear)
        self.traits = approximate.draw(self.coordinates["z"])
        self.log_jacobian = approximate.log_scales[self.first :].sum()
        self.spans = density.spans

    def integrated(self) -> Shared | Personal:
        """The exact distribution of the traits that are integrated out, given the others."""
        first, prior = self.first, self.person_covariance.precision
        precision = prior[:first, :first, None]
        for evidence, span in zip(self.evidence, self.spans, strict=True):
            if span.stop <= first:
                margins = span.start, first - span.stop
                precision = precision + jnp.pad(evidence.precision, [margins, margins, (0, 0)])
        return conditional(precision, self.linear[:first] - prior[:first, first:] @ self.traits)

    def log_prior(self) -> Array:
        """Of the item and population parameters. The locations' map has a constant Jacobian."""
        model, means = self.model, self.coordinates["means"]
        person_scale = np.array(model.person_prior.scale)[np.ix_(self.order, self.order)]
        total = self.person_covariance.log_prior(person_scale, model.person_prior.df)
        total += self.item_covariance.log_prior(np.array(model.item_prior.scale), model.item_prior.df)
        centred = jnp.stack([self.items[location.name] for location in model.locations]) - means[:, None]
        total -= 0.5 * (centred * (self.item_covariance.precision @ centred)).sum()
        total -= centred.shape[1] * self.item_covariance.half_log_determinant
        for mean, prior in zip(means, model.mean_priors.values(), strict=True):
            total += prior.log_kernel(mean)
        for name, positive in model.positive_priors.items():
            power, distribution = positive.sampled()
            total += distribution.log_kernel_of_log(jnp, power * self.coordinates[name]).sum()
        return total
