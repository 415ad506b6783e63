"""Statements into checked models: scopes, names, and what must agree with what."""

import re
from pathlib import Path
from typing import Any

from bugsgen.errors import ModelError, listing, unknown
from bugsgen.families import FAMILIES
from bugsgen.language.items import item_list
from bugsgen.language.keys import convert
from bugsgen.language.priors import read_prior
from bugsgen.language.qmatrices import read_qmatrix
from bugsgen.language.syntax import Node, Source, text
from bugsgen.model.family import ACCURACY, TIME, Role
from bugsgen.model.keys import DataKeys, SampleKeys
from bugsgen.model.model import Model, Side
from bugsgen.model.priors import InverseWishart
from bugsgen.model.qmatrix import QMatrix

type Scope = dict[tuple[str, str], Node]  # each statement by what it declares: a kind and a name


def resolve(source: Source, folder: Path, default_name: str) -> dict[str, Model]:
    """Every model of a file, by name."""
    outer = _scope(source, source.statements())
    blocks = {name: _block(source, node) for (kind, name), node in outer.items() if kind == "model"}
    builders = {
        name: _Builder(source, folder, outer, inner) for name, inner in (blocks or {default_name: {}}).items()
    }
    models = {name: builder.build(name) for name, builder in builders.items()}
    # An outer statement need not suit every model, but it must serve one.
    for (kind, name), node in outer.items():
        if kind in ("prior", "qmatrix") and all((kind, name) in b.unused for b in builders.values()):
            raise next(iter(builders.values())).unused[kind, name]
        if kind == "model" and sum(other.casefold() == name.casefold() for other in models) > 1:
            raise source.error(
                node, "models are saved under their names, which must differ in more than case"
            )
    return models


def _scope(source: Source, statements: list[Node]) -> Scope:
    scope: Scope = {}
    for statement in statements:
        kind, first = str(statement.data).removesuffix("_file"), statement.children[0]
        if kind == "settings":
            entries = [((str(first), str(node.children[0])), node) for node in statement.children[1:]]
        else:
            entries = [((kind, "items" if kind == "items" else text(first)), statement)]
        for key, node in entries:
            if key in scope:
                raise source.error(node, f"'{key[1]}' is already given on line {scope[key].meta.line}")
            scope[key] = node
    return scope


def _block(source: Source, statement: Node) -> Scope:
    name, *statements = statement.children
    if not re.fullmatch(r"\w[\w .+-]{0,99}", text(name)):
        raise source.error(
            name, "a model's name becomes a file name: use letters, digits, spaces and _ . + -"
        )
    for inner in statements:
        if inner.data == "model":
            raise source.error(inner, "a model block cannot hold another")
    return _scope(source, statements)


