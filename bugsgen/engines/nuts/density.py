"""A model's posterior in coordinates where it is close to a standard normal."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from bugsgen.engines.nuts.covariance import Covariance, unconstrain
from bugsgen.engines.nuts.locations import LocationEvidence, locations
from bugsgen.engines.nuts.persons import Ordering, Persons
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start
from bugsgen.model.priors import PER_SD, Array, Normal, unit_of


class Density:
    def __init__(self, design: Design, guess: Start) -> None:
        self.design = design
        self.model = design.model
        self.ordering = Ordering(design.model)
        self.coefficients = {f"beta_{name}" for name in self.model.regressions}
        self.evidence = {}
        for name in self.model.hierarchy:
            span = self.model.span(side := self.model.located[name])
            self.evidence[name] = LocationEvidence(
                design, side, guess.values, guess.person_covariance[span, span]
            )
        self.redrawn_shape = self.ordering.redrawn, len(design.group)
        self.shapes = {name: np.shape(value) for name, value in self._coordinates(guess).items()}
        self.size = sum(map(math.prod, self.shapes.values()))

    def position(self, start: Start) -> np.ndarray:
        return np.concatenate([np.ravel(value) for value in self._coordinates(start).values()])

    def _coordinates(self, start: Start) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([start.seed, 2])
        order = self.ordering.order
        cohorts = self.design.cohorts
        person = unconstrain(start.person_covariance[np.ix_(order, order)])
        priors = self.model.priors
        coordinates = {"Sigma_person": np.tile(person, (len(cohorts), 1))}
        if self.evidence:
            coordinates["Sigma_item"] = unconstrain(start.item_covariance)
        for name, variable in self.design.layout.independent.items():
            value = start.values[name] * (self.design.covariate_sd(name) if name in self.coefficients else 1)
            coordinates[name] = priors[name].unconstrain(value[variable.free])
        coordinates |= {name: rng.normal(0, 2, len(start.item)) for name in self.evidence}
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
        back = self.density.ordering.back
        covariances = [Covariance(row) for row in self.coordinates["Sigma_person"]]
        self.log_prior += sum(each.log_prior(self.priors["Sigma_person"], back) for each in covariances)
        self.matrices = [each.matrix[np.ix_(back, back)] for each in covariances]
        self.values["Sigma_person"] = jnp.stack(self.matrices) if self.model.groups else self.matrices[0]
        return covariances

    def _log_units(self) -> dict[str, Array]:
        """For some variables, the log of what each column's coordinates are multiplied by.

        Where only the priors set a trait's scale, the coordinates are the slopes, means and coefficients as
        they are reported, since those are what the likelihood sees.
        """
        layout = self.design.layout
        if not layout.rescaled.any():
            return {}
        log_sd = 0.5 * jnp.log(jnp.diag(self.matrices[0])) * layout.rescaled
        log_units = {"mu_person": log_sd}
        for side in self.model.sides:
            own = log_sd[self.model.span(side)]
            log_units |= {f"beta_{side.role.trait}": own} | dict.fromkeys(layout.slopes(side), -own)
        return log_units

    def _add_independent(self) -> None:
        log_units = self._log_units()
        for name, variable in self.design.layout.independent.items():
            coordinate, prior = self.coordinates[name], self.priors[name]
            if name in log_units:
                log_unit = log_units[name][np.nonzero(variable.free)[-1]]
                if isinstance(prior, Normal):
                    coordinate *= jnp.exp(log_unit)
                    self.log_prior += log_unit.sum()
                else:  # the coordinate is a logarithm
                    coordinate += log_unit
            value = prior.constrain(jnp, coordinate)
            if name in self.density.coefficients:  # their coordinates are per SD, whatever their prior is
                value = coordinate / self.design.covariate_sd(name).ravel()
                coordinate = coordinate if unit_of(prior) == PER_SD else value
            self.log_prior += prior.log_kernel(jnp, coordinate).sum()
            self.values[name] = variable.assemble(jnp, value)

    def _add_locations(self) -> None:
        design, model = self.design, self.model
        found = {name: design.item_means(self.values, name) for name in model.modelled}
        if model.hierarchy:
            rows = self._hierarchy(jnp.stack([found[name] for name in model.hierarchy]))
            found |= dict(zip(model.hierarchy, rows, strict=True))
        for name in model.located:
            variable = design.layout.item_variables[name]
            location = found.get(name, np.zeros(len(variable.free)))
            self.values[name] = (
                location if variable.free.all() else variable.assemble(jnp, location[variable.free])
            )

    def _hierarchy(self, expected: Array) -> Array:
        """Add Sigma_item, and give the locations that it covers, as (side, item) like `expected`."""
        evidence, item = self.density.evidence, Covariance(self.coordinates["Sigma_item"])
        covariance, mean = self._sample_moments()
        spans = [self.model.span(self.model.located[name]) for name in evidence]
        centres = [
            each.centre(self.values, covariance[span, span], mean[span])
            for each, span in zip(evidence.values(), spans, strict=True)
        ]
        errors = [self.coordinates[name] for name in evidence]
        rows, log_jacobian = locations(
            [*evidence.values()], jnp.stack(centres), expected, item.precision, errors
        )
        centred = rows - expected
        self.log_prior += log_jacobian + item.log_prior(self.priors["Sigma_item"], np.arange(len(evidence)))
        self.log_prior -= 0.5 * (centred * (item.precision @ centred)).sum()
        self.log_prior -= centred.shape[1] * item.half_log_determinant
        self.values["Sigma_item"] = item.matrix
        return rows

    def _sample_moments(self) -> tuple[Array, Array]:
        """The traits' covariance within groups, and their mean, over all persons."""
        cohorts = self.design.cohorts
        shares = [len(cohort.persons) / len(self.design.group) for cohort in cohorts]
        unshifted = {**self.values, **dict.fromkeys(self.model.dif, 0.0)}
        means = [cohort.means(cohort.own(unshifted)).mean(axis=1) for cohort in cohorts]
        return (
            sum(share * matrix for share, matrix in zip(shares, self.matrices, strict=True)),
            sum(share * mean for share, mean in zip(shares, means, strict=True)),
        )
