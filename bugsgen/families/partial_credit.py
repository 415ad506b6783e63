from bugsgen.families.common import SPACING, ability, adjacent
from bugsgen.model.family import ACCURACY
from bugsgen.model.head import Head


@ACCURACY.family
def partial_credit(categories: int) -> Head:
    """Adjacent categories with equal slopes (Masters)."""
    return adjacent(ability(slopes=False), SPACING, categories)
