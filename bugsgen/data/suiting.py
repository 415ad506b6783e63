"""Data that a call was given, checked against the model that it was given with."""

from dataclasses import replace

from bugsgen.data.behaviour import (
    check_behaviour_keys,
    with_engagement,
    without_rapid,
)
from bugsgen.data.dataset import Data
from bugsgen.data.reader import Tabular, read_data
from bugsgen.errors import DataError
from bugsgen.language.agreement import check_items
from bugsgen.model.family import ACCURACY, ENGAGEMENT, TIME
from bugsgen.model.model import Model


def data_for(model: Model, data: Data | Tabular | None) -> Data:
    """The data that a call was given, read if need be, and checked to suit the model."""
    if not isinstance(data, Data):
        return read_data(data, model)
    if model.items and model.items != data.items:
        raise DataError(f"these data were read for other items than those of model '{model.name}'")
    if model.side(ENGAGEMENT) and data.cells.keys() & {ACCURACY.name, TIME.name, ENGAGEMENT.name} == {
        ACCURACY.name,
        TIME.name,
    }:
        data = with_engagement(data)
    if model.data.rapid and not data.keys.rapid:
        if TIME.name not in data.cells:
            raise DataError(
                "these data were read without the times that rapid needs; read them for this model"
            )
        data = without_rapid(data, model.data.rapid)
    check_behaviour_keys(model, data.keys)
    for side in model.sides:
        if side.role.name not in data.cells:
            raise DataError(
                f"these data were read for a model without {side.role.name}; read them for this one"
            )
    for terms, columns in ((model.person_terms, data.person_columns), (model.item_terms, data.item_columns)):
        for term in terms:
            if term.column not in columns:
                raise DataError(f"these data were read without '{term.column}'; read them for this model")
    for side in model.sides:
        for term in model.cell_terms(side):
            values = data.cells[side.role.name].columns.get(term.column)
            if values is None or term.factor not in (None, values.dtype.kind == "U"):
                raise DataError(f"these data were read without '{term.column}'; read them for this model")
    for key in set(model.data.survey) - set(data.keys.survey):
        raise DataError(f"these data were read without the data key {key}; read them for this model")
    stated = model.occasions.levels if model.occasions else ()
    if bool(model.occasions) != bool(data.occasions) or stated not in ((), data.occasions):
        raise DataError(f"these data were read for other occasions than those of model '{model.name}'")
    check_items(model, data.items)
    return replace(data, cells={side.role.name: data.cells[side.role.name] for side in model.sides})
