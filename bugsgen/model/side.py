"""One kind of outcome, with the traits that it measures."""

from dataclasses import dataclass

import numpy as np

from bugsgen.model.block import Block
from bugsgen.model.dependence import Dependence
from bugsgen.model.expressions import Leaf, Parameter, Trait
from bugsgen.model.family import Role
from bugsgen.model.qmatrix import QMatrix
from bugsgen.model.structure import Structure
from bugsgen.model.terms import Term

GENERAL = "general"


@dataclass(frozen=True)
class Side:
    """A side is what a model says of one role, such as accuracy: blocks of items on one Q-matrix."""

    role: Role
    qmatrix: QMatrix | None
    blocks: tuple[Block, ...]
    structure: Structure | None = None
    varying: tuple[Term, ...] = ()  # the covariates of cells for which each person has a coefficient
    is_higher_order: bool = False  # whether its attributes follow from an ability

    @property
    def attributes(self) -> tuple[str, ...]:
        """The Q-matrix's columns, where its families take those as attributes and not as dimensions."""
        return self.qmatrix.dimensions if self.qmatrix and self.blocks and self.blocks[0].terms else ()

    def needs(self, items: tuple[str, ...]) -> np.ndarray:
        """The 0/1 matrix of items by attributes."""
        assert self.qmatrix
        return np.array(self.qmatrix.rows_for(items), float)

    def needs_term(self, items: tuple[str, ...], number: int) -> np.ndarray:
        """Which items need every attribute of a term."""
        return self.needs(items)[:, np.array(self.blocks[0].terms[number - 1]) - 1].all(axis=1)

    @property
    def term_labels(self) -> list[str]:
        return [":".join(self.attributes[k - 1] for k in term) for term in self.blocks[0].terms]

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for block in self.blocks for leaf in block.leaves]

    @property
    def has_specifics(self) -> bool:
        """Whether the Q-matrix's dimensions come after a general one, so that an item may have none."""
        return bool(self.structure and self.structure.adds_general)

    @property
    def measured(self) -> tuple[str, ...]:
        """The dimensions that items load on."""
        if self.attributes:
            return (GENERAL,) * self.is_higher_order
        if self.qmatrix is None:
            return (GENERAL,)
        return (GENERAL, *self.qmatrix.dimensions) if self.has_specifics else self.qmatrix.dimensions

    @property
    def dimensions(self) -> tuple[str, ...]:
        """Those, and one for each varying coefficient."""
        return (*self.measured, *(term.column for term in self.varying))

    def loadings(self, items: tuple[str, ...]) -> np.ndarray:
        """The 0/1 matrix of items by dimensions. The column of a varying coefficient is 0."""
        if self.attributes:
            return np.ones((len(items), len(self.dimensions)))
        general = np.ones((len(items), int(self.has_specifics or not self.qmatrix)))
        stated = [np.array(self.qmatrix.rows_for(items), float)] if self.qmatrix else []
        return np.hstack([general, *stated, np.zeros((len(items), len(self.varying)))])

    def members(self, items: tuple[str, ...]) -> list[np.ndarray]:
        """The positions of each block's items."""
        owner = {item: at for at, block in enumerate(self.blocks) for item in block.items or ()}
        general = next((at for at, block in enumerate(self.blocks) if block.items is None), -1)
        owners = np.array([owner.get(item, general) for item in items])
        return [np.flatnonzero(owners == at) for at in range(len(self.blocks))]

    def blocks_by_item(self, items: tuple[str, ...]) -> dict[str, Block]:
        members = zip(self.blocks, self.members(items), strict=True)
        return {items[at]: block for block, positions in members for at in positions}

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {name: each for block in self.blocks for name, each in block.parameters.items()}

    @property
    def dependence(self) -> Dependence | None:
        return self.blocks[0].dependence

    @property
    def has_location(self) -> bool:
        return self.role.location.name in self.parameters

    @property
    def slopes(self) -> list[str]:
        """The names of the item parameters that multiply this side's traits."""
        leaves = (leaf for block in self.blocks for leaf in block.traits)
        return list(dict.fromkeys(leaf.slopes.name for leaf in leaves if leaf.slopes))

    @property
    def reads(self) -> set[Role]:
        """The other sides whose traits its families name."""
        return {leaf.side for leaf in self.leaves if isinstance(leaf, Trait) and leaf.side}
