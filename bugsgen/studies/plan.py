"""The `simulate` and `study` blocks of a file into the conditions of an experiment."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from lark import Token, Tree

from bugsgen.errors import ModelError, unknown
from bugsgen.files import read_text
from bugsgen.language.agreement import check_items
from bugsgen.language.anchors import with_item_names
from bugsgen.language.keys import convert, one_of, whole
from bugsgen.language.priors import read_distribution
from bugsgen.language.resolver import resolve
from bugsgen.language.scopes import scope_of, varied
from bugsgen.language.syntax import Node, Source, number, text
from bugsgen.likelihood.anchoring import check_anchors
from bugsgen.model.keys import SampleKeys
from bugsgen.model.model import Model
from bugsgen.results import open_result
from bugsgen.studies.scenario import Frame, Scenario
from bugsgen.studies.truth import Line, TruthReader, is_distribution

MOST_CONDITIONS, MOST_REPLICATIONS, _MOST_CELLS = 1000, 100_000, 20_000_000
_KEYS = ("from", "persons", "missing", "values")

type Subject = Model | str | PathLike[str]


@dataclass(frozen=True)
class Condition:
    labels: dict[str, str]  # the value of each `vary` line
    scenario: Scenario
    models: dict[str, Model]  # to fit


class Plan:
    """A file's experiment. A model stands for its file, and generates data unless `from` names another."""

    def __init__(self, subject: Subject) -> None:
        self.paper = False  # whether every model takes the paper's priors, whatever its file says
        self.default = subject.name if isinstance(subject, Model) else None
        self.file = subject.file if isinstance(subject, Model) else Path(subject)
        content = subject.source if isinstance(subject, Model) else read_text(Path(subject))
        self.source = source = Source(content, str(self.file or "<text>"))
        self.scope = scope_of(source, source.statements())
        if ("simulate", "simulate") not in self.scope:
            raise ModelError("there is no simulate block to state the true values", source.at(1, 1))
        self.block = self.scope["simulate", "simulate"]
        self.varied = varied(self.scope)
        self.study = self.scope.get(("study", "study"))
        self.settings: dict[str, list[Node]] = {}
        seen = set()
        for line in self.study.children if self.study else ():
            key, *values = line.children
            if (line.data, key) in seen or (
                line.data == "vary" and len(set(map(self._label, values))) < len(values)
            ):
                raise source.error(line, f"{key}, or one of its values, is given twice")
            if line.data == "setting" and key not in ("fit", "replications", "seed"):
                raise source.error(key, unknown("key", key, ["vary", "fit", "replications", "seed"]))
            seen.add((line.data, key))
            self.settings |= {str(key): values} if line.data == "setting" else {}
        if (size := math.prod(map(len, self.varied.values()))) > MOST_CONDITIONS:
            raise source.error(
                self.study, f"this grid has {size:,} conditions; the most is {MOST_CONDITIONS:,}"
            )
        self.replications = self._single(self.settings, "replications", whole(1, MOST_REPLICATIONS))
        self.seed = self._single(
            self.settings,
            "seed",
            lambda value: convert(SampleKeys, "seed", value, source.place(self.settings["seed"][0])),
        )

    def _single(self, keys: dict[str, list[Node]], key: str, check: Callable[[Any], Any]) -> Any:
        if len(keys.get(key, ())) > 1:
            raise self.source.error(keys[key][1], f"{key} takes one value")
        return self.source.checked(keys[key][0], key, check) if key in keys else None

    def _label(self, value: Node) -> str:
        return (
            text(value)
            if isinstance(value, Token)
            else " ".join(self.source.text[value.meta.start_pos : value.meta.end_pos].split())
        )

    def __str__(self) -> str:
        lines = [
            ", ".join(
                [
                    f"{each.scenario.frame.persons:,} persons from {each.scenario.frame.model.name}",
                    *(f"{key} = {value}" for key, value in each.labels.items()),
                ]
            )
            for each in self.conditions()
        ]
        return "\n  ".join([f"Simulated data ({self.replications or 1} of each)", *lines])

    def conditions(self) -> Iterator[Condition]:
        for values in itertools.product(*self.varied.values()):
            yield self._condition(dict(zip(self.varied, values, strict=True)))

    def _condition(self, chosen: dict[str, Node]) -> Condition:
        source = self.source
        models = resolve(self.source, self.file, chosen)
        if self.paper:
            models = {name: replace(model, paper=True) for name, model in models.items()}
        lines = self._lines(chosen)
        keys = {str(target.children[0]): values for target, values in lines if target.children[0] in _KEYS}
        name = self._single(keys, "from", one_of(models)) or (
            self.default if self.default in models else None
        )
        if name is None and len(models) > 1:
            raise source.error(self.block, "say which model generates the data, as in from = NAME")
        saved = self._saved(self._single(keys, "values", str))
        model = self._with_items(models[name or next(iter(models))], saved)
        fitted = [
            source.checked(node, "fit", one_of(models)) for node in self.settings.get("fit", ())
        ] or list(models)
        frame = self._frame(model, [model, *(models[each] for each in fitted)], keys, lines)
        design = replace(frame, missing=0).design(np.random.default_rng(0))
        check_anchors(design.layout)
        reader = TruthReader(source, self.block, design, saved)
        for target, values in lines:
            if target.children[0] not in (*_KEYS, "covariate"):
                reader.read(target, values)
        labels = {key: self._label(value) for key, value in chosen.items()}
        return Condition(labels, Scenario(frame, reader.finish()), {each: models[each] for each in fitted})

    def _lines(self, chosen: dict[str, Node]) -> list[Line]:
        """With the varied names replaced. One that no value holds is stated itself: vary persons."""
        used = {name for name, value in chosen.items() if ("qmatrix", self._label(value)) in self.scope}

        def filled(node: Node) -> Node:
            if isinstance(node, Tree):
                named = int(node.data == "applied" or (node.data == "argument" and len(node.children) > 1))
                return Tree(
                    node.data, [*node.children[:named], *map(filled, node.children[named:])], node.meta
                )
            if node.type == "WORD" and node in chosen:
                used.add(str(node))
                return chosen[node]
            return node

        lines = [
            (line.children[0], [filled(value) for value in line.children[1:]]) for line in self.block.children
        ]
        stated: set[Tree] = set()
        for target, _ in lines:
            if target in stated:
                raise self.source.error(target, "this is already stated")
            stated.add(target)
        for line in self.study.children if self.study else ():
            if line.data == "vary" and (name := line.children[0]) not in used:
                lines.append((Tree("reference", [name], line.meta), [chosen[name]]))
        return lines

    def _saved(self, path: str | None) -> xr.Dataset | None:
        if path is None:
            return None
        with open_result((self.file.parent if self.file else Path()) / path) as result:
            posterior = result.children["posterior"].to_dataset()
            return posterior.drop_dims("person").mean(("chain", "draw")).load()

    def _with_items(self, model: Model, saved: xr.Dataset | None) -> Model:
        items = model.items or (tuple(saved["item"].values.tolist()) if saved else None)
        if items is None:
            raise self.source.error(self.block, "name the items to simulate, as in items i1 .. i30")
        for block in (block for side in model.sides for block in side.blocks):
            if block.has_categories and "categories" not in block.options:
                raise ModelError(
                    "to simulate, state the number of categories, as in categories=4", block.place
                )
        check_items(model, items)
        return replace(model, items=items, anchors=tuple(with_item_names(model.anchors, items)))

    def _frame(
        self, model: Model, every: list[Model], keys: dict[str, list[Node]], lines: list[Line]
    ) -> Frame:
        def share(value: Any) -> float:
            if not 0 <= number(value) < 1:
                raise ValueError("is a share of the cells, from 0 to under 1")
            return number(value)

        persons = self._single(keys, "persons", whole(2, _MOST_CELLS // len(model.items or ())))
        if persons is None:
            raise self.source.error(self.block, "state the number of persons, as in persons = 1000")
        terms = [
            {term.column: term for each in every for term in getattr(each, kind)}
            for kind in ("person_terms", "item_terms")
        ]
        stated: dict[str, Any] = {}
        for target, values in lines:
            if target.children[0] == "covariate" and target.data == "statistic":
                if (column := text(target.children[1].children[0])) not in terms[0] | terms[1]:
                    raise self.source.error(target, unknown("covariate", column, terms[0] | terms[1]))
                stated[column] = self._covariate(values)
        for column, term in (terms[0] | terms[1]).items():
            if column not in stated:
                cause = (
                    f"to simulate, state this column, as in covariate({column}) = normal(0, sd=1), or = A, B"
                )
                raise ModelError(cause, term.place)
        by_person, by_item = ({column: stated[column] for column in each} for each in terms)
        return Frame(model, persons, self._single(keys, "missing", share) or 0, by_person, by_item)

    def _covariate(self, values: list[Node]) -> Any:
        if len(values) == 1 and is_distribution(values[0]):
            return read_distribution(self.source, values[0])
        listed = values[0].children if isinstance(values[0], Tree) and len(values) == 1 else values
        if not listed or not all(isinstance(each, Token) for each in listed):
            raise self.source.error(
                values[0], "a covariate takes a distribution, or values that repeat in turn"
            )
        return tuple(map(text, listed))
