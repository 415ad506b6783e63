"""Dispersed starting values from the data. From an engine's own starts, the variances collapse."""

import secrets
from dataclasses import dataclass

import numpy as np

from bugsgen.likelihood.design import Design
from bugsgen.model.arrays import Values
from bugsgen.model.dependence import DEPENDENCE
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.model.keys import SampleKeys
from bugsgen.model.population import Population
from bugsgen.model.priors import Dirichlet, Normal, unit_of
from bugsgen.model.side import Side

_SIGN_STEPS = 30


@dataclass(frozen=True)
class Start:
    """A start is where one chain begins, whichever engine or tool runs it."""

    person: np.ndarray  # the person vectors, as (person, entry)
    person_covariance: np.ndarray  # of those
    item: np.ndarray  # items by the locations of the hierarchy
    values: dict[
        str, np.ndarray
    ]  # of the independent variables, any profiles, and amounts such as slip_share
    seed: int  # for the chain's own generator
    dependence: np.ndarray | None = None  # each item's rough estimate and its information, as two rows

    @property
    def item_covariance(self) -> np.ndarray:
        return _covariance(self.item - self.item.mean(axis=0))


def seed_for(keys: SampleKeys) -> int:
    """The stated seed, or a fresh one that the result records."""
    return secrets.randbelow(2**31) if keys.seed is None else keys.seed


def starts(design: Design, chains: int, seed: int) -> list[Start]:
    """A start for each chain. It depends on the seed and the chain's number alone."""
    design = design.guide
    estimates = [_Estimate(design, side) for side in design.model.sides]
    dependence = _dependence(design, *estimates[:2]) if design.model.dependence else None
    generators = np.random.default_rng(seed).spawn(chains)
    return [_disperse(design, estimates, dependence, rng) for rng in generators]


