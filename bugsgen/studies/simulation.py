"""`simulate`: one data set from a file's true values, as files that `fit` reads."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bugsgen.data.dataset import Cells, Data
from bugsgen.data.wide import KEYS, column_name
from bugsgen.errors import DataError, listing
from bugsgen.files import write_own
from bugsgen.language.keys import override
from bugsgen.language.writer import quote, standalone
from bugsgen.likelihood.derived import reported_dims
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import seed_for
from bugsgen.model.family import ACCURACY, OMISSION, TIME, Role
from bugsgen.model.keys import IN_ORDER, TIME_UNITS, DataKeys, SampleKeys
from bugsgen.reporting.formats import as_csv
from bugsgen.studies.plan import Plan, Subject
from bugsgen.studies.scenario import Draw
from bugsgen.tables import inert

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}


@dataclass(frozen=True)
class Simulated:
    """This is one simulated data set, with the true values that generated it."""

    data: Data  # for `fit`
    table: pd.DataFrame  # the same, in the layout that the model's data keys describe
    truth: pd.Series  # labelled as `summary` labels the estimates, with the persons too
    seed: int


def simulate(
    model: Subject,
    *,
    seed: int | None = None,
    from_prior: bool = False,
    output: str | PathLike[str] | None = None,
) -> Simulated:
    """Draw one data set by the `simulate` block of a model or file, at the first value of each `vary` line.

    `output` gets the table. Beside it go the true values, and a model file that fits them.
    With `from_prior`, the true values that the block does not state are drawn from the model's priors.
    """
    if output is not None and Path(output).suffix.lower() not in _SEPARATORS:
        raise DataError(f"simulate writes text; end the name in {listing(_SEPARATORS)}", str(output))
    plan = Plan(model)
    plan.from_prior = from_prior
    seed = seed_for(override(SampleKeys(seed=plan.experiment.seed), {"seed": seed}))
    scenario = next(plan.conditions()).scenario
    design, truth = scenario.draw(np.random.default_rng(seed))
    keys = _written_keys(design)
    simulated = Simulated(
        replace(design.data, keys=keys), _table(design, keys), _labelled(design, truth), seed
    )
    if output is not None:
        _write(Path(output), design, simulated, scenario.administration.model.data.rapid)
    return simulated


def _written_keys(design: Design) -> DataKeys:
    """The model's coding, for one plain file."""
    keys, responses = design.data.keys, design.data.cells.get(ACCURACY.name)
    # Where a drawn score has no label, the scores themselves are written.
    has_labels = keys.scores and responses and np.isin(responses.value, list(keys.scores.values())).all()
    time = None if keys.time == IN_ORDER or (keys.time_file and not keys.item) else keys.time
    return DataKeys(
        person=keys.person or ("person" if keys.item or design.model.occasions else None),
        item=keys.item,
        response=keys.response,
        time=time,
        time_unit=keys.time_unit or "seconds",
        scores=keys.scores if has_labels else None,
        omitted=keys.omitted[:1] * (OMISSION.name in design.data.cells),
    )


def _entries(data: Data, role: Role, cells: Cells, keys: DataKeys) -> pd.Series:
    """A side's values as they are written, for these cells. Those that it lacks were omitted."""
    own = data.cells[role.name]
    values = pd.Series(own.value, data.matches(own, cells)).reindex(range(len(cells)))
    if role == TIME:
        logged, offset = TIME_UNITS[str(keys.time_unit)]
        return values - offset if logged else np.exp(values - offset)
    labels = {score: label for label, score in (keys.scores or {}).items()}
    written = values.map(labels) if labels else values.astype("Int64")
    return written.astype(object).fillna(keys.omitted[0]) if keys.omitted else written


def _table(design: Design, keys: DataKeys) -> pd.DataFrame:
    data = design.data
    columns: dict[str, pd.Series] = {}
    cells = data.cells[design.model.sides[-1].role.name]  # which has every cell of the others
    for side in (side for side in design.model.sides if side.role in (ACCURACY, TIME)):
        values = _entries(data, side.role, cells, keys)
        covariates = {name: pd.Series(each) for name, each in cells.columns.items()}
        if keys.item:
            name = str(getattr(keys, KEYS[side.role]) or KEYS[side.role])
            columns |= {keys.item: pd.Series(np.array(data.items)[cells.item]), name: values, **covariates}
            continue
        for at, item in enumerate(data.items):
            own = slice(*np.searchsorted(cells.item, [at, at + 1]))
            named = {column_name(keys, side.role, item): values}
            named |= {f"{item}_{name}": each for name, each in covariates.items()}
            columns |= {
                name: each[own].set_axis(data.sittings(cells.select(own))) for name, each in named.items()
            }
    sittings = data.sittings(cells) if keys.item else np.arange(data.sitting_count)
    person, occasion = np.divmod(sittings, len(data.occasions) or 1)
    by_person = ({keys.person: data.persons} if keys.person else {}) | dict(data.person_columns)
    leading = {name: pd.Series(np.array(each)[person]) for name, each in by_person.items()}
    if term := design.model.occasions:
        leading[term.column] = pd.Series(np.array(data.occasions)[occasion])
    return pd.DataFrame(leading | columns, range(len(sittings)))


def _labelled(design: Design, truth: Draw) -> pd.Series:
    values, dims = {}, reported_dims(design.layout)
    for name, array in truth.items():
        for index in np.argwhere(~np.isnan(array)).tolist():
            subscript = ", ".join(design.coords[dim][at] for dim, at in zip(dims[name], index, strict=True))
            values[f"{name}[{subscript}]" if index else name] = array[tuple(index)]
    return pd.Series(values, name="truth").rename_axis("parameter")


def _write(path: Path, design: Design, simulated: Simulated, rapid: Any) -> None:
    data = simulated.data
    truth, fitting, features = (path.with_suffix(end) for end in (".truth.csv", ".model.irt", ".items.csv"))
    for name in (*data.items, *simulated.table.columns):
        if inert(name) != name:
            raise DataError(f"a spreadsheet would run the name '{name}' as a formula; rename it", str(path))
    files = f"file = {quote(path.name)}" + (
        f"; item_file = {quote(features.name)}" if data.item_columns else ""
    )
    heading = f"# The model that simulated these data, with seed {simulated.seed}.\ndata {{ {files} }}\n"
    texts = {
        truth: as_csv(simulated.truth.to_frame()),
        path: simulated.table.to_csv(
            sep=_SEPARATORS[path.suffix.lower()],
            na_rep="NA",  # an empty last row would be no person
            index=False,
            lineterminator="\n",
            float_format="%.15g",
        ),
        fitting: heading + standalone(replace(design.model, data=replace(data.keys, rapid=rapid))),
    }
    if data.item_columns:
        texts[features] = pd.DataFrame({"item": data.items, **data.item_columns}).to_csv(
            index=False, lineterminator="\n"
        )
    write_own(texts)
