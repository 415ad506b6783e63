"""The `simulate` and `study` blocks of a file into typed statements."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from lark import Token, Tree

from bugsgen.errors import ModelError, unknown
from bugsgen.language.items import item_list
from bugsgen.language.keys import convert, whole
from bugsgen.language.priors import read_distribution
from bugsgen.language.scopes import scope_of, varied
from bugsgen.language.syntax import Node, Source, number, text
from bugsgen.model.keys import SampleKeys
from bugsgen.model.place import Place
from bugsgen.model.priors import ScalarPrior

MOST_CONDITIONS, MOST_REPLICATIONS = 1000, 100_000
KEYS = ("persons", "missing", "from", "values")

type Law = tuple[str, ...] | ScalarPrior  # values that repeat in turn, or their distribution


@dataclass(frozen=True)
class Reference:
    """This is a name in a `simulate` block, with the labels of any subscript."""

    name: str
    labels: Mapping[str, Place]
    place: Place


@dataclass(frozen=True)
class Statement:
    """This is a line that states a true value: of a variable, or its `statistic` var or cor."""

    statistic: str | None
    references: tuple[Reference, ...]
    value: list[float] | ScalarPrior
    place: Place
    value_place: Place


@dataclass(frozen=True)
class Simulation:
    """A simulation is a `simulate` block, with one value in place of each name that the study varies."""

    keys: Mapping[str, list[Node]]
    covariates: Mapping[str, tuple[Law, Place]]
    statements: list[Statement]


class Experiment:
    """An experiment is what a file says in its `simulate` block, and in any `study` block."""

    def __init__(self, source: Source) -> None:
        self.source, self.scope = source, scope_of(source, source.statements())
        if ("simulate", "simulate") not in self.scope:
            raise ModelError("there is no simulate block to state the true values", source.at(1, 1))
        self.block, study = self.scope["simulate", "simulate"], self.scope.get(("study", "study"))
        self.place = source.place(self.block)
        self.varied = varied(self.scope)
        self._study_lines = study.children if study else []
        self.settings: dict[str, list[Node]] = {}
        seen = set()
        for line in self._study_lines:
            key, *values = line.children
            repeats = line.data == "vary" and len(set(map(self.label, values))) < len(values)
            if (line.data, key) in seen or repeats:
                raise source.error(line, f"{key}, or one of its values, is given twice")
            if line.data == "setting" and key not in ("fit", "replications", "seed"):
                raise source.error(key, unknown("key", key, ["vary", "fit", "replications", "seed"]))
            seen.add((line.data, key))
            self.settings |= {str(key): values} if line.data == "setting" else {}
        if (size := math.prod(map(len, self.varied.values()))) > MOST_CONDITIONS:
            raise source.error(study, f"this grid has {size:,} conditions; the most is {MOST_CONDITIONS:,}")
        self.replications = self.single(self.settings, "replications", whole(1, MOST_REPLICATIONS))
        self.seed = self.single(
            self.settings,
            "seed",
            lambda value: convert(SampleKeys, "seed", value, source.place(self.settings["seed"][0])),
        )

    def single(self, keys: Mapping[str, list[Node]], key: str, check: Callable[[Any], Any]) -> Any:
        """A key's one value, through its check; or None if the key is absent."""
        if len(keys.get(key, ())) > 1:
            raise self.source.error(keys[key][1], f"{key} takes one value")
        return self.source.checked(keys[key][0], key, check) if key in keys else None

    def label(self, value: Node) -> str:
        """A value as it was typed."""
        if isinstance(value, Token):
            return text(value)
        return " ".join(self.source.text[value.meta.start_pos : value.meta.end_pos].split())

    def choices(self) -> Iterator[dict[str, Node]]:
        """Each way to choose one value of every `vary` line."""
        for values in itertools.product(*self.varied.values()):
            yield dict(zip(self.varied, values, strict=True))

    def simulation(self, chosen: Mapping[str, Node]) -> Simulation:
        keys, covariates, statements = {}, {}, []
        for target, values in self._lines(chosen):
            head, *rest = target.children
            if head in KEYS:
                keys[str(head)] = values
            elif head == "covariate" and target.data == "statistic":
                covariates[text(rest[0].children[0])] = self._law(values), self.source.place(target)
            else:
                statements.append(self._statement(target, values))
        return Simulation(keys, covariates, statements)

    def _lines(self, chosen: Mapping[str, Node]) -> list[tuple[Node, list[Node]]]:
        """With the varied names replaced. One that no value holds is stated itself: vary persons."""
        used = {name for name, value in chosen.items() if ("qmatrix", self.label(value)) in self.scope}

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

        lines: dict[Node, list[Node]] = {}
        for target, *values in (line.children for line in self.block.children):
            if target in lines:
                raise self.source.error(target, "this is already stated")
            lines[target] = [filled(value) for value in values]
        unused = [line for line in self._study_lines if line.data == "vary" and line.children[0] not in used]
        stated = [
            (Tree("reference", line.children[:1], line.meta), [chosen[line.children[0]]]) for line in unused
        ]
        return [*lines.items(), *stated]

    def _law(self, values: list[Node]) -> Law:
        if _is_distribution(values):
            return read_distribution(self.source, values[0])
        listed = values[0].children if isinstance(values[0], Tree) and len(values) == 1 else values
        if not listed or not all(isinstance(each, Token) for each in listed):
            raise self.source.error(
                values[0], "a covariate takes a distribution, or values that repeat in turn"
            )
        return tuple(map(text, listed))

    def _statement(self, target: Node, values: list[Node]) -> Statement:
        source, is_statistic = self.source, target.data == "statistic"
        statistic, *named = target.children if is_statistic else (None, target)
        if statistic and ({"var": 1, "cor": 2}.get(statistic) != len(named) or len(values) > 1):
            raise source.error(target, "expected var(x), cor(x, y) or covariate(x), with one value")
        references = []
        for name, *subscript in (each.children for each in named):
            labels = item_list(source, subscript[0].children) if subscript else {}
            places = {label: source.place(node) for label, node in labels.items()}
            references.append(Reference(text(name), places, source.place(name)))
        if statistic:
            value: Any = [source.checked(values[0], statistic, number)]
        elif _is_distribution(values):
            value = read_distribution(source, values[0])
        else:
            value = [each for node in values for each in source.checked(node, references[0].name, _flat)]
        return Statement(statistic, tuple(references), value, source.place(target), source.place(values[0]))


def _is_distribution(values: list[Node]) -> bool:
    return len(values) == 1 and isinstance(values[0], Tree) and values[0].data == "applied"


def _flat(value: Any) -> list[float]:
    return [each for part in value for each in _flat(part)] if isinstance(value, list) else [number(value)]