class _Builder:
    """Builds one model from the outer statements and those of its own block."""

    def __init__(self, source: Source, folder: Path, outer: Scope, inner: Scope) -> None:
        self.source, self.folder, self.inner = source, folder, inner
        self.scope = outer | inner
        self.unused: dict[tuple[str, str], ModelError] = {}

    def of_kind(self, wanted: str) -> dict[str, Node]:
        return {name: node for (kind, name), node in self.scope.items() if kind == wanted}

    def build(self, name: str) -> Model:
        listed = self.scope.get(("items", "items"))
        items = tuple(item_list(self.source, listed.children)) if listed else None
        qmatrices = {
            label: read_qmatrix(self.source, node, self.folder, items)
            for label, node in self.of_kind("qmatrix").items()
        }
        items = items or next((q.items for q in qmatrices.values() if q.items), None)
        lines = self.of_kind("measurement")
        sides = tuple(
            self.side(role, lines[role.name], qmatrices) for role in (ACCURACY, TIME) if role.name in lines
        )
        if not sides:
            block = self.scope.get(("model", name))
            place = self.source.place(block) if block else self.source.at(1, 1)
            raise ModelError("the model needs 'accuracy ~ ...', 'time ~ ...' or both", place)
        for position, (label, qmatrix) in enumerate(qmatrices.items()):
            if any(side.qmatrix is qmatrix for side in sides):
                check_coverage(qmatrix, items)
            elif position or listed or not qmatrix.items:  # else it serves to name the items
                self.unused["qmatrix", label] = ModelError(f"Q-matrix '{label}' is never used", qmatrix.place)
        priors = self.priors(sides)
        for key in self.unused.keys() & self.inner.keys():
            raise self.unused[key]
        return Model(
            name=name,
            source=self.source.text,
            sides=sides,
            items=items,
            mean_priors={(mean := side.family.location.mean_name): priors[mean] for side in sides},
            positive_priors={p.name: priors[p.name] for side in sides for p in side.family.positives},
            person_prior=priors["Sigma_person"],
            item_prior=priors["Sigma_item"],
            data=DataKeys(
                **self.keys("data", DataKeys),
                places={key: self.source.place(node) for key, node in self.of_kind("data").items()},
            ),
            sample=SampleKeys(**self.keys("sample", SampleKeys)),
        )

    def side(self, role: Role, statement: Node, qmatrices: dict[str, QMatrix]) -> Side:
        name, *arguments = statement.children[1].children
        families = {label: family for label, family in FAMILIES.items() if family.role == role}
        if name not in families:
            raise self.source.error(name, unknown(f"{role.name} family", name, families))
        if not arguments:
            return Side(families[name], None)
        for position, argument in enumerate(arguments):
            if position or len(argument.children) > 1:
                raise self.source.error(argument, f"{name} takes the name of one Q-matrix and no options")
        label = str(self.source.value(arguments[0].children[0]))
        if label not in qmatrices:
            raise self.source.error(arguments[0], unknown("Q-matrix", label, qmatrices))
        return Side(families[name], qmatrices[label])

    def priors(self, sides: tuple[Side, ...]) -> dict[str, Any]:
        priors: dict[str, Any] = {
            "Sigma_person": InverseWishart.spherical(sum(len(side.dimensions) for side in sides)),
            "Sigma_item": InverseWishart.spherical(len(sides)),
        }
        for side in sides:
            priors[side.family.location.mean_name] = side.family.location.mean_prior
            priors |= {positive.name: positive.prior for positive in side.family.positives}
        for name, statement in self.of_kind("prior").items():
            if name in priors:
                priors[name] = read_prior(self.source, statement, priors[name])
            else:
                cause = f"only {listing(priors)} take a prior in this model: {unknown('name', name, priors)}"
                self.unused["prior", name] = self.source.error(
                    statement.children[0], cause.split("; choose")[0]
                )
        return priors

    def keys(self, block: str, kind: type) -> dict[str, Any]:
        keys = {}
        for key, setting in self.of_kind(block).items():
            values = [self.source.value(node) for node in setting.children[1:]]
            value = convert(kind, key, values if len(values) > 1 else values[0], self.source.place(setting))
            keys[key] = self.folder / value if isinstance(value, Path) else value
        return keys


def check_coverage(qmatrix: QMatrix, items: tuple[str, ...] | None) -> None:
    """Refuse a Q-matrix that does not have exactly one row for each item."""
    if items is None:
        return
    if qmatrix.items is None:
        if len(qmatrix.rows) != len(items):
            cause = f"Q-matrix '{qmatrix.name}' has {len(qmatrix.rows)} rows for {len(items)} items"
            raise ModelError(f"{cause} ({listing(items, 4)})", qmatrix.place)
        return
    known, covered = set(items), set(qmatrix.items)
    if stray := [item for item in qmatrix.items if item not in known]:
        raise ModelError(unknown("item", stray[0], items), qmatrix.place)
    if absent := [item for item in items if item not in covered]:
        raise ModelError(f"Q-matrix '{qmatrix.name}' gives no dimension to {listing(absent)}", qmatrix.place)
