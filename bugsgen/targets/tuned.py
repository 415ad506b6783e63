"""The tuned form: the literal form's posterior, arranged for JAGS's block sampler."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bugsgen.likelihood.starts import Start
from bugsgen.model.block import Block
from bugsgen.model.priors import GAIN, LEAD, HalfT, LogNormal, Normal, PowerPrior, spell, unit_of
from bugsgen.model.response_heads import Asymptotes, Chance, Conjunctive, Softmax
from bugsgen.model.side import Side
from bugsgen.model.structure import Latent
from bugsgen.model.time_heads import GammaTime, Weibull
from bugsgen.model.variable import Variable
from bugsgen.rendering import number
from bugsgen.targets.bugs import precision
from bugsgen.targets.bugs_cells import glm_approximates
from bugsgen.targets.centring import non_centred
from bugsgen.targets.printer import Distribution
from bugsgen.targets.tuned_cells import TunedCells


def _is_outside_glm(block: Block) -> bool:
    is_curved = isinstance(block.head, Asymptotes | Chance | Conjunctive | Softmax | Weibull | GammaTime)
    return is_curved or block.has_parts or glm_approximates(block.head)


def _is_gamma(side: Side) -> bool:
    """The data fix a gamma's mean, so the log of that is sampled in place of the location."""
    return all(isinstance(block.head, GammaTime) for block in side.blocks)


@dataclass(frozen=True)
class _TruncatedT:
    """This is a half-t that is printed as it stands, and not as a gamma with a gamma rate."""

    prior: HalfT


