"""The table of cells: what was observed in each, what the model expects, and the residuals."""

import numpy as np
import pandas as pd

from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.residuals import TINY, measured
from bugsgen.likelihood.engagement import rapid_chances
from bugsgen.model.arrays import Values
from bugsgen.model.block import Block
from bugsgen.model.family import ACCURACY, ENGAGEMENT, OMISSION, TIME, Role

_DRAWS, _CELL_DRAWS = (24, 400), 1e7
_NAMES = {ACCURACY: "response", TIME: "time", OMISSION: "omitted"}


def cells_table(posterior: Posterior) -> pd.DataFrame:
    """Posterior means, with a row for each cell that has a response, a time or an omission."""
    design, data = posterior.design, posterior.design.data
    most = int(np.clip(_CELL_DRAWS / posterior.cells, *_DRAWS))

    def work(draw: Values, rng: np.random.Generator) -> dict[Role, np.ndarray]:
        found = measured(design, draw, _against_mean, rng)
        return found | ({ENGAGEMENT: rapid_chances(design, draw)[0]} if design.model.side(ENGAGEMENT) else {})

    means: dict[Role, np.ndarray] = {}
    for found in posterior.over_draws("cells", most, work):
        means = {
            role: means.get(role, 0) + rows.astype(float) / posterior.count(most)
            for role, rows in found.items()
        }
    tables = []
    for role, rows in means.items():
        cells = data.cells[role.name]
        if role == ENGAGEMENT:
            columns = {"p_rapid": rows}
        else:
            name, shown = _NAMES[role], np.exp if role == TIME else np.asarray
            columns = {name: shown(cells.value), f"expected_{name}": shown(rows[0]), f"z_{name}": rows[1]}
        tables.append(pd.DataFrame(columns, data.sittings(cells) * len(data.items) + cells.item))
    table = pd.concat(tables, axis=1).sort_index()
    levels = {"person": data.persons, "occasion": data.occasions, "item": data.items}
    levels = {name: labels for name, labels in levels.items() if labels}
    codes = np.unravel_index(table.index, [len(labels) for labels in levels.values()])
    return table.set_axis(pd.MultiIndex(list(levels.values()), codes, names=list(levels)))


def _against_mean(
    block: Block, observed: np.ndarray, arguments: list[np.ndarray], _: np.random.Generator
) -> list[np.ndarray]:
    mean, variance = block.head.moments(np, *arguments)
    return [mean + block.options.get("lowest", 0), (observed - mean) / np.sqrt(variance + TINY)]
