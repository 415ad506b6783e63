"""The item and population parameters, in coordinates where their posterior is close to a standard normal.

A position is unpacked in this order, each step using those before it:

1. the population's covariance, from log SDs and partial correlations;
2. the variables with independent priors, each from the real line;
3. the item locations, non-centred on their approximate conditional distribution.

The approximation only shapes the coordinates, and every Jacobian is counted, so the posterior is exact.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from bugsgen.engines.nuts.covariance import Covariance, unconstrain
from bugsgen.engines.nuts.locations import DependenceEvidence, LocationEvidence, locations
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.persons import Partition
from bugsgen.likelihood.starts import Start
from bugsgen.model.arrays import Array, Values
from bugsgen.model.dependence import DEPENDENCE
from bugsgen.model.priors import PER_SD, Normal, unit_of


class Coordinates:
    """These are the parts of one vector, the position, that stands for all parameters but the persons."""

    def __init__(self, design: Design, guess: Start, *, in_prior_units: bool = False) -> None:
        self.design, self.in_prior_units = design, in_prior_units
        self.partition = Partition(design.model)
        # The factors in the order of their coordinates: as the partition has them, and then the hidden ones.
        rank = np.argsort(np.concatenate([self.partition.order, self.partition.hidden]))
        self.factor_order = np.argsort(rank[design.population.factors])
        self.common_unit = self._common_unit()
        self.coefficients = {f"beta_{name}" for name in design.model.regressions}
        self.evidence: dict[str, LocationEvidence | DependenceEvidence] = {}
        for name in design.model.hierarchy:
            if name == DEPENDENCE.name and guess.dependence is not None:
                self.evidence[name] = DependenceEvidence(
                    guess.dependence, design.layout.item_variables[name].free
                )
                continue
            at = design.population.positions(side := design.model.located[name])
            covariance = guess.person_covariance[np.ix_(at, at)]
            self.evidence[name] = LocationEvidence(design.guide, side, guess.values, covariance)
        self.shapes = {name: np.shape(value) for name, value in self._coordinates(guess).items()}
        self.size = sum(map(math.prod, self.shapes.values()))

    def _common_unit(self) -> np.ndarray:
        """The matrix by which the reference group's covariance coordinates are added to every group's.

        Factors that share a scale, on any occasion and in any group, take their log SDs relative to the
        first. One coordinate alone then moves along the scale, where the likelihood is flat.
        """
        design, order = self.design, len(self.factor_order)
        diagonal = np.flatnonzero(np.equal(*np.tril_indices(order)))[np.argsort(self.factor_order)]
        added = np.zeros((design.population.count, *[order * (order + 1) // 2] * 2))
        for scale in design.layout.scales:
            if len(members := diagonal[np.flatnonzero(scale.powers.get(design.population.matrix, 0))]):
                added[:, members, members[0]] = 1
                added[0, members[0], members[0]] = 0
        return added

    def position(self, start: Start) -> np.ndarray:
        return np.concatenate([np.ravel(value) for value in self._coordinates(start).values()])

    def rough_sds(self) -> np.ndarray:
        """A guess at each coordinate's posterior SD, from the number of persons or cells behind it."""
        design, found = self.design, []
        for name, shape in self.shapes.items():
            count = np.full(shape, float(len(design.group)))
            for side in design.model.sides:
                if name in side.parameters and name in design.layout.independent:
                    variable = design.layout.independent[name]
                    if "item" in variable.dims:
                        count = design.data.counts(side.role)[np.nonzero(variable.free)[0]]
            if name in self.evidence:
                count[:] = 0
            elif name == "Sigma_item" or name in design.model.of_hierarchy:
                count[:] = len(design.data.items)
            found.append(np.ravel(1 + count / 2) ** -0.5)
        return np.concatenate(found)

    def _coordinates(self, start: Start) -> dict[str, np.ndarray]:
        design, rng = self.design, np.random.default_rng([start.seed, 2])
        order = design.population.factors[self.factor_order]
        population = unconstrain(start.person_covariance[np.ix_(order, order)])
        coordinates = {design.population.matrix: population - self.common_unit @ population}
        if self.evidence:
            coordinates["Sigma_item"] = unconstrain(start.item_covariance)
        for name, variable in design.layout.independent.items():
            value = start.values[name] * (design.covariate_sd(name) if name in self.coefficients else 1)
            value = start.values.get(f"{name}_{unit_of(design.model.priors[name])}", value)
            coordinates[name] = design.model.priors[name].unconstrain(value[variable.free])
        return coordinates | {name: rng.normal(0, 2, len(start.item)) for name in self.evidence}