class Tuned(TunedCells):
    """This prints the tuned form, which `fit` runs in JAGS."""

    template = "tuned.jags.j2"

    @property
    def _is_all_in_glm(self) -> bool:
        return not any(_is_outside_glm(block) for side in self.model.sides for block in side.blocks)

    @cached_property
    def non_centred(self) -> list[int]:
        """The factors that are regressions on others. Those need glm too, and the choice needs the data."""
        return list(non_centred(self.design)) if self.design and self._is_all_in_glm else []

    @cached_property
    def expanded(self) -> dict[str, HalfT]:
        """The errors' SDs that are half-t, with that prior. Such an error is a free scale times a raw value.

        With a normal scale and a gamma precision of the raw values, the SD is half-t (Gelman 2006). A step
        in the scale moves every person at once, and one in the precision serves well measured errors.
        """
        priors = {name: self.model.priors[name].sampled() for name in self.population.parameters_of("sigma")}
        half_t = {
            name: prior for name, (power, prior) in priors.items() if power == 1 and isinstance(prior, HalfT)
        }
        return half_t if self._is_all_in_glm else {}

    @cached_property
    def loose(self) -> dict[str, LogNormal]:
        """The variables whose lead is lognormal, with that prior. An observed zero carries it."""
        priors = {
            name: self.model.priors[name].sampled()
            for name in self.layout.ties
            if unit_of(self.model.priors[name]) == LEAD
        }
        return {
            name: prior
            for name, (power, prior) in priors.items()
            if power == 1 and isinstance(prior, LogNormal)
        }

    def on_power(self, prior: PowerPrior) -> tuple[float, Any]:
        """No cell is conjugate to an effect, and near 0 its inverse square would stick in a long tail."""
        power, distribution = prior.sampled()
        if prior.unit == GAIN and isinstance(distribution, HalfT):
            return power, _TruncatedT(distribution)
        return super().on_power(prior)

    def distribution(self, prior: Distribution | _TruncatedT) -> str:
        if isinstance(prior, _TruncatedT):
            return f"dt(0, {number(float(spell(prior.prior.scale**-2)))}, {number(prior.prior.df)}) T(0, )"
        return super().distribution(prior)

    def variable_context(self, name: str, variable: Variable) -> dict[str, Any]:
        context = super().variable_context(name, variable)
        if prior := self.expanded.get(name):
            scale = self.distribution(Normal(0, float(spell(prior.scale**2))))
            count = len(self.population.parameters[name])
            persons = f"{self.use('group_size')}[i]" if self.model.groups else "N"
            context["derived"] = []
            context["expanded"] = {"scale": scale, "shape": prior.df / 2, "count": f"{count} * {persons}"}
        if lead := self.loose.get(name):
            # Without the lognormal's Jacobian, this mean gives the same density.
            centre = float(spell(lead.mean - lead.variance))
            context["loose"] = {
                "centre": number(centre),
                "precision": number(float(spell(1 / lead.variance))),
            }
        return context

    @cached_property
    def order(self) -> list[int]:
        """The entry of the person vector that each column of `raw` stands for: centred factors come first."""
        centred = [at for at in self.population.factors.tolist() if at not in self.non_centred]
        return list(dict.fromkeys([*centred, *self.non_centred, *range(len(self.population.labels))]))

    @property
    def bookkeeping(self) -> list[str]:
        names = ["row"] * bool(self.non_centred) + ["lead"] * bool(self.loose) + list(self.expanded)
        return [f"{name}_deviance" for name in names]

    @cached_property
    def swept(self) -> dict[str, Side]:
        """The sides whose persons and items are sampled one by one, and so could not move together."""
        return {
            name: side
            for name, side in self.model.located.items()
            if any(_is_outside_glm(block) for block in side.blocks)
            and all(block.is_relative and block.traits == side.blocks[0].traits for block in side.blocks)
            and not (side.structure or side.varying or self.model.is_named_by_others(side))
            and name == side.role.location.name
            and name in self.model.hierarchy
            and self.raw_name(name) == name
        }

    def in_cells(self, name: str) -> str:
        """Cells see a swept side before its shift, which cancels in them."""
        is_swept = any(name in (location, side.role.trait) for location, side in self.swept.items())
        return f"{name}_cell" if is_swept else name

    @property
    def _departure(self) -> str:
        """The node that holds each person's row less its mean."""
        return "departure" if self.swept or self.population.is_shifted else "raw"

    def _trait_context(self, latent: Latent, at: int, k: int) -> dict[str, Any]:
        """One entry of the person vector: that at position `at`, which is of dimension k."""
        persons, side, column = self.persons, self.population.owners[latent], self.order.index(at) + 1
        shift = f"shift_{side.role.trait}[{k}]" if side in self.swept.values() else None
        mean = None
        if not latent.is_factor:
            mean = f"({persons.expected(latent, k)})" if latent.causes or latent.mean != "zero" else None
        elif self.population.is_shifted:
            mean = f"mean_{self.population.level}[n, {persons.factor_column(latent, k)}]"
        departure = value = f"raw[n, {column}]"
        if at in self.non_centred:
            value = f"inprod(L[{persons.group}{column}, 1:{column}], {self._departure}[n, 1:{column}])"
            value = f"{mean} + {value}" if mean else value
        elif not latent.is_factor and f"sigma_{latent.name}" in self.expanded:
            value = f"sigma_{latent.name}_scale[{persons.group}{persons.within(latent, k)}] * {value}"
            value = f"{mean} + {value}" if mean else value
        elif mean:
            departure += f" - {mean}"
        return {
            "node": persons.node(latent, k),
            "in_cells": persons.node(latent, k, self.in_cells(latent.name)),
            "value": value,
            "column": column,
            "departure": f"{departure} + {shift}" if shift else departure,
            "shift": shift,
            "precision": None if latent.is_factor else persons.precision(latent, k),
        }

    def _sweep_context(self, side: Side) -> dict[str, str]:
        slopes = side.blocks[0].traits[0].slopes
        loadings = slopes.name if slopes else self.use(f"q_{side.role.trait}")
        sign = "-" if side.role.direction > 0 else "+"
        return {
            "counterweight": f"{sign} inprod({loadings}[i, ], shift_{side.role.trait})",
            "offset": " - log(shape[i])" if _is_gamma(side) else "",
        }

    def context(self) -> dict[str, Any]:
        population, context, loose = self.population, super().context(), self.non_centred
        traits = [
            self._trait_context(latent, at, k + 1)
            for latent, entries in population.entries.items()
            for at, k in zip(entries.tolist(), latent.dimensions or [0], strict=True)
        ]
        prior: Any = self.model.priors.get(population.matrix)
        return context | {
            "traits": traits,
            "centred": len(population.factors) - len(loose),
            "sums": {
                node: terms for side in self.model.sides for node, terms in self.sum_nodes(side).items()
            },
            "swept": {name: self._sweep_context(side) for name, side in self.swept.items()},
            "departure": self._departure,
            # The Wishart of the centred traits lacks the others' factors of the determinant of R.
            "g_shapes": [0.5 + (prior.df - len(loose)) / 2 * (at in loose) for at in population.factors],
        }

    def offered(self) -> dict[str, Any]:
        design, factors = self.design, self.population.factors
        values = {
            "zero_person": np.zeros((len(design.group), len(self.order))),
            "zero_item": np.zeros((len(self.layout.items), len(self.model.hierarchy))),
            "zero_lead": np.zeros(()),
            "zero_row": np.zeros(design.shapes.get(self.population.matrix, ())),
            "trait_at": np.searchsorted(factors, self.order[: len(factors)]) + 1,
            "group_size": np.bincount(design.group),
        }
        return super().offered() | values

    def inits(self, start: Start) -> dict[str, np.ndarray]:
        values = self.population_inits(start) | ({"raw": start.person[:, self.order]} if self.order else {})
        if self.non_centred:
            del values[f"Omega_{self.population.level}"]
            values |= self._regression_inits(start)
        if self.model.hierarchy:
            values |= self.covariance_inits("item", start.item_covariance)
        values |= self.location_inits(start) | self.independent_inits(start)
        for name in self.loose:
            del values[self.stem(name)]
            values[name] = np.asarray(start.values[name])
        errors = self.population.errors(start.values, start.person)
        for name in self.expanded:
            del values[f"{name}_inv2_rate"]
            values[f"{name}_scale"] = np.ones(values[f"{name}_inv2"].shape)
            for latent in self.population.parameters[name]:
                at = self.population.entries[latent]
                values["raw"][:, np.argsort(self.order)[at]] = errors[:, at]
        for name, side in self.swept.items():
            values[f"{name}_flat"] = values.pop(name) + (
                np.log(start.values["shape"]) if _is_gamma(side) else 0
            )
            values[f"shift_{side.role.trait}"] = np.zeros(len(side.dimensions))
        return values

    def _regression_inits(self, start: Start) -> dict[str, np.ndarray]:
        """The start's persons and covariance, as person = L raw."""
        order = len(self.population.factors)
        factors, centred = self.order[:order], order - len(self.non_centred)
        covariance = start.person_covariance[np.ix_(factors, factors)]
        factor = np.linalg.cholesky(covariance)
        factor[:, :centred] = factor[:, :centred] @ np.linalg.inv(factor[:centred, :centred])
        groups, is_centred = self.design.shapes[self.population.matrix][:-2], np.arange(order) < centred

        def for_groups(value: np.ndarray, unused: Any = False) -> np.ndarray:
            shape = (*groups, *value.shape)
            return np.ma.masked_array(np.broadcast_to(value, shape), np.broadcast_to(unused, shape))

        return {
            "raw": np.hstack(
                [np.linalg.solve(factor, start.person[:, factors].T).T, start.person[:, self.order[order:]]]
            ),
            "Omega_raw": for_groups(precision(covariance[:centred, :centred])),
            "L": for_groups(factor, is_centred[:, None] | ~np.tri(order, k=-1, dtype=bool)),
            "remainder_sd": for_groups(np.diag(factor), is_centred),
        }

    def saved(self) -> dict[str, tuple[int, ...]]:
        raw = {self.raw_name(name): (len(self.layout.items),) for name in self.model.hierarchy}
        return super().saved() | raw

    def extra_deviance(self, draw: Mapping[str, np.ndarray]) -> float:
        """With the observed zeros' share, which is the density of the raw persons and of the items."""
        design, model = self.design, self.model
        population, normals = self.population, []
        for cohort in design.cohorts if population.labels else ():
            rows = population.joined(draw)[cohort.persons] - cohort.means(own := cohort.own(draw)).T
            if not population.classes:
                normals.append((rows, population.covariance(own)))
                continue
            classes = zip(
                draw["membership"].T > 0.5, population.class_means(own), own[population.matrix], strict=True
            )
            normals += [(rows[members] - mean, covariance) for members, mean, covariance in classes]
        if model.hierarchy:
            centred = [draw[self.raw_name(name)] - design.item_means(draw, name) for name in model.hierarchy]
            normals.append((np.column_stack(centred), draw["Sigma_item"]))
        total = super().extra_deviance(draw)
        total += sum(np.sum(draw[name]) for name in draw if name.endswith("_deviance"))
        # Folders from version 0.2 scaled their traits by a node s.
        if "s" in draw and "s" not in self.layout.dims:
            total -= 2 * len(design.group) * np.log(draw["s"]).sum()
        for rows, covariance in normals:
            total += len(rows) * np.linalg.slogdet(2 * np.pi * covariance)[1]
            total += np.vdot(rows @ precision(covariance), rows)
        return float(total)