class _Estimate:
    """These are one side's moment estimates, from item means and each person's departures from them."""

    def __init__(self, design: Design, side: Side) -> None:
        self.design = design
        self.side = side
        self.panels = design.everyone.panels[side.role]
        cells = design.data.cells[side.role.name]
        q, sitting = design.layout.loadings[side.role][:, : len(side.measured)], design.data.sittings(cells)
        q = np.ones((len(q), 1)) if side.attributes else q  # a total score, for any ability above them
        self.covariance, items = 2 * np.eye(len(design.population.positions(side))), len(q)
        weight, score = np.empty((2, len(cells)))
        for panel in self.panels:
            _, information, gain = panel.approximation(np, self.parameters(np.ones(items)), self.covariance)
            weight[panel.positions] = information[panel.cells.item]
            score[panel.positions] = gain[panel.cells.item] * panel.grid.take(panel.departure)

        self.signs = _slope_signs(design, side, score / np.sqrt(weight))
        score *= self.signs[cells.item]

        def by_person(values: np.ndarray) -> np.ndarray:
            return np.stack(
                [np.bincount(sitting, values * k[cells.item], design.data.sitting_count) for k in q.T], 1
            )

        precision = by_person(weight) + 0.5
        spread = np.sqrt(np.mean(score**2 / weight) + 0.01)
        traits = by_person(score / q.sum(axis=1)[cells.item]) / precision
        residual = score / weight - (traits[sitting] * q[cells.item]).sum(axis=1)
        self.residual, self.weight = residual, weight  # of each cell, in units of the location
        squares = np.bincount(cells.item, residual**2, items) + np.mean(residual**2)
        self.residual_sd = np.sqrt(squares / (np.bincount(cells.item, minlength=items) + 1) + 0.1 * spread**2)
        # A varying coefficient starts from its prior's scale. Both arrays are (sitting, dimension).
        varying = [side.role.trait_scale / (term.extent or 1) for term in side.varying] * np.ones(
            (len(traits), 1)
        )
        self.traits = np.hstack([side.role.direction * traits, 0 * varying])
        self.trait_error = np.hstack([0.8 * spread / np.sqrt(precision), varying])
        self.traits, self.trait_error = (
            each[:, : len(side.dimensions)] for each in (self.traits, self.trait_error)
        )
        self.location_error = spread / np.sqrt(np.bincount(cells.item, weight, items) + 10)

    def turned(self, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """With a negative slope for each item that runs against its dimension."""
        return values | {name: values[name] * self.signs[:, None] for name in self.side.slopes}

    def parameters(self, residual_sd: np.ndarray) -> dict[str, np.ndarray]:
        """The side's item parameters as their families start them."""
        variables = self.design.layout.item_variables
        values = {name: np.zeros(variables[name].free.shape) for name in self.side.parameters}
        for panel in self.panels:
            for name, parameter in panel.block.parameters.items():
                start = parameter.start or (lambda _: 0.5)  # which every prior allows, until a draw is made
                if parameter.shared:
                    values[name][...] = start(residual_sd.mean())
                else:
                    values[name].T[..., panel.rows.items] = start(residual_sd[panel.rows.items])
        return {
            name: variables[name].assemble(np, value[variables[name].free]) for name, value in values.items()
        }

    def locations(self, values: Values) -> np.ndarray:
        found = np.empty(len(self.residual_sd))
        for panel in self.panels:
            # Backwards, so that an item's first occasion stands.
            centre = panel.approximation(np, values, self.covariance)[0] - panel.mean_offset(np, values)
            found[panel.rows.items[::-1]] = centre[::-1]
        return found


def _dependence(design: Design, accuracy: _Estimate, time: _Estimate) -> np.ndarray:
    """Each item's slope of the responses' residuals on the times', with its information."""
    data, dependence = design.data, design.model.dependence
    responses, times = data.cells[ACCURACY.name], data.cells[TIME.name]
    z = time.residual / (time.residual_sd[times.item] if dependence and dependence.is_centred else 1)
    z = np.append(z, 0)[data.matches(responses, times)]
    products, information = (
        np.bincount(responses.item, accuracy.weight * z * each, len(data.items))
        for each in (accuracy.residual, z)
    )
    return np.array([products / (information + 4), information])


def _slope_signs(design: Design, side: Side, standardised: np.ndarray) -> np.ndarray:
    """1 for each item, or -1 where it may have a negative slope and runs against its dimension.

    These are the signs of the items' first factor, by power iteration. It starts from a dimension's fixed
    slopes, or else from all its items alike, and so takes its direction from those.
    """
    layout, cells = design.layout, design.data.cells[side.role.name]
    measured, sitting = slice(len(side.measured)), design.data.sittings(cells)
    q = layout.loadings[side.role][:, measured]
    slopes, may_turn = np.ones(len(q)), np.zeros(len(q), bool)
    for name in side.slopes:
        variable = layout.item_variables[name]
        may_turn |= variable.free.any(axis=1) & isinstance(design.model.priors[name], Normal)
        slopes[np.nansum(variable.fixed, axis=1) < 0] = -1
    if not side.slopes:
        return slopes
    slopes[may_turn & (q @ layout.pinning(side)[:, measured].any(axis=0) > 0)] = 0
    if not may_turn.any():
        return slopes
    loads_by_cell = q.T[:, cells.item]
    for _ in range(_SIGN_STEPS):
        evidence = slopes[cells.item] * standardised
        rest = np.zeros(len(cells))  # of a person's evidence on the cell's dimensions
        for loads in loads_by_cell:
            rest += loads * (np.bincount(sitting, loads * evidence)[sitting] - evidence)
        agreement = np.bincount(cells.item, standardised * rest, len(q))
        typical = q @ (abs(agreement) @ q / q.sum(axis=0)) / q.sum(axis=1)
        # Half steps, since two items alone would swap their signs for ever.
        slopes = np.where(may_turn, (slopes + agreement / (typical + 1e-12)) / 2, slopes)
    return np.where(slopes < 0, -1.0, 1.0)


def _disperse(
    design: Design, estimates: list[_Estimate], dependence: np.ndarray | None, rng: np.random.Generator
) -> Start:
    model, variables = design.model, design.layout.independent
    person = np.hstack([rng.normal(estimate.traits, estimate.trait_error) for estimate in estimates])
    person = (person * rng.lognormal(0, 0.25, person.shape[1])).reshape(
        len(design.group), design.population.trait_count
    )
    values = {
        name: variable.assemble(np, np.zeros(variable.free.sum())) for name, variable in variables.items()
    }
    locations = {name: np.nan_to_num(design.layout.item_variables[name].fixed) for name in model.located}
    if dependence is not None and (name := DEPENDENCE.name) in model.modelled:
        drawn = rng.normal(dependence[0], 1.5 / np.sqrt(dependence[1] + 25))
        locations[name] = np.where(design.layout.item_variables[name].free, drawn, locations[name])
    for estimate in estimates:
        values |= _moved(design, estimate, rng)
    for estimate in reversed(estimates):  # accuracy may read the times' locations
        if (name := estimate.side.role.location.name) in model.modelled:
            locations[name] = rng.normal(estimate.locations(values | locations), 3 * estimate.location_error)
        elif model.is_by_class(name):
            values[name] = rng.normal(
                estimate.locations(values | locations)[:, None], 0.7, values[name].shape
            )
        values |= _with_parts_located(estimate, values | locations)
    for name in model.modelled:
        covariates = design.covariates.get(name, np.empty((len(locations[name]), 0)))
        fitted = np.linalg.lstsq(np.c_[np.ones(len(covariates)), covariates], locations[name])[0]
        values[f"mu_{name}"] = np.array(fitted[0])
        values |= {f"beta_{name}": fitted[1:]} if name in design.covariates else {}
    values |= _profile_starts(design, rng)
    amounts = {f"{name}_{unit_of(model.priors[name])}": values[name] for name in design.layout.ties}
    read = {
        name: (each := design.layout.item_variables[name]).assemble(np, locations[name][each.free])
        for name in locations
    }
    tied = design.layout.with_ties(np, values | read)
    values = {name: tied[name] for name in values} | amounts
    item = np.reshape([locations[name] for name in model.hierarchy], (-1, len(design.data.items))).T
    # A logit near 38 against the response stops JAGS at once.
    person = _with_factors(design.population, person.clip(-4, 4), values, rng)
    covariance = _covariance(person, design.population.reaches**-2)
    return Start(person, covariance, item, values, int(rng.integers(1, 2**31)), dependence)


def _profile_starts(design: Design, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Classes start at random. A person starts with the attributes on whose items they do well."""
    if not (profiles := design.model.profiles):
        return {}
    side, count, found = design.model.sides[0], len(design.group), {}
    for name in profiles.parameters:
        shape, prior = design.shapes[name], design.model.priors[name]
        found[name] = (
            Dirichlet(5).draw(rng, shape)
            if isinstance(prior, Dirichlet)
            else rng.normal(1.0 * name.startswith("loading"), 0.2, shape)
        )
    if not side.attributes:
        return found | {profiles.name: rng.choice(profiles.patterns, count)}
    cells, needs = design.data.cells[ACCURACY.name], side.needs(design.data.items)
    departures = (
        cells.value - (np.bincount(cells.item, cells.value) / np.bincount(cells.item).clip(1))[cells.item]
    )
    totals = np.column_stack([np.bincount(cells.person, departures * k[cells.item], count) for k in needs.T])
    return found | {profiles.name: 1.0 * (rng.normal(totals, 0.5) > 0)}


def _moved(design: Design, estimate: _Estimate, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A side's independent item parameters, each some way from its family's start."""
    found = {}
    for name, value in estimate.turned(estimate.parameters(estimate.residual_sd)).items():
        if variable := design.layout.independent.get(name):
            prior, start = design.model.priors[name], value[variable.free]
            if estimate.side.parameters[name].start is None:  # a mixture's chains must begin far apart
                start = prior.draw(rng, start.shape)
            found[name] = variable.assemble(
                np, prior.constrain(np, rng.normal(prior.unconstrain(start), 0.15))
            )
    return found


def _with_parts_located(estimate: _Estimate, values: Values) -> dict[str, np.ndarray]:
    """The intensities of the parts of a time, moved together until they explain their item's mean."""
    blocks = [block for block in estimate.side.blocks if block.has_parts]
    names = {name for block in blocks for name, each in block.parameters.items() if each.axis == "dimension"}
    variables = estimate.design.layout.independent
    return {name: values[name] + variables[name].free * estimate.locations(values)[:, None] for name in names}


def _with_factors(
    population: Population, traits: np.ndarray, values: dict[str, np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """The person vectors whose hidden factors best explain these traits. It starts loadings and SDs too."""
    if not population.is_structured:
        return traits
    for name in population.parameters_of("loading"):
        values[name] = rng.lognormal(0, 0.15, values[name].shape)
    count = population.trait_count
    paths = population.causes(values)[:count, population.factors >= count]
    hidden = np.linalg.lstsq(paths, traits.T)[0].T
    errors = traits - hidden @ paths.T
    for name, latents in population.parameters_of("sigma").items():
        spread = np.mean([errors[:, population.entries[latent]].std(axis=0) for latent in latents], axis=0)
        values[name] = np.broadcast_to(spread + 1e-3, values[name].shape)
    return np.hstack([traits, hidden])


def _covariance(rows: np.ndarray, variances: np.ndarray | float = 1) -> np.ndarray:
    """As if there were one more row, of independent entries with these variances."""
    return (rows.T @ rows + variances * np.eye(rows.shape[1])) / (len(rows) + 1)
