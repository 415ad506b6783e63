"""A design as text and labelled arrays, which results and generated folders both store."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from bugsgen.data.dataset import Cells, Data
from bugsgen.data.survey import Survey
from bugsgen.language.loader import parse
from bugsgen.language.writer import standalone
from bugsgen.likelihood.derived import Labelled
from bugsgen.likelihood.design import Design
from bugsgen.model.layout import Layout


def packed(design: Design) -> tuple[dict[str, str], Labelled]:
    """The model's texts, and the data as arrays with their dims. An array named like its dim is labels."""
    model, data = design.model, design.data
    arrays: Labelled = {}

    def label(dim: str, labels: object) -> None:
        arrays[dim] = (dim,), np.array(labels)

    label("person", data.persons)
    label("item", data.items)
    if data.occasions:
        label("occasion", data.occasions)
    for side in model.sides:
        outcome, cells = side.role.outcome, data.cells[side.role.name]
        by_cell = (f"{outcome}_cell",)
        arrays[outcome] = by_cell, cells.value
        arrays[f"{outcome}_person"], arrays[f"{outcome}_item"] = ((by_cell, each) for each in cells.compact)
        if cells.occasion is not None:
            arrays[f"{outcome}_occasion"] = by_cell, cells.occasion.astype(np.int32)
        if cells.columns:
            label(f"{outcome}_column", list(cells.columns))
        for number, values in enumerate(cells.columns.values(), 1):
            arrays[f"{outcome}_covariate{number}"] = by_cell, values
        if side.dimensions:
            label(side.role.dim, side.dimensions)
            arrays[f"q_{side.role.trait}"] = (
                ("item", side.role.dim),
                side.loadings(data.items).astype(np.int8),
            )
        if side.attributes:
            label("attribute", side.attributes)
            arrays["q_alpha"] = ("item", "attribute"), side.needs(data.items).astype(np.int8)
    if data.survey:
        arrays["weight"] = ("person",), data.survey.weights
    for kind, columns in (("person", data.person_columns), ("item", data.item_columns)):
        if columns:
            label(f"{kind}_column", list(columns))
            arrays[f"{kind}_covariates"] = (f"{kind}_column", kind), np.array(list(columns.values()))
    return {"name": model.name, "source": model.source, "model": standalone(model)}, arrays


@lru_cache(maxsize=8)
def saved_layout(text: str) -> Layout:
    return Layout(parse(text))


def unpacked(texts: Mapping[str, str], arrays: Mapping[str, np.ndarray]) -> Design:
    model = replace(saved_layout(texts["model"]).model, name=texts["name"], source=texts["source"])
    cells = {}
    for side in model.sides:
        outcome = side.role.outcome
        person, item = (arrays[f"{outcome}_{kind}"].astype(int) for kind in ("person", "item"))
        occasion = arrays[f"{outcome}_occasion"].astype(int) if model.occasions else None
        names = arrays.get(f"{outcome}_column", np.empty(0)).tolist()
        by_cell = {name: arrays[f"{outcome}_covariate{number}"] for number, name in enumerate(names, 1)}
        cells[side.role.name] = Cells(person, item, arrays[outcome], occasion, by_cell)

    def columns(kind: str) -> dict[str, tuple[str, ...]]:
        names, rows = (
            arrays.get(f"{kind}_{part}", np.empty(0)).tolist() for part in ("column", "covariates")
        )
        return dict(zip(names, map(tuple, rows), strict=True))

    persons = tuple(arrays["person"].tolist())
    return Design(
        model,
        Data(
            persons,
            model.items or (),
            cells,
            model.data,
            columns("person"),
            columns("item"),
            model.population.occasion_labels,
            Survey(arrays["weight"]) if "weight" in arrays else None,
        ),
    )
