from bugsgen.families.common import SPACING, ability, adjacent
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head


@ACCURACY.family
def generalized_partial_credit(categories: int) -> Head:
    """Adjacent categories with slopes (Muraki)."""
    return adjacent(ability(slopes=True), SPACING, categories)
