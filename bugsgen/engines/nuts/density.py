"""A model's posterior with its persons, in coordinates where it is close to a standard normal.

The parameters' coordinates come first. The traits that do not integrate exactly follow, non-centred on their
approximate conditional distribution, with its Jacobian.
"""

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag

from bugsgen.engines.nuts.engagement import with_own_engagement
from bugsgen.engines.nuts.parameters import Coordinates, Parameters
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.normals import Shared
from bugsgen.likelihood.panel import Panel
from bugsgen.likelihood.persons import Persons
from bugsgen.likelihood.starts import Start
from bugsgen.model.arrays import Array, Values
from bugsgen.model.family import ENGAGEMENT

_FEW_PERSONS = 100


class Density:
    """This is the log posterior as a function of one vector, the position, and the way back to variables."""

    def __init__(self, design: Design, guess: Start) -> None:
        self.design = design
        # With few persons the prior has more say, and it makes a funnel of slopes in the units of results.
        self.space = Coordinates(design, guess, in_prior_units=len(design.group) < _FEW_PERSONS)
        self.partition = self.space.partition
        self.redrawn_shape = self.partition.noise, len(design.group)
        self.size = self.space.size + self.partition.remaining * len(design.group)

    def position(self, start: Start) -> np.ndarray:
        persons = np.random.default_rng([start.seed, 3]).standard_normal(self.size - self.space.size)
        return np.concatenate([self.space.position(start), persons])

    def log_density(self, position: Array) -> Array:
        """The log posterior, less a constant."""
        _, log_prior, cohorts = self._unpacked(position)
        return log_prior + sum(persons.log_density(traits) for persons, traits in cohorts)

    def expand(self, position: Array, noise: Array) -> dict[str, Array]:
        """The model's variables at a position; standard normal `noise` redraws what was integrated out."""
        values, _, cohorts = self._unpacked(position)
        drawn = [each.drawn(traits, noise[:, each.cohort.persons]) for each, traits in cohorts]
        order = np.argsort(np.concatenate([cohort.persons for cohort in self.design.cohorts]))
        return {**self.design.layout.split_persons(jnp.concatenate(drawn, axis=1)[:, order].T), **values}

    def _unpacked(self, position: Array) -> tuple[Values, Array, list[tuple[Persons, Array]]]:
        """The variables, their log prior with every log Jacobian, and each cohort with its traits."""
        design, partition = self.design, self.partition
        sizes = [partition.remaining * len(cohort.persons) for cohort in design.cohorts]
        first, *by_cohort = jnp.split(position, np.cumsum([self.space.size, *sizes[:-1]]))
        parameters, cohorts = Parameters(self.space, first), []
        log_prior = parameters.log_prior
        is_plain = parameters.covariances and not (design.population.is_structured or design.model.classes)
        for cohort, rough, z in zip(design.cohorts, design.guide.cohorts, by_cohort, strict=True):
            known = parameters.covariances[cohort.group].inverse_root if is_plain else None
            persons = Persons(jnp, cohort, partition, parameters.values, known)
            guide = persons if rough is cohort else Persons(jnp, rough, partition, parameters.values, known)
            traits, log_jacobian = _traits(guide, z.reshape(partition.remaining, len(cohort.persons)))
            cohorts.append((persons, traits))
            log_prior += log_jacobian
        return parameters.values, log_prior, cohorts


def _traits(persons: Persons, z: Array) -> tuple[Array, Array]:
    """A cohort's remaining traits from standard normal coordinates, and their log Jacobian."""
    if not (partition := persons.partition).remaining:
        return z, 0.0
    sides = partition.exact_sides + partition.remaining_sides
    evidence = persons.exact_evidence + [persons.evidence(side) for side in partition.remaining_sides]
    # The average person's information serves all here, as it only shapes the coordinates.
    blocks, linears = (
        [persons.summed(Panel.mean_precision, side) for side in sides],
        [each.linear for each in evidence],
    )
    if engagement := persons.cohort.model.side(ENGAGEMENT):  # where nobody is average
        at = sides.index(engagement)
        blocks[at], linears[at] = 0 * blocks[at], np.zeros(linears[at].shape)
    approximate = Shared(jnp, persons.precision + block_diag(*blocks))
    linear, log_jacobian = (
        persons.pull + jnp.concatenate(linears),
        z.shape[1] * approximate.log_scales[partition.exact :].sum(),
    )
    if engagement:
        z, more = with_own_engagement(persons, approximate.draw(linear, 0 * z), approximate.inverse_root.T, z)
        log_jacobian += more
    return approximate.draw(linear, z), log_jacobian
