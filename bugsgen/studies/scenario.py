"""One way to generate data: a model, a sample size, and true values. It needs no file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bugsgen.data.cell_columns import typed
from bugsgen.data.dataset import Cells, Data
from bugsgen.data.settling import settle
from bugsgen.language.experiments import Law
from bugsgen.likelihood.derived import reported
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.prior import prior_draw
from bugsgen.model.family import OMISSION
from bugsgen.model.model import Model
from bugsgen.model.terms import POSITION, Term
from bugsgen.model.ties import tied
from bugsgen.studies.outcomes import with_outcomes
from bugsgen.studies.truth import Truth

OMITTED_CODE = "omitted"  # unless the model names its own

type Covariates = Mapping[str, Law]
type Draw = dict[str, np.ndarray]


@dataclass(frozen=True)
class Administration:
    """An administration says who takes which items, and what their covariates are."""

    model: Model
    persons: int
    missing: float
    person_covariates: Covariates
    item_covariates: Covariates
    cell_covariates: Covariates
    cell_terms: Mapping[str, Term]  # of every model that is fitted; one without a law is the position
    occasions: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.persons:,} persons from {self.model.name}"

    def design(self, rng: np.random.Generator) -> Design:
        """With covariates and the observed cells drawn, and the lowest outcome in each of those."""
        items = self.model.items or ()
        shape = len(items), self.persons, len(self.occasions) or 1
        item, person, occasion = np.nonzero(rng.random(shape) >= self.missing)
        by_cell = {POSITION: item / max(len(items) - 1, 1)}
        for name, law in self.cell_covariates.items():
            by_cell[name] = _cell_column(law, item + person + occasion, rng)
        cells = {}
        for side in self.model.sides:
            lowest = np.empty(len(items))
            for block, members in zip(side.blocks, side.members(items), strict=True):
                lowest[members] = block.options.get("lowest", 0)
            own = {name: _as_read(term, by_cell[name]) for name, term in self.cell_terms.items()}
            cells[side.role.name] = Cells(
                person, item, lowest[item], occasion if self.occasions else None, own
            )
        columns = (
            _columns(self.person_covariates, self.persons, rng),
            _columns(self.item_covariates, len(items), rng),
        )
        persons = tuple(str(row + 1) for row in range(self.persons))
        omitted = self.model.data.omitted or (OMITTED_CODE,) * (OMISSION.name in cells)
        keys = replace(self.model.data, rapid=None, omitted=omitted)  # a rule is for the fits to apply
        data = Data(persons, items, cells, keys, *columns, self.occasions)
        return Design(settle(self.model, data), data)


def _cell_column(law: Law, turn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Listed values rotate, so that each item and each person meets them all."""
    return np.array(law)[turn % len(law)] if isinstance(law, tuple) else law.draw(rng, turn.shape)


def _as_read(term: Term, values: np.ndarray) -> np.ndarray:
    return (
        values if values.dtype.kind == "f" and not term.factor else typed(term, lambda _: values, term.column)
    )


def _columns(covariates: Covariates, size: int, rng: np.random.Generator) -> dict[str, tuple[str, ...]]:
    return {
        name: tuple(
            np.resize(law, size).tolist()
            if isinstance(law, tuple)
            else (f"{x:.6g}" for x in law.draw(rng, (size,)))
        )
        for name, law in covariates.items()
    }


@dataclass(frozen=True)
class Scenario:
    """A scenario is an administration with true values, from which data sets are drawn."""

    administration: Administration
    truth: Truth

    def draw(self, rng: np.random.Generator) -> tuple[Design, Draw]:
        """A data set, and its true values on the scale that a fit reports."""
        design = self.administration.design(rng)
        values = true_values(self.truth, design, rng)
        design = with_outcomes(design, {name: np.nan_to_num(each) for name, each in values.items()}, rng)
        batch = {name: each[None, None] for name, each in values.items()}
        matrix = design.population.matrix
        unscaled = np.isnan(values.get(matrix, 0)).any()  # persons that are all given keep their own scale
        if unscaled:
            batch[matrix] = np.broadcast_to(np.eye(batch[matrix].shape[-1]), batch[matrix].shape)
        truth = {name: each[0, 0] for name, (_, each) in reported(design, batch).items()}
        return design, {
            name: each
            for name, each in truth.items()
            if not (unscaled and name.endswith(("_person", "_factor")))
        }

    def sample_data(self) -> Data:
        return self.draw(np.random.default_rng(0))[0].data


