"""Stan code: vectorised over the observed cells."""

import math
from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np

from bugsgen.errors import ModelError
from bugsgen.likelihood.starts import Start
from bugsgen.model.arrays import Values
from bugsgen.model.expressions import Has, Number, Trait
from bugsgen.model.family import ENGAGEMENT
from bugsgen.model.priors import Beta, Dirichlet, Gamma, HalfT, HuangWand, InverseWishart, Normal, spell
from bugsgen.model.response_heads import (
    Asymptotes,
    Bernoulli,
    Binomial,
    Chance,
    Conjunctive,
    Cumulative,
    Poisson,
    Softmax,
)
from bugsgen.model.side import Side
from bugsgen.model.time_heads import GammaTime, Gaussian, Weibull
from bugsgen.rendering import number
from bugsgen.targets.parts import Part
from bugsgen.targets.printer import Distribution, Printer
from bugsgen.targets.stan_persons import StanPersons, profile_chances
from bugsgen.targets.stan_sample import StanSample, is_plain

_INVERSE_LINKS = {"logit": "inv_logit", "probit": "Phi"}


def _scale(prior: InverseWishart) -> str:
    if prior.multiple is None:
        return f"[{', '.join('[' + ', '.join(map(number, row)) + ']' for row in prior.scale)}]"
    factor = "" if prior.multiple == 1 else f"{number(prior.multiple)} * "
    return f"{factor}identity_matrix({len(prior.scale)})"


def _distribution(part: Part, first: str, *others: str) -> tuple[str, str]:
    """A head's name and arguments. The template defines those for categories."""
    match head := part.head:
        case Bernoulli(link="logit"):
            return "bernoulli_logit", first
        case Bernoulli():
            return "bernoulli", f"Phi({first})"
        case Chance():
            return "bernoulli", first
        case Asymptotes(link=link):
            return (
                "bernoulli",
                f"{others[0]} + ({others[1]} - {others[0]}) .* {_INVERSE_LINKS[link]}({first})",
            )
        case Conjunctive():
            return (
                "bernoulli",
                f"exp({' + '.join(f'{q} .* log_inv_logit({x})' for x, q in head.parts((first, *others)))})",
            )
        case Binomial(trials=trials):
            return "binomial_logit", f"{trials}, {first}"
        case Poisson():
            return "poisson_log", first
        case Cumulative(link=link):
            return f"cumulative_{link}", f"{first}, {{{', '.join(others)}}}"
        case Softmax():
            return "categories", f"{{{', '.join((first, *others))}}}"
        case Gaussian():
            return "normal", f"{first}, inv_sqrt({others[0]})"
        case Weibull():
            return "weibull", f"{others[0]}, exp({first})"
        case GammaTime():
            return "gamma", f"{others[0]}, exp(-({first}))"
    raise NotImplementedError(type(head).__name__)


def _guessed(part: Part) -> str:
    """The log density of cell j if it is a guess."""
    cell = f"{part.name}[j]"
    if part.censored:
        return f"normal_lcdf(mu_rapid | log({number(part.limit)}), sd_rapid)"
    if not part.head.discrete:
        return f"{'lognormal' if part.in_seconds else 'normal'}_lpdf({cell} | mu_rapid, sd_rapid)"
    if isinstance(part.head, Cumulative | Softmax):
        return f"lmultiply({cell} - 1, chance) + lmultiply({cell} <= {part.head.top}, 1 - chance)"
    return f"bernoulli_lpmf({cell} | chance)"


