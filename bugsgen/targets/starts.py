"""Dispersed starting values from the data. From an engine's own starts, the variances collapse."""

import secrets
from dataclasses import dataclass

import numpy as np

from bugsgen.data.dataset import Data
from bugsgen.model.keys import SampleKeys
from bugsgen.model.model import Model, Side


@dataclass(frozen=True)
class Start:
    person: np.ndarray  # persons by traits
    item: np.ndarray  # items by locations
    positives: dict[str, np.ndarray]
    seed: int  # for the chain's own generator

    @property
    def jags_generator(self) -> dict[str, np.ndarray]:
        return {".RNG.name": np.array("base::Mersenne-Twister"), ".RNG.seed": np.array(self.seed)}

    @property
    def person_covariance(self) -> np.ndarray:
        return _covariance(self.person)

    @property
    def item_covariance(self) -> np.ndarray:
        return _covariance(self.item - self.item.mean(axis=0))


def seed_for(keys: SampleKeys) -> int:
    """The stated seed, or a fresh one that the result records."""
    return secrets.randbelow(2**31) if keys.seed is None else keys.seed


def starts(model: Model, data: Data, chains: int, seed: int) -> list[Start]:
    """A start for each chain. It depends on the seed and the chain's number alone."""
    estimates = [_estimate(side, data) for side in model.sides]
    return [_disperse(model, estimates, rng) for rng in np.random.default_rng(seed).spawn(chains)]


@dataclass(frozen=True)
class _Estimate:
    traits: np.ndarray
    trait_error: np.ndarray
    location: np.ndarray
    location_error: np.ndarray
    residual_sd: np.ndarray


def _estimate(side: Side, data: Data) -> _Estimate:
    """Moment estimates from item means and each person's mean departure from them."""
    cells, loadings = data.cells[side.role.name], side.loadings(data.items)
    count = np.bincount(cells.item, minlength=len(data.items))

    def by_item(values: np.ndarray) -> np.ndarray:
        totals = np.bincount(cells.item, values, len(data.items))
        return np.where(count > 0, totals / np.maximum(count, 1), values.mean())

    def by_person(values: np.ndarray) -> np.ndarray:
        columns = [np.bincount(cells.person, values * q[cells.item], len(data.persons)) for q in loadings.T]
        return np.stack(columns, axis=1)

    level, departure = side.family.head.linearise(
        cells.value, by_item(cells.value)[cells.item], count[cells.item]
    )
    answered = by_person(np.ones(len(cells)))
    traits = by_person(departure / loadings.sum(axis=1)[cells.item]) / (answered + 1)
    residual = departure - (traits[cells.person] * loadings[cells.item]).sum(axis=1)
    spread = np.sqrt(np.mean(departure**2) + 0.01)
    return _Estimate(
        traits=side.family.direction * traits,
        trait_error=0.8 * spread / np.sqrt(answered + 1),
        location=by_item(level),
        location_error=spread / np.sqrt(count + 10),
        residual_sd=np.sqrt(by_item(residual**2) + 0.1 * spread**2),
    )


def _disperse(model: Model, estimates: list[_Estimate], rng: np.random.Generator) -> Start:
    person = np.hstack([rng.normal(estimate.traits, estimate.trait_error) for estimate in estimates])
    person *= rng.lognormal(0, 0.25, person.shape[1])
    item = np.column_stack([rng.normal(each.location, 3 * each.location_error) for each in estimates])
    positives = {
        positive.name: positive.start(estimate.residual_sd * rng.lognormal(0, 0.15, len(item)))
        for side, estimate in zip(model.sides, estimates, strict=True)
        for positive in side.family.positives
    }
    # A logit near 38 against the response stops JAGS at once.
    return Start(person.clip(-4, 4), item, positives, seed=int(rng.integers(1, 2**31)))


def _covariance(rows: np.ndarray) -> np.ndarray:
    return (rows.T @ rows + np.eye(rows.shape[1])) / (len(rows) + 1)
