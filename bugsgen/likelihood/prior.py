"""The priors of a model's top level: draws from them, and their density at a result's draws."""

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.likelihood.shearing import open_coefficients
from bugsgen.model.arrays import Values
from bugsgen.model.priors import PER_SD, Beta, Dirichlet, PowerPrior, unit_of
from bugsgen.model.scales import Scale, in_units
from bugsgen.model.ties import amounts_of

_STEPS = 150  # of Metropolis, for each unit


def prior_draw(design: Design, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Of each variable that has a prior of its own. A tied one is still its amounts."""
    values = {}
    for name, prior in design.model.priors.items():
        if variable := design.layout.independent.get(name):
            free = prior.draw(rng, (variable.free.sum(),))
            free = free / design.covariate_sd(name)[variable.free] if unit_of(prior) == PER_SD else free
            values[name] = variable.assemble(np, free)
        else:
            groups = design.shapes[name][:-2]
            values[name] = np.reshape([prior.draw(rng) for _ in np.ndindex(groups)], design.shapes[name])
    return values


def log_priors(design: Design, draws: Values, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each prior's log density less a constant, as (chain, draw), for what its statement names."""
    values = dict(draws)
    for scale in design.layout.scales:
        values |= _before_rescaling(design, values, scale, rng)
    # Results do not keep how far these were sheared, so their priors' density is not known.
    sheared = [side for side in design.model.sides if open_coefficients(design, side)]
    unknown = {name for side in sheared for name in (*side.slopes, f"beta_{side.role.trait}")}
    unknown |= {design.population.matrix, "mu_person"} if sheared else set()
    return {
        name: _log_prior(design, name, values) for name in _with_free_entries(design) if name not in unknown
    }


def _with_free_entries(design: Design) -> list[str]:
    variables = design.layout.independent
    return [name for name in design.model.priors if name not in variables or variables[name].free.any()]


def _log_prior(design: Design, name: str, values: Values, *, of_variable: bool = False) -> np.ndarray:
    """With `of_variable`, the density is that of the variable itself, whatever power its prior names."""
    prior, value = design.model.priors[name], values[name]
    if not (variable := design.layout.independent.get(name)):
        terms = prior.log_kernel(np, np.linalg.inv(value), np.linalg.slogdet(value)[1])
        return terms.reshape(*value.shape[:2], -1).sum(axis=2)
    if name in design.layout.ties:
        value = amounts_of(design.layout.ties[name], variable, values)
    value = (value * design.covariate_sd(name) if unit_of(prior) == PER_SD else value)[:, :, variable.free]
    # The kernel is the density of a coordinate on the real line.
    terms = prior.log_kernel(np, prior.unconstrain(value))
    if isinstance(prior, PowerPrior):
        terms -= (1 if of_variable else prior.power) * np.log(value)
    elif isinstance(prior, Beta):
        terms -= np.log(value * (1 - value))
    elif isinstance(prior, Dirichlet):
        terms -= np.log(value)
    return terms.sum(axis=2)


def _before_rescaling(design: Design, draws: Values, scale: Scale, rng: np.random.Generator) -> Values:
    """Draws in the unit that the priors speak of, which results do not keep.

    The likelihood does not see that unit, so it is drawn given the rest from the priors and their Jacobian.
    """
    values = {name: draws[name] for name in _with_free_entries(design) if name in scale.powers}
    volume = sum(_volume(design, name, scale.powers[name]) for name in values)

    def moved(log_unit: np.ndarray) -> Values:
        variances = np.exp(-2 * log_unit)[..., None] * np.ones(len(design.population.labels))
        return in_units(np, [scale], variances, values)

    shape = draws[design.population.matrix].shape[:2]
    log_unit, merit = np.zeros(shape), np.full(shape, -np.inf)
    for _ in range(_STEPS):
        own = moved(tried := log_unit + rng.normal(size=shape) * 10 ** rng.uniform(-2, 0))
        found = volume * tried + sum(_log_prior(design, name, own, of_variable=True) for name in values)
        is_taken = found + rng.standard_exponential(shape) > merit
        log_unit, merit = np.where(is_taken, tried, log_unit), np.where(is_taken, found, merit)
    return moved(log_unit)


def _volume(design: Design, name: str, powers: np.ndarray) -> float:
    """The power of a unit in the Jacobian of a variable's free entries."""
    if variable := design.layout.independent.get(name):
        return float((variable.free * powers).sum())
    return float(np.prod(design.shapes[name][:-2]) * (len(powers) + 1) * powers.sum())
