"""Statements into checked models: scopes, names, and what must agree with what."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bugsgen.errors import ModelError, listing, unknown
from bugsgen.families import FAMILIES
from bugsgen.language.agreement import check_behaviour, check_items, check_profiles, check_structures
from bugsgen.language.anchors import AnchorReader, with_item_names
from bugsgen.language.items import item_list
from bugsgen.language.keys import convert, one_of, whole
from bugsgen.language.measurements import read_side
from bugsgen.language.priors import read_prior
from bugsgen.language.qmatrices import read_qmatrix, respelled
from bugsgen.language.scopes import Scope, block_scope, scope_of, varied
from bugsgen.language.syntax import Node, Source, text
from bugsgen.language.terms import read_dif, read_occasions, read_regression, read_term
from bugsgen.model.dependence import MEANINGS, Dependence
from bugsgen.model.family import ACCURACY, ROLES, TIME
from bugsgen.model.keys import DataKeys, SampleKeys
from bugsgen.model.model import Model
from bugsgen.model.profiles import MOST_CLASSES
from bugsgen.model.side import Side
from bugsgen.model.structure import Structure
from bugsgen.model.terms import Anchor, Term
from bugsgen.structures import STRUCTURES
from bugsgen.tables import Table, read_table


def resolve(source: Source, file: Path | None, chosen: Mapping[str, Node] | None = None) -> dict[str, Model]:
    """Every model of a file, by name. A Q-matrix that the study varies is the one `chosen`, or its first."""
    outer = scope_of(source, source.statements())
    for name, values in varied(outer).items():
        keys = [("qmatrix", str(source.value(value))) for value in values]
        if all(key in outer for key in keys):
            statement = outer["qmatrix", str(source.value((chosen or {}).get(name, values[0])))]
            outer = {("qmatrix", name): statement} | {key: outer[key] for key in outer if key not in keys}
    blocks = {name: block_scope(source, node) for (kind, name), node in outer.items() if kind == "model"}
    builders = {
        name: _Builder(source, file, outer, inner)
        for name, inner in (blocks or {file.stem if file else "model": {}}).items()
    }
    models = {name: builder.build(name) for name, builder in builders.items()}
    # An outer statement need not suit every model, but it must serve one.
    for (kind, name), node in outer.items():
        if all((kind, name) in builder.unused for builder in builders.values()):
            raise next(iter(builders.values())).unused[kind, name]
        if kind == "model" and sum(other.casefold() == name.casefold() for other in models) > 1:
            raise source.error(
                node, "models are saved under their names, which must differ in more than case"
            )
    return models


def _saved_model(saved: str) -> Model:
    return resolve(Source(saved, "<result>"), None)["model"]


class _Builder:
    """This builds one model from the outer statements and those of its own block."""

    def __init__(self, source: Source, file: Path | None, outer: Scope, inner: Scope) -> None:
        self.source, self.file, self.inner = source, file, inner
        self.folder = file.parent if file else Path.cwd()
        self.scope = outer | inner
        self.unused: dict[tuple[str, str], ModelError] = {}
        places = {key: source.place(node) for key, node in self.of_kind("data").items()}
        self.data = DataKeys(**self.keys("data", DataKeys), places=places)

    def of_kind(self, wanted: str) -> dict[str, Node]:
        return {name: node for (kind, name), node in self.scope.items() if kind == wanted}

    def suited(self, kind: str, known: Collection[str]) -> list[tuple[str, Node]]:
        """The statements of a kind that name something this model has, with that name. Others go unused."""
        found = []
        for key, statement in self.of_kind(kind).items():
            name = re.split(r"\[| from ", key)[0]
            if name in known:
                found.append((name, statement))
            else:
                cause = (
                    f"{kind} takes only {listing(known, 20)} in this model: {unknown('name', name, known)}"
                )
                self.unused[kind, key] = self.source.error(statement.children[0], cause.split("; choose")[0])
        return found

    def table(self, statement: str, node: Node) -> Table:
        """The file that a `qmatrix` or `fix` statement names."""
        path, place = self.folder / text(node), self.source.place(node)
        return read_table(path, place, self.data.encoding, self.data.form(statement))

    def build(self, name: str) -> Model:
        model = self.with_priors(self.with_terms(self.measured(name)))
        for key in self.unused.keys() & self.inner.keys():
            raise self.unused[key]
        if model.items:
            check_items(model, model.items)
        return model

    def with_priors(self, model: Model) -> Model:
        sets = [
            self.source.checked(node.children[0], "a line 'prior NAME'", one_of(["paper", "default"]))
            for node in self.of_kind("prior_set").values()
        ]
        places = {key: self.source.place(node) for key, node in self.of_kind("prior").items()}
        # Which parameters a model has can depend on which are named here: see Model.modelled.
        naming = replace(model, prior_places=places)
        default, paper = naming.prior_set(paper=False), naming.prior_set(paper=True)
        lines = self.suited("prior", default)
        return replace(
            naming,
            paper="paper" in sets,
            stated_priors={
                key: read_prior(self.source, node, default[key], paper[key]) for key, node in lines
            },
        )

    def measured(self, name: str) -> Model:
        listed = self.scope.get(("items", "items"))
        items = tuple(item_list(self.source, listed.children)) if listed else None
        measurements = self.of_kind("measurement").values()
        roles = [role for role in ROLES if any(each.children[0] == role.name for each in measurements)]
        called = (each.children[-1].children[0] for each in measurements if each.children[0] == ACCURACY.name)
        has_attributes = any(
            family.has_attributes for name in called if (family := FAMILIES.get((ACCURACY.name, name)))
        )
        names = ["alpha" if role == ACCURACY and has_attributes else role.trait for role in roles]
        stated = dict(self.suited("structure", names))
        structures = {name: self.structure(node) for name, node in stated.items() if name != "alpha"}
        specific = any(each.adds_general for each in structures.values())
        qmatrices = {
            label: read_qmatrix(
                self.source, node, partial(self.table, "qmatrix"), items, self.data.item, specific
            )
            for label, node in self.of_kind("qmatrix").items()
        }
        items = items or next((q.items for q in qmatrices.values() if q.items), None)
        qmatrices = {label: respelled(qmatrix, items or ()) for label, qmatrix in qmatrices.items()}
        lines = {role: [each for each in measurements if each.children[0] == role.name] for role in roles}
        sides = tuple(
            read_side(self.source, role, lines[role], qmatrices, structures.get(role.trait)) for role in roles
        )
        if not {ACCURACY, TIME} & set(roles):
            block = self.scope.get(("model", name))
            place = self.source.place(block) if block else self.source.at(1, 1)
            raise ModelError("the model needs 'accuracy ~ ...', 'time ~ ...' or both", place)
        if has_attributes:
            sides = self.with_attributes(sides, stated.get("alpha"))
        sides = self.with_dependence(sides)
        for side in sides:
            for role in side.reads - {each.role for each in sides}:
                cause = f"this family reads {role.trait}, so the model needs '{role.name} ~ ...' too"
                raise ModelError(cause, side.blocks[0].place)
        for position, (label, qmatrix) in enumerate(qmatrices.items()):
            names_the_items = not position and not listed and qmatrix.items
            if not names_the_items and not any(side.qmatrix is qmatrix for side in sides):
                self.unused["qmatrix", label] = ModelError(f"Q-matrix '{label}' is never used", qmatrix.place)
        sample = SampleKeys(**self.keys("sample", SampleKeys))
        model = Model(
            name, self.source.text, sides, items, self.data, sample, lists_items=bool(listed), file=self.file
        )
        return self.with_classes(model)

    def with_attributes(self, sides: tuple[Side, ...], structure: Node | None) -> tuple[Side, ...]:
        """Beside another side, attributes need an ability that its traits can correlate with."""
        kind = "higher_order" if len(sides) > 1 else "saturated"
        if structure:
            kind = self.source.checked(
                structure.children[1], "structure alpha", one_of(["saturated", "higher_order"])
            )
        return replace(sides[0], is_higher_order=kind == "higher_order"), *sides[1:]

    def with_classes(self, model: Model) -> Model:
        if not (statement := self.scope.get(("classes", "classes"))):
            return model
        count = self.source.checked(statement.children[0], "classes", whole(2, MOST_CLASSES))
        labels = tuple(str(number + 1) for number in range(count))
        return replace(model, classes=Term("class", self.source.place(statement), levels=labels))

    def with_dependence(self, sides: tuple[Side, ...]) -> tuple[Side, ...]:
        if not (statement := self.scope.get(("dependence", "dependence"))):
            return sides
        on = self.source.checked(statement.children[0], "dependence", one_of(MEANINGS))
        if [side.role for side in sides[:2]] != [ACCURACY, TIME]:
            raise self.source.error(statement, "dependence needs both 'accuracy ~ ...' and 'time ~ ...'")
        dependence, (accuracy, *others) = Dependence(on, self.source.place(statement)), sides
        blocks = tuple(replace(block, dependence=dependence) for block in accuracy.blocks)
        return replace(accuracy, blocks=blocks), *others

    def structure(self, statement: Node) -> Structure:
        name = statement.children[1]
        if name not in STRUCTURES:
            raise self.source.error(name, unknown("structure", name, STRUCTURES))
        return replace(STRUCTURES[name], place=self.source.place(name))

    def with_terms(self, model: Model) -> Model:
        source = self.source
        grouping, repeating = (self.scope.get((kind, kind)) for kind in ("group", "occasions"))
        groups = read_term(source, "factor", grouping.children) if grouping else None
        sides = {side.role.name: side for side in model.sides}
        targets = [*(side.role.trait for side in model.sides if side.dimensions), *model.located, *sides]
        regressions = {}
        for name, node in sorted(self.suited("regress", targets), key=lambda pair: targets.index(pair[0])):
            shared, varying = read_regression(
                source, node, on_items=name in model.located, on_cells=name in sides
            )
            if shared.terms:
                regressions[name] = shared
            if varying:
                sides[name] = replace(sides[name], varying=varying)
        model = replace(
            model,
            sides=tuple(sides.values()),
            regressions=regressions,
            groups=groups,
            occasions=read_occasions(source, repeating) if repeating else None,
            dif={name: read_dif(source, node, groups) for name, node in self.suited("dif", model.located)},
        )
        check_structures(model)
        model = replace(model, anchors=self.anchors(model))
        check_behaviour(model)
        check_profiles(model)
        return model

    def anchors(self, model: Model) -> tuple[Anchor, ...]:
        """From files, then for all items, then one by one: the later holds where two name the same entry."""
        owners = {name: side for side in model.sides for name in side.parameters}
        reader = AnchorReader(
            self.source, self.folder, partial(self.table, "fix"), self.data.item, _saved_model
        )
        anchors = [
            anchor
            for name, node in self.suited("fix", owners)
            for anchor in reader.read(node, owners[name], owners[name].parameters[name])
        ]
        anchors = with_item_names(anchors, model.items) if model.items else anchors
        return tuple(sorted(anchors, key=lambda anchor: (not anchor.from_file, anchor.item is not None)))

    def keys(self, block: str, kind: type) -> dict[str, Any]:
        keys = {}
        for key, setting in self.of_kind(block).items():
            values = [self.source.value(node) for node in setting.children[1:]]
            value = convert(kind, key, values if len(values) > 1 else values[0], self.source.place(setting))
            keys[key] = self.folder / value if isinstance(value, Path) else value
        return keys
