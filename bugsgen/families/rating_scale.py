from dataclasses import replace

from bugsgen.families.common import SPACING, ability, adjacent
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head

COMMON_SPACING = replace(SPACING, name="common_spacing", shared=True)


@ACCURACY.family
def rating_scale(categories: int) -> Head:
    """Adjacent categories, spaced alike in every item (Andrich)."""
    return adjacent(ability(slopes=False), COMMON_SPACING, categories)
