"""A file's experiment as conditions, each ready to draw data and fit them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bugsgen.data.occasions import occasion_levels
from bugsgen.data.survey import refuse_survey
from bugsgen.errors import ModelError, unknown
from bugsgen.files import read_text
from bugsgen.language.agreement import check_items
from bugsgen.language.anchors import with_item_names
from bugsgen.language.experiments import Experiment, Law, Simulation
from bugsgen.language.keys import one_of, whole
from bugsgen.language.resolver import resolve
from bugsgen.language.syntax import Node, Source, number
from bugsgen.likelihood.anchoring import check_anchors
from bugsgen.model.block import unsettled_advice
from bugsgen.model.model import Model
from bugsgen.model.terms import POSITION
from bugsgen.results import open_result
from bugsgen.studies.scenario import Administration, Scenario
from bugsgen.studies.truth import TruthReader

_MOST_CELLS = 20_000_000

type Subject = Model | str | PathLike[str]


@dataclass(frozen=True)
class Condition:
    """A condition is one point of a study's grid."""

    labels: dict[str, str]  # the value of each `vary` line
    scenario: Scenario
    models: dict[str, Model]  # to fit


class Plan:
    """A plan is a file's experiment. A model stands for its file, and is the default for `from`."""

    def __init__(self, subject: Subject) -> None:
        self.paper = False  # whether every model takes the paper's priors, whatever its file says
        self.from_prior = False  # whether the priors give the true values that are not stated
        self.default = subject.name if isinstance(subject, Model) else None
        self.file = subject.file if isinstance(subject, Model) else Path(subject)
        content = subject.source if isinstance(subject, Model) else read_text(Path(subject))
        self.source = Source(content, str(self.file or "<text>"))
        self.experiment = Experiment(self.source)

    def __str__(self) -> str:
        lines = [
            ", ".join([str(each.scenario.administration), *map(" = ".join, each.labels.items())])
            for each in self.conditions()
        ]
        return "\n  ".join([f"Simulated data ({self.experiment.replications or 1} of each)", *lines])

    def conditions(self) -> Iterator[Condition]:
        return map(self._condition, self.experiment.choices())

    def _condition(self, chosen: Mapping[str, Node]) -> Condition:
        experiment, models = self.experiment, resolve(self.source, self.file, chosen)
        if self.paper:
            models = {name: replace(model, paper=True) for name, model in models.items()}
        simulation = experiment.simulation(chosen)
        name = experiment.single(simulation.keys, "from", one_of(models)) or self.default
        if name not in models and len(models) > 1:
            raise ModelError("say which model generates the data, as in from = NAME", experiment.place)
        saved = self._saved(experiment.single(simulation.keys, "values", str))
        model = self._with_items(models.get(str(name)) or next(iter(models.values())), saved)
        names = [
            self.source.checked(each, "fit", one_of(models)) for each in experiment.settings.get("fit", ())
        ]
        fitted = {each: models[each] for each in names or models}
        for each in (model, *fitted.values()):
            refuse_survey(each.data, "a simulation")
        administration = self._administration(model, [model, *fitted.values()], simulation)
        design = replace(administration, missing=0).design(np.random.default_rng(0))
        check_anchors(design.layout)
        reader = TruthReader(design, saved, self.from_prior)
        for statement in simulation.statements:
            reader.read(statement)
        labels = {key: experiment.label(value) for key, value in chosen.items()}
        return Condition(labels, Scenario(administration, reader.finish(experiment.place)), fitted)

    def _saved(self, path: str | None) -> xr.Dataset | None:
        if path is None:
            return None
        with open_result((self.file.parent if self.file else Path()) / path) as result:
            posterior = result.children["posterior"].to_dataset()
            return posterior.drop_dims("person", errors="ignore").mean(("chain", "draw")).load()

    def _with_items(self, model: Model, saved: xr.Dataset | None) -> Model:
        items = model.items or (tuple(saved["item"].values.tolist()) if saved else None)
        if items is None:
            raise ModelError("name the items to simulate, as in items i1 .. i30", self.experiment.place)
        for block in (block for side in model.sides for block in side.blocks if block.unsettled):
            raise ModelError(f"to simulate, {unsettled_advice(block)}", block.place)
        check_items(model, items)
        return replace(model, items=items, anchors=tuple(with_item_names(model.anchors, items)))

    def _administration(self, model: Model, every: list[Model], simulation: Simulation) -> Administration:
        """It has the covariates of `every` model, so that each can be fitted to its data."""
        experiment, stated = self.experiment, simulation.covariates
        persons = experiment.single(
            simulation.keys, "persons", whole(2, _MOST_CELLS // len(model.items or ()))
        )
        if persons is None:
            raise ModelError("state the number of persons, as in persons = 1000", experiment.place)
        by_person = {term.column: term for each in every for term in each.person_terms}
        by_item = {term.column: term for each in every for term in each.item_terms}
        by_cell = {term.column: term for each in every for term in each.all_cell_terms}
        repeated = {model.occasions.column: model.occasions} if model.occasions else {}
        terms = by_person | by_item | by_cell | repeated
        for column in stated.keys() - terms.keys():
            raise ModelError(unknown("covariate", column, terms), stated[column][1])
        laws: dict[str, Law] = {column: term.levels for column, term in repeated.items() if term.levels}
        laws |= {column: law for column, (law, _) in stated.items()}
        for column in (column for column in terms if column not in {*laws, *{POSITION} & by_cell.keys()}):
            cause = f"to simulate, state this column, as in covariate({column}) = normal(0, sd=1), or = A, B"
            raise ModelError(cause, terms[column].place)
        occasions: tuple[str, ...] = ()
        for column, term in repeated.items():
            if not isinstance(labels := laws[column], tuple):
                raise ModelError("list the occasions, as in 1, 2, 3", stated[column][1])
            occasions = occasion_levels(term, labels)
        missing = experiment.single(simulation.keys, "missing", _share) or 0
        of_persons, of_items, of_cells = (
            {column: laws[column] for column in each if column in laws}
            for each in (by_person, by_item, by_cell)
        )
        return Administration(model, persons, missing, of_persons, of_items, of_cells, by_cell, occasions)


def _share(value: Any) -> float:
    if not 0 <= number(value) < 1:
        raise ValueError("is a share of the cells, from 0 to under 1")
    return number(value)