class Parameters:
    """These are the variables at a position, with their log prior there."""

    def __init__(self, space: Coordinates, position: Array) -> None:
        self.space, self.design = space, space.design
        self.model, self.population = self.design.model, self.design.population
        parts = jnp.split(position, np.cumsum([math.prod(shape) for shape in space.shapes.values()])[:-1])
        self.coordinates: dict[str, Any] = {
            name: part.reshape(shape) for (name, shape), part in zip(space.shapes.items(), parts, strict=True)
        }
        self.values: dict[str, Array] = {}
        self.log_prior: Array = 0.0  # with every log Jacobian
        self.covariances = self._add_covariance()  # of each group's factors
        self._add_independent()
        self._add_locations()
        self.values = self.design.layout.with_ties(jnp, self.values)

    def _add_covariance(self) -> list[Covariance]:
        if not self.population.labels:
            return []
        name, back = self.population.matrix, np.argsort(self.space.factor_order)
        rows = self.coordinates[name]
        if self.space.common_unit.any():
            rows = rows + self.space.common_unit @ rows[0]
        by_group = [Covariance(row) for row in rows]
        self.log_prior += sum(each.log_prior(self.model.priors[name], back) for each in by_group)
        matrices = [each.matrix[np.ix_(back, back)] for each in by_group]
        self.values[name] = jnp.stack(matrices) if self.population.split_by else matrices[0]
        return by_group

    def _log_unit(self, name: str) -> Array | None:
        """The log of what each column of a variable's coordinates is multiplied by, if it is.

        Where only the priors set a scale, the coordinates are the slopes, means and coefficients as they
        are reported, since those are what the likelihood sees.
        """
        if self.space.in_prior_units:
            return None
        population, own = self.population, self.population.of_group(self.values, 0)
        scales = [scale for scale in self.design.layout.scales if name in scale.powers]
        if name in population.parameters:  # the traits' variances follow from these, so a factor's must serve
            scales = [scale for scale in scales if population.matrix in scale.powers]
            at = [int(scale.powers[population.matrix].argmax()) for scale in scales]
        else:
            at = [scale.reference for scale in scales]
        if not scales:
            return None
        covariance = own[population.matrix] if name in population.parameters else population.covariance(own)
        log_sd = 0.5 * jnp.log(jnp.diag(covariance)[np.array(at)])
        return log_sd @ np.array([scale.powers[name] for scale in scales])

    def _add_independent(self) -> None:
        variables = self.design.layout.independent
        # Loadings and errors come first, since the traits' variances follow from them.
        for name in sorted(variables, key=lambda name: name not in self.population.parameters):
            variable = variables[name]
            coordinate, prior = self.coordinates[name], self.model.priors[name]
            if (by_column := self._log_unit(name)) is not None:
                log_unit = by_column[np.nonzero(variable.free)[-1]]
                if isinstance(prior, Normal):
                    coordinate *= jnp.exp(log_unit)
                    self.log_prior += log_unit.sum()
                else:  # the coordinate is a logarithm
                    coordinate += log_unit
            value = prior.constrain(jnp, coordinate)
            if name in self.space.coefficients:  # their coordinates are per SD, whatever their prior is
                value = coordinate / self.design.covariate_sd(name)[variable.free]
                coordinate = coordinate if unit_of(prior) == PER_SD else value
            self.log_prior += prior.log_kernel(jnp, coordinate).sum()
            self.values[name] = variable.assemble(jnp, value)

    def _add_locations(self) -> None:
        design, model = self.design, self.model
        found = {name: design.item_means(self.values, name) for name in model.modelled}
        if model.hierarchy:
            found |= zip(model.hierarchy, self._hierarchy(found), strict=True)
        self.values |= self._assembled(found)

    def _assembled(self, found: Values) -> dict[str, Array]:
        """Every location, with the fixed values in their places."""
        values = {}
        for name in self.model.located:
            variable = self.design.layout.item_variables[name]
            location = found.get(name, np.zeros(len(variable.free)))
            values[name] = (
                location if variable.free.all() else variable.assemble(jnp, location[variable.free])
            )
        return values

    def _hierarchy(self, means: Values) -> Array:
        """Add Sigma_item, and give the locations that it covers, as (side, item)."""
        evidence, item = self.space.evidence, Covariance(self.coordinates["Sigma_item"])
        expected, errors = (
            jnp.stack([means[name] for name in evidence]),
            [self.coordinates[name] for name in evidence],
        )
        centres = self._centres(means)
        rows, log_jacobian = locations([*evidence.values()], centres, expected, item.precision, errors)
        if (
            (dependence := self.model.dependence)
            and not dependence.is_centred
            and DEPENDENCE.name in evidence
        ):
            # The easiness at one second moves with the item's own dependence. This shear keeps volumes.
            information = np.array([each.information for each in evidence.values()])
            moves = self._centres({**means, DEPENDENCE.name: rows[-1]}) - centres
            rows += moves * information / (information + jnp.diag(item.precision)[:, None])
        centred, prior = rows - expected, self.model.priors["Sigma_item"]
        self.log_prior += log_jacobian + item.log_prior(prior, np.arange(len(evidence)))
        self.log_prior -= 0.5 * (centred * (item.precision @ centred)).sum()
        self.log_prior -= centred.shape[1] * item.half_log_determinant
        self.values["Sigma_item"] = item.matrix
        return rows

    def _centres(self, guesses: Values) -> Array:
        """What the cells imply for each location, given guesses at those that their offsets read."""
        (covariance, mean), values, centres = (
            self._sample_moments(),
            self.values | self._assembled(guesses),
            [],
        )
        for name, each in self.space.evidence.items():
            at = self.population.positions(self.model.located[name])
            centres.append(each.centre(values, covariance[np.ix_(at, at)], mean[at]))
        return jnp.stack(centres)

    def _sample_moments(self) -> tuple[Array, Array]:
        """The person vector's covariance within groups, and its mean, over all persons."""
        covariance, mean, design = 0.0, 0.0, self.design
        for group, persons in design.members():
            share, own = len(persons) / len(design.group), self.population.of_group(self.values, group)
            average = {
                name: design.covariates[name][persons].mean(axis=0)[None]
                for name in self.population.regressed
            }
            covariance += share * self.population.covariance(own)
            mean += share * self.population.means(own, average)[:, 0]
        return covariance, mean
