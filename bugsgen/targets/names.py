"""The names in generated code: those that it keeps for itself, and those of the data that it has used."""

from bugsgen.errors import ModelError
from bugsgen.model.model import Model

# Counters, sizes and working nodes of any dialect. Longer names are built from a variable's own.
RESERVED = {*"ghijklnrzGILMN", "group", "person", "item", "raw", "departure", "centred", "deviance", "flat"}
RESERVED |= {"alpha", "member", "membership", "pattern", "profile"}


class Names:
    """This is a table of the data and functions that printed code refers to, filled in as it is printed."""

    def __init__(self, model: Model) -> None:
        for side in model.sides:
            for block in side.blocks:
                for name in RESERVED & block.parameters.keys():
                    cause = f"{block.family.name} has a parameter '{name}', a name that generated code needs"
                    raise ModelError(f"{cause}; the family must call it something else", block.place)
        self.used: set[str] = set()

    def use(self, name: str) -> str:
        self.used.add(name)
        return name


def power_node(name: str, power: float) -> str:
    """The node that holds a power of a parameter: omega2 for omega^2, omega_inv2 for omega^-2."""
    return name if power == 1 else f"{name}{'_inv' if power < 0 else ''}{abs(power):g}"