class Stan(Printer):
    """This prints Stan code, whose blocks declare the data and functions that the cells have used."""

    template = "model.stan.j2"
    dot = "."
    least = "min({})"

    def context(self) -> dict[str, Any]:
        priors, profiles = self.model.priors, self.model.profiles
        if profiles and (side := self.model.side(ENGAGEMENT)):
            cause = (
                "the Stan code sums over profiles or over guesses, but not over both; choose another target"
            )
            raise ModelError(cause, side.blocks[0].place)
        scales = {name: _scale(prior) for name, prior in priors.items() if isinstance(prior, InverseWishart)}
        if any(isinstance(prior, HuangWand) for prior in priors.values()):
            self.use("huang_wand")
        persons = StanPersons(self.population)
        lines = [*self.sample.lines(), *persons.shifts()] if self.sample else list(persons.lines())
        return super().context() | {
            "scales": scales,
            "persons": persons,
            "sample": self.sample,
            "lines": lines,
            "profile_chances": profile_chances(profiles) if profiles else [],
        }

    @cached_property
    def sample(self) -> StanSample | None:
        return StanSample(self.layout, self.names) if is_plain(self.layout) else None

    def data(self) -> Values:
        """Stan ignores what its data block does not declare."""
        return {name: np.asarray(value) for name, value in self.offered().items()}

    def distribution(self, prior: Distribution) -> str:
        if isinstance(prior, HalfT):  # its node is declared positive
            return f"student_t({number(prior.df)}, 0, {number(prior.scale)})"
        if isinstance(prior, Dirichlet):  # the template makes a vector of it
            return number(prior.concentration)
        if isinstance(prior, Gamma | Beta):
            return f"{type(prior).__name__.lower()}({', '.join(map(number, astuple(prior)[:2]))})"
        name = "normal" if isinstance(prior, Normal) else "lognormal"
        return f"{name}({number(prior.mean)}, sqrt({spell(prior.variance)}))"

    def of_cell(self, part: Part, kind: str) -> str:
        return f"{part.name}_{kind}"

    def entry(self, part: Part, name: str, column: int | None) -> str:
        return f"{name}[{part.name}_item{f', {column}' if column else ''}]"

    def shifted(self, part: Part, name: str) -> str:
        return f"to_vector({name})[{self.use('flat')}({part.name}_item, group[{part.name}_person], I)]"

    def shared(self, part: Part, name: str, column: int | None) -> str:
        return f"rep_vector({name}{f'[{column}]' if column else ''}, N_{part.name})"

    def has(self, part: Part, number: int) -> str:
        return f"rep_vector(pattern[h, {number}], N_{part.name})"

    def trait(self, part: Part, side: Side, leaf: Trait) -> str:
        name = side.role.trait
        if leaf.dimension or len(side.measured) == 1:
            slope = f"{self.entry(part, leaf.slopes.name, leaf.dimension or 1)} .* " if leaf.slopes else ""
            rows = self.of_cell(part, "sitting" if self.model.occasions else "person")
            return f"{slope}{name}[{rows}, {leaf.dimension or 1}]"
        # One matrix product has a far cheaper gradient than a dot product for each cell.
        self.use("flat")
        weights = leaf.slopes.name if leaf.slopes else self.use(f"q_{name}")
        return f"to_vector({name} * {weights}')[{self.use(f'{part.name}_cell')}]"

    def likelihood(self, part: Part, predictors: list[str]) -> dict[str, Any]:
        name, kind = (
            part.name,
            f"array[N_{part.name}] int" if part.head.discrete else f"vector[N_{part.name}]",
        )
        context = {
            "columns": [self.of_cell(part, key) for key in part.columns],
            "declaration": f"{kind} {name}" if part.is_observed and not part.censored else None,
            "is_mixed": part.is_mixed,
            "by_profile": False,
            "term": None,
        }
        if not part.is_observed:
            return context | {"log_odds": predictors[0]}
        context["by_profile"] = any(isinstance(leaf, Has) for leaf in part.leaves)
        if not (part.is_mixed or context["by_profile"]):
            return context | {"term": self._term(part, name, predictors)}
        # The functions for categories take only arrays.
        at = "[j:j]" if isinstance(part.head, Cumulative | Softmax) else "[j]"
        arguments = [f"argument{number}{at}" for number in range(1, len(predictors) + 1)]
        return context | {
            "arguments": [
                f"rep_vector({text}, N_{name})" if isinstance(predictor, Number) else text
                for predictor, text in zip(part.predictors, predictors, strict=True)
            ],
            "of_cell": self._term(part, name + at, arguments),
            "guessed": _guessed(part),
        }

    def _term(self, part: Part, outcome: str, predictors: list[str]) -> str:
        distribution, arguments = _distribution(part, *predictors)
        self.use(distribution)
        if part.censored:
            limit = number(part.limit) if part.in_seconds else f"log({number(part.limit)})"
            return f"{distribution}_lccdf({limit} | {arguments})"
        return f"{distribution}_{'lpmf' if part.head.discrete else 'lpdf'}({outcome} | {arguments})"

    def offered(self) -> dict[str, Any]:
        values, data = super().offered(), self.design.data
        for part in (part for part in self.parts if part.is_mixed):
            values[f"{part.name}_in_E"] = (
                data.matches(part.cells(self.design), data.cells[ENGAGEMENT.name]) + 1
            )
        return {name: value.ravel("F") if name.endswith("_at") else value for name, value in values.items()}

    def saved(self) -> dict[str, tuple[int, ...]]:
        """A variable of persons on occasions has a row for each sitting."""
        shapes = super().saved()
        for name, dims in self.population.person_dims.items():
            if "occasion" in dims:
                shapes[name] = math.prod(shapes[name][:2]), *shapes[name][2:]
        return shapes

    def inits(self, start: Start) -> dict[str, np.ndarray]:
        population, root = self.population, np.linalg.cholesky(self.factor_covariance(start))
        factors = start.person[:, population.factors]
        values = {f"L_{population.level}": self.by_group(root)} if population.labels else {}
        locations = self.location_inits(start)
        if self.sample:
            values |= self.sample.inits(factors, self.factor_covariance(start))
            values |= {f"{name}_at_mean": locations.pop(name) for name in self.sample.located}
        elif population.labels:
            values["z"] = factors if population.classes else np.linalg.solve(root, factors.T).T
        if population.is_structured:
            errors = population.errors(start.values, start.person)[:, StanPersons(population).errors]
            values["z_error"] = errors / (errors.std(axis=0) + 1e-3)
        if self.model.hierarchy:
            values["L_item"] = np.linalg.cholesky(start.item_covariance)
        return values | locations | self.independent_inits(start)
