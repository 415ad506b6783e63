"""The distribution of the person vector. Its mathematics stands here alone:

    vector = direct means + departures + causes (direct means + departures)[factors]

The factors' departures are jointly normal, and every other entry's is an independent error. Without a
structure every entry is a trait and a factor, and nothing is a cause.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bugsgen.model.arrays import Array, Values
from bugsgen.model.priors import RELATIVE, HalfT, Normal, PowerPrior, Prior, covariance_prior, spell
from bugsgen.model.scales import Scale
from bugsgen.model.side import Side
from bugsgen.model.structure import Latent
from bugsgen.model.terms import Term
from bugsgen.model.variable import Variable
from bugsgen.model.vector import PersonVector

_MEAN_PRIOR = Normal(0, variance=10)
_LOADING_PRIOR = Normal(1, variance=1, unit=RELATIVE)
_ERROR_DF = 2  # as Huang and Wand's prior gives each SD


@dataclass(frozen=True)
class Population(PersonVector):
    """The population is the person vector with its distribution: means, covariance, priors and scales.

    Methods that take `own` take the variables of one group, with any leading axes.
    """

    groups: Term | None
    regressed: tuple[str, ...]  # the traits that have covariates, such as theta
    is_anchored: bool  # whether some item's location is fixed
    classes: Term | None  # unobserved, so that one normal stands for all of them; `Classes` mends that

    @property
    def split_by(self) -> Term | None:
        """The groups or the classes, each of which has its own means and covariance."""
        return self.groups or self.classes

    @property
    def count(self) -> int:
        """How many those are. Until the data name the groups, they are two."""
        return (len(self.split_by.levels) or 2) if self.split_by else 1

    def class_means(self, own: Values) -> Array:
        """As (..., class, trait). Only their differences count, so they are taken from their own mean."""
        if not self.has_means:
            return np.zeros((self.count, self.trait_count))
        return own["mu_person"] - own["mu_person"].mean(axis=-2, keepdims=True)

    def overall(self, own: Values) -> tuple[np.ndarray, np.ndarray]:
        """What the classes add to the person vector's mean, as a column, and its covariance over them all."""
        if not self.classes:
            return np.zeros((len(self.labels), 1)), self.covariance(own)
        shares, means = own["class_share"], self.class_means(own)
        within, apart = np.average(own[self.matrix], 0, shares), means - shares @ means
        return (shares @ means)[:, None], within + apart.T * shares @ apart

    @property
    def is_structured(self) -> bool:
        return any(side.structure for side in self.sides)

    @property
    def level(self) -> str:
        """What is jointly normal."""
        return "factor" if self.is_structured else "person"

    @property
    def matrix(self) -> str:
        """The covariance matrix that samplers draw."""
        return f"Sigma_{self.level}"

    @cached_property
    def parameters(self) -> dict[str, list[Latent]]:
        """The variables that structures add, each with the latents that read it. It has their dimensions."""
        found: dict[str, list[Latent]] = {}
        for latent in self.entries:
            kinds = {
                "loading": any(cause.weight is None for cause in latent.causes),
                "sigma": not latent.is_factor,
                "mu": latent.mean == "own",
            }
            for kind in filter(kinds.get, kinds):
                found.setdefault(f"{kind}_{latent.name}", []).append(latent)
        return found

    def parameters_of(self, kind: str) -> dict[str, list[Latent]]:
        """Those that are a loading, an error's SD (sigma), or a mean (mu)."""
        return {name: latents for name, latents in self.parameters.items() if name.startswith(f"{kind}_")}

    def _placing(self, latents: list[Latent]) -> np.ndarray:
        """The 0/1 matrix of entries by dimensions that puts one of those variables in the person vector."""
        return np.add.reduce([np.eye(len(self.labels))[:, self.entries[latent]] for latent in latents])

    def mean_columns(self, latent: Latent) -> np.ndarray:
        """Where the population's mean of a latent stands among the traits."""
        return self.trait_positions(self.owners[latent])[latent.occasion or 0, latent.dimensions]

    @cached_property
    def _carriers(self) -> np.ndarray:
        """The 0/1 matrix of entries by traits that says which entry takes which of the population's means."""
        carriers = np.zeros((len(self.labels), self.trait_count))
        for latent, at in self.entries.items():
            if latent.mean == "population":
                carriers[at, self.mean_columns(latent)] = 1
        return carriers

    def takes_mean(self, side: Side) -> np.ndarray:
        """Which of a side's traits, as (occasion, dimension), have a mean in mu_person that is their own."""
        return self._carriers.any(axis=0)[self.trait_positions(side)]

    @property
    def has_means(self) -> bool:
        """Whether samplers have mu_person."""
        if self.classes:  # the easinesses hold a class's level of ability
            return len(self.sides) > 1
        return bool(self.groups or self.is_anchored or self._carriers[:, len(self.trait_labels) :].any())

    @property
    def is_shifted(self) -> bool:
        """Whether some person's mean is not zero."""
        return bool(self.has_means or self.regressed or self.parameters_of("mu"))

    def of_group(self, values: Values, group: int, axis: int = 0) -> Values:
        """The variables as they are for one group."""
        if not self.groups:
            return values
        names = [self.matrix, "mu_person", *self.parameters_of("sigma"), *self.parameters_of("mu")]
        at = (*[slice(None)] * axis, group)
        return {**values, **{name: values[name][at] for name in names if name in values}}

    def causes(self, own: Values) -> Array:
        """What each factor adds to each entry, as (..., entry, factor)."""
        shape = len(self.labels), len(self.labels)
        constant, loaded = np.zeros(shape), {name: np.zeros(shape) for name in self.parameters_of("loading")}
        for latent, at in self.entries.items():
            for cause in latent.causes:
                paths = loaded[f"loading_{latent.name}"] if cause.weight is None else constant
                paths[at, self.entries[cause.factor]] = 1 if cause.weight is None else cause.weight
        causes = constant[:, self.factors]
        for name, paths in loaded.items():
            by_entry = own[name] @ self._placing(self.parameters[name]).T
            causes = causes + by_entry[..., None] * paths[:, self.factors]
        return causes

    def means(self, own: Values, covariates: Mapping[str, np.ndarray]) -> Array:
        """The means as (..., entry, person), given the design matrices. One column may stand for all."""
        direct = np.zeros((len(self.labels), 1))
        if self.has_means and not self.classes:
            stated = own["mu_person"]
            flat = stated.reshape(*stated.shape[:-2], -1) if self.occasions else stated
            direct = self._carriers @ flat[..., None]
        for name, latents in self.parameters_of("mu").items():
            direct = direct + self._placing(latents) @ own[name][..., None]
        for side in self.sides:
            if (name := side.role.trait) in covariates:  # their effects are the same on every occasion
                placing = self._carriers[:, self.trait_positions(side)].sum(axis=1)
                direct = direct + (placing @ own[f"beta_{name}"].T) @ covariates[name].T
        return direct + self.causes(own) @ direct[..., self.factors, :] if self.is_structured else direct

    def errors(self, values: Values, persons: np.ndarray) -> np.ndarray:
        """Person vectors, as (person, entry), less their causes."""
        return persons - persons[:, self.factors] @ self.causes(values).T

    def covariance(self, own: Values) -> Array:
        """That of the person vector, as (..., entry, entry)."""
        if not self.labels:
            return np.zeros((0, 0))
        if not self.is_structured:
            return own[self.matrix].mean(axis=-3) if self.classes else own[self.matrix]
        identity = np.eye(len(self.labels))
        paths = identity[:, self.factors] + self.causes(own)
        variances = np.zeros(len(identity))  # of the errors
        for name, latents in self.parameters_of("sigma").items():
            variances = variances + own[name] ** 2 @ self._placing(latents).T
        return paths @ own[self.matrix] @ paths.mT + variances[..., None] * identity

    @property
    def implied(self) -> list[str]:
        """The moments of the traits that results report, but that follow from other variables."""
        return ["Sigma_person"] * self.is_structured + ["mu_person"] * bool(self.parameters_of("mu"))

    def implied_moments(self, draws: Values) -> dict[str, np.ndarray]:
        """Those, from draws as (chain, draw, ...)."""
        count, by_group = self.trait_count, []
        for group in range(len(self.groups.levels) if self.groups else 1):
            own = self.of_group(draws, group, axis=2)
            covariance = self.covariance(own)[..., :count, :count]
            means = np.broadcast_to(self.means(own, {})[..., :count, 0], covariance.shape[:-1])
            by_occasion = means.reshape(*means.shape[:2], len(self.times), -1) if self.occasions else means
            by_group.append({"Sigma_person": (covariance + covariance.mT) / 2, "mu_person": by_occasion})
        stacked = {name: np.stack([each[name] for each in by_group], axis=2) for name in self.implied}
        return stacked if self.groups else {name: value[:, :, 0] for name, value in stacked.items()}

    @cached_property
    def coords(self) -> dict[str, list[str]]:
        coords = {"occasion": list(self.occasion_labels)} if self.occasions else {}
        coords |= {"trait": self.trait_labels}
        coords |= dict.fromkeys(self.moment_dims["Sigma_person"][-2:], self.labels[: self.trait_count])
        if self.is_structured:
            coords |= {dim: [self.labels[at] for at in self.factors] for dim in ("factor", "factor2")}
        return coords | {
            self.dimension_dim(each): self.dimension_labels(each) for each, *_ in self.parameters.values()
        }

    @property
    def moment_dims(self) -> dict[str, tuple[str, ...]]:
        group = ("group",) * bool(self.groups) + ("class",) * bool(self.classes)
        when = ("occasion",) * bool(self.occasions)
        trait = "occasion_trait" if self.occasions else "trait"
        return {
            "mu_person": (*group, *when, "trait"),
            "Sigma_person": (*group, trait, f"{trait}2"),
            "Sigma_factor": (*group, "factor", "factor2"),
        }

    def variables(self, anchored: np.ndarray) -> Iterator[tuple[str, Variable]]:
        """Those with independent priors. `anchored` flags the traits whose origin fixed items set.

        The other traits have a mean of 0 on the first occasion in the reference group.
        """
        group_dims, group_shape = (
            (self.moment_dims["mu_person"][:1], (self.count,)) if self.split_by else ((), ())
        )
        for name, (latent, *_) in self.parameters.items():
            dims, shape = ((), ()) if name.startswith("loading_") else (group_dims, group_shape)
            free = np.ones((*shape, len(self.entries[latent])), bool)
            yield name, Variable((*dims, self.dimension_dim(latent)), free, np.full(free.shape, np.nan))
        if self.has_means:
            free = np.ones((self.count, len(self.times), len(anchored)), bool)
            if self.classes:
                free[..., self.positions(self.sides[0])] = False
            else:
                free[0, 0] = anchored
            free &= self._carriers.any(axis=0).reshape(free.shape[1:])
            free = free.reshape(*group_shape, *[len(self.times)] * bool(self.occasions), -1)
            yield "mu_person", Variable(self.moment_dims["mu_person"], free, np.where(free, np.nan, 0))

    @cached_property
    def reaches(self) -> np.ndarray:
        """The most that a cell multiplies each entry by: the span of its covariate, or of the occasions."""
        found = []
        for latent in self.entries:
            side = self.owners[latent]
            extents = [1.0] * len(side.measured) + [term.extent or 1 for term in side.varying]
            found += [latent.reach * extents[k] for k in latent.dimensions or [0]]
        return np.array(found)

    def widened(self, prior: Normal) -> Normal:
        """A prior for means, made wide enough for a trait whose covariate spans less than 1."""
        return _per_reach(prior, self.reaches[: self.trait_count].min())

    def priors(self, *, paper: bool) -> dict[str, Prior]:
        if not self.labels:
            return {}
        usual = np.array(
            [self.owners[latent].role.trait_scale for latent, at in self.entries.items() for _ in at]
        )
        scales = np.array([float(spell(each)) for each in usual / self.reaches])
        priors: dict[str, Prior] = dict.fromkeys(self.parameters_of("loading"), _LOADING_PRIOR)
        for name, (latent, *_) in self.parameters_of("sigma").items():
            priors[name] = PowerPrior(1, HalfT(float(scales[self.entries[latent]].max()), _ERROR_DF))
        for name, (latent, *_) in self.parameters_of("mu").items():
            priors[name] = _per_reach(_MEAN_PRIOR, self.reaches[self.entries[latent]].min())
        if self.has_means:
            priors["mu_person"] = self.widened(_MEAN_PRIOR)
        return priors | {self.matrix: covariance_prior(tuple(scales[self.factors].tolist()), paper=paper)}

    def scales(self, unpinned: list[np.ndarray]) -> list[Scale]:
        """A scale for each flagged dimension of each side, and then for each factor that has loadings."""
        found = [
            self._dimension_scale(side, dimension)
            for side, flags in zip(self.sides, unpinned, strict=True)
            for dimension in np.flatnonzero(flags).tolist()
        ]
        for name, (latent, *_) in self.parameters_of("loading").items():
            factor = next(cause.factor for cause in latent.causes if cause.weight is None).name
            members = np.isin(np.arange(len(self.labels)), self.holders[factor])
            powers = {factor: np.ones(1), self.matrix: members[self.factors] * 1.0}
            found.append(Scale(int(members.argmax()), powers | {name: -np.ones(len(self.entries[latent]))}))
        return found

    def _dimension_scale(self, side: Side, dimension: int) -> Scale:
        members = np.zeros(len(self.labels))
        for latent, at in self.entries.items():
            if self.owners[latent].role == side.role and dimension in (latent.dimensions or ()):
                members[at] = np.equal(latent.dimensions or (), dimension)
        on_side = np.eye(len(side.dimensions))[dimension]
        powers = {name: members[np.atleast_2d(at)[0]] for name, at in self.holders.items()}
        powers |= {name: members[self.entries[latent]] for name, (latent, *_) in self.parameters.items()}
        powers |= {
            "mu_person": members[: len(self.trait_labels)],
            "Sigma_person": members[: self.trait_count],
        }
        powers |= {self.matrix: members[self.factors], f"beta_{side.role.trait}": on_side}
        powers |= dict.fromkeys(side.slopes, -on_side) | {"loading_alpha": -np.ones(len(side.attributes))}
        return Scale(int(members.argmax()), {name: each for name, each in powers.items() if each.any()})


def _per_reach(prior: Normal, reach: float) -> Normal:
    return replace(prior, variance=float(spell(prior.variance / reach**2)))
