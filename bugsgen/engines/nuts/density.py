"""A model's posterior in coordinates where it is close to a standard normal."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from bugsgen.engines.nuts.covariance import Covariance, unconstrain
from bugsgen.engines.nuts.locations import LocationMap
from bugsgen.engines.nuts.persons import Ordering, Persons
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start
from bugsgen.model.priors import Array


class Density:
    def __init__(self, design: Design, guess: Start) -> None:
        self.design = design
        self.model = design.model
        self.ordering = Ordering(design.model)
        self.relative = design.layout.rescaled[self.ordering.order]
        self.maps = {}
        for name in self.model.hierarchy:
            span = self.model.span(side := self.model.located[name])
            self.maps[name] = LocationMap(design, side, guess.values, guess.person_covariance[span, span])
        self.redrawn_shape = self.ordering.redrawn, len(design.group)
        self.shapes = {name: np.shape(value) for name, value in self._coordinates(guess).items()}
        self.size = sum(map(math.prod, self.shapes.values()))

    def position(self, start: Start) -> np.ndarray:
        return np.concatenate([np.ravel(value) for value in self._coordinates(start).values()])

    def _coordinates(self, start: Start) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([start.seed, 2])
        order = self.ordering.order
        cohorts = self.design.cohorts
        person = unconstrain(start.person_covariance[np.ix_(order, order)], self.relative)
        priors = self.model.priors
        coordinates = {"Sigma_person": np.tile(person, (len(cohorts), 1))}
        if self.maps:
            coordinates["Sigma_item"] = unconstrain(start.item_covariance, np.zeros(len(self.maps), bool))
        for name, variable in self.design.layout.independent.items():
            coordinates[name] = priors[name].unconstrain(start.values[name][variable.free])
        coordinates |= {name: rng.normal(0, 2, len(start.item)) for name in self.maps}
        kept = len(order) - self.ordering.redrawn
        return coordinates | {
            f"z{each.group}": rng.standard_normal((kept, len(each.persons))) for each in cohorts
        }

    def log_density(self, position: Array) -> Array:
        """The log posterior, less a constant."""
        state = _State(self, position)
        return state.log_prior + sum(persons.log_density() for persons in state.persons)

    def expand(self, position: Array, noise: Array) -> dict[str, Array]:
        """The model's variables at a position; standard normal `noise` redraws what was integrated out."""
        state, cohorts = _State(self, position), self.design.cohorts
        drawn = [each.draw(noise[:, each.cohort.persons]) for each in state.persons]
        order = np.argsort(np.concatenate([each.persons for each in cohorts]))
        traits = jnp.concatenate(drawn, axis=1)[:, order]
        return {side.role.trait: traits[self.model.span(side)].T for side in self.model.sides} | state.values


class _State:
    """All that follows from a position."""

    def __init__(self, density: Density, position: Array) -> None:
        self.density = density
        self.design = density.design
        self.model = density.model
        self.priors = density.model.priors
        parts = jnp.split(position, np.cumsum([math.prod(shape) for shape in density.shapes.values()])[:-1])
        self.coordinates: dict[str, Any] = {
            name: part.reshape(shape)
            for (name, shape), part in zip(density.shapes.items(), parts, strict=True)
        }
        self.values: dict[str, Array] = {}
        self.log_prior: Array = 0.0  # of the item and population parameters
        covariances = self._add_covariances()
        self._add_independent()
        self._add_locations()
        self.persons = [
            Persons(cohort, density.ordering, self.values, covariance, self.coordinates[f"z{cohort.group}"])
            for cohort, covariance in zip(self.design.cohorts, covariances, strict=True)
        ]

    def _add_covariances(self) -> list[Covariance]:
        order = self.density.ordering.order
        back = self.density.ordering.back
        prior = self.priors["Sigma_person"]
        covariances = [Covariance(row, self.density.relative) for row in self.coordinates["Sigma_person"]]
        self.log_prior += sum(
            each.log_prior(np.array(prior.scale)[np.ix_(order, order)], prior.df) for each in covariances
        )
        self.matrices = [each.matrix[np.ix_(back, back)] for each in covariances]
        self.values["Sigma_person"] = jnp.stack(self.matrices) if self.model.groups else self.matrices[0]
        return covariances

    def _add_independent(self) -> None:
        layout = self.design.layout
        # Where only the priors set a trait's scale, a slope's coordinate is that of slope times SD: what the
        # likelihood sees. Slopes have positive priors, so this is a shift, and its Jacobian is 1.
        log_sd = 0.5 * jnp.log(jnp.diag(self.matrices[0])) * layout.rescaled
        shifts = {
            name: log_sd[self.model.span(side)] for side in self.model.sides for name in layout.slopes(side)
        }
        for name, variable in layout.independent.items():
            coordinate, prior = self.coordinates[name], self.priors[name]
            if name in shifts:
                coordinate -= shifts[name][np.nonzero(variable.free)[1]]
            self.log_prior += prior.log_kernel(jnp, coordinate).sum()
            self.values[name] = variable.assemble(jnp, prior.constrain(jnp, coordinate))

    def _add_locations(self) -> None:
        design, values, centred = self.design, self.values, []
        shares = [len(cohort.persons) / len(design.group) for cohort in design.cohorts]
        covariance: Array = sum(share * matrix for share, matrix in zip(shares, self.matrices, strict=True))
        unshifted = {**values, **dict.fromkeys(self.model.dif, 0.0)}
        mean: Array = sum(
            share * cohort.means(cohort.own(unshifted)).mean(axis=1)
            for share, cohort in zip(shares, design.cohorts, strict=True)
        )
        for name, side in self.model.located.items():
            location = expected = design.item_means(values, name)
            if name in self.density.maps:
                span = self.model.span(side)
                location = self.density.maps[name](
                    self.coordinates[name], values, covariance[span, span], mean[span]
                )
                centred.append(location - expected)
            variable = design.layout.item_variables[name]
            values[name] = (
                location if variable.free.all() else variable.assemble(jnp, location[variable.free])
            )
        if centred:
            item = Covariance(self.coordinates["Sigma_item"], np.zeros(len(centred), bool))
            prior = self.priors["Sigma_item"]
            rows, values["Sigma_item"] = jnp.stack(centred), item.matrix
            self.log_prior += item.log_prior(np.array(prior.scale), prior.df)
            self.log_prior -= (
                0.5 * (rows * (item.precision @ rows)).sum() + rows.shape[1] * item.half_log_determinant
            )