def true_values(truth: Truth, design: Design, rng: np.random.Generator) -> Draw:
    """Every variable of a design, with what the truth leaves open drawn."""
    model = design.model
    values = {name: each.copy() for name, each in truth.given.items()}
    for name, law in truth.laws.items():
        values[name] = np.where(np.isnan(values[name]), law.draw(rng, values[name].shape), values[name])
    drawn = prior_draw(design, rng) if truth.from_prior else {}
    amounts = {
        name: np.isnan(values[name]) & design.layout.independent[name].free for name in design.layout.ties
    }
    values |= {name: np.where(np.isnan(values[name]), each, values[name]) for name, each in drawn.items()}
    for name, variable in design.layout.partly_free.items():
        # An unused location is drawn all the same, so that the other side's is from its own margin.
        values[name] = np.where(variable.free, values[name], variable.fixed)
    means = {name: design.item_means(values, name) for name in model.modelled}
    values |= {
        name: np.where(np.isnan(values[name]), means[name], values[name])
        for name in means
        if name not in model.hierarchy
    }
    if model.hierarchy:
        given, mean = (np.column_stack([each[name] for name in model.hierarchy]) for each in (values, means))
        values |= dict(
            zip(model.hierarchy, _completed(given, mean, values["Sigma_item"], rng).T, strict=True)
        )
    for name, is_amount in amounts.items():
        variable = replace(design.layout.independent[name], free=is_amount)
        values[name] = tied(np, design.layout.ties[name], variable, np.nan_to_num(values[name]), values)
    return values | _persons(design, values, rng)


def _persons(design: Design, values: Draw, rng: np.random.Generator) -> Draw:
    """Their traits and profiles. A class comes before its members' traits, and attributes after."""
    population, profiles, count = design.population, design.model.profiles, len(design.group)
    persons = population.joined(values) if population.labels else np.empty((count, 0))
    chosen = (
        rng.choice(population.count, count, p=values["class_share"])
        if population.classes
        else np.zeros(count, int)
    )
    for cohort in design.cohorts:
        own, members = cohort.own(values), cohort.persons
        means = np.broadcast_to(cohort.means(own).T, persons[members].shape)
        if population.classes:
            for number, shift in enumerate(population.class_means(own)):
                at = chosen == number
                persons[at] = _completed(persons[at], means[at] + shift, own[population.matrix][number], rng)
            continue
        persons[members] = _completed(persons[members], means, population.covariance(own), rng)
        if profiles:
            log_chances = profiles.log_chances(np, own, persons[members].T, means.T)
            chosen[members] = (log_chances + rng.gumbel(size=(len(log_chances), len(members)))).argmax(axis=0)
    return design.layout.split_persons(
        np.hstack([persons, profiles.patterns[chosen]]) if profiles else persons
    )


def _completed(
    given: np.ndarray, mean: np.ndarray, covariance: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Rows of a multivariate normal, with each NaN drawn given the rest of its row."""
    known = ~np.isnan(given)
    if known.all():
        return given
    rows = mean + rng.standard_normal(given.shape) @ np.linalg.cholesky(covariance).T
    for pattern in np.unique(known, axis=0):
        alike = (known == pattern).all(axis=1)
        weights = np.linalg.solve(covariance[np.ix_(pattern, pattern)], covariance[pattern])
        rows[alike] += (given - rows)[np.ix_(alike, pattern)] @ weights
    return np.where(known, given, rows)
