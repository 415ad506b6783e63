"""Items that run against their dimension, as a miskeyed or reverse-worded one does."""

import numpy as np
import xarray as xr

from bugsgen.errors import listing, warn
from bugsgen.results import layout_of

_SURE = 0.95


def reversed_items(result: xr.DataTree) -> list[str]:
    """A sentence for each kind of slope that is estimated to be negative somewhere, naming the items."""
    layout, notes = layout_of(result), []
    for side in layout.model.sides:
        for name in sorted(side.slopes):
            draws = result.children["posterior"].dataset[name].values
            negative = ((draws < 0).mean(axis=(0, 1)) > _SURE) & layout.item_variables[name].free
            # An item may well run against a specific dimension.
            negative[:, 1:] &= not side.has_specifics
            found = [
                f"{layout.items[item]} ({name} = {draws[:, :, item, dimension].mean():.2f})"
                for item, dimension in np.argwhere(negative).tolist()
            ]
            if found:
                notes.append(
                    f"a negative slope on {listing(found, 50)}: such an item runs against its "
                    f"{side.role.dim}, so check how it is keyed and coded"
                )
    return notes


def warn_of_reversed_items(result: xr.DataTree) -> None:
    for note in reversed_items(result):
        warn(note)
