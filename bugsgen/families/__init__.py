"""The measurement models, one module each."""

from bugsgen.families.lognormal import LOGNORMAL
from bugsgen.families.rasch import RASCH

FAMILIES = {family.name: family for family in (RASCH, LOGNORMAL)}
