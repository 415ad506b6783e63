"""A BUGS model as a list of relations, with which names depend on which."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cached_property

from lark import Token, Tree

from bugsgen.bugs.differences import AMBIGUOUS, COMMON_OPERATORS, REFUSED
from bugsgen.bugs.syntax import parsed
from bugsgen.errors import ModelError
from bugsgen.language.syntax import Node, Source


def names_in(*nodes: Node) -> set[str]:
    trees = (node for node in nodes if isinstance(node, Tree))
    return {str(each.children[0]) for tree in trees for each in tree.find_data("variable")}


@dataclass(frozen=True, eq=False)
class Relation:
    """A relation is one `~` or `<-` statement, with the loops around it."""

    node: Node
    loops: tuple[Node, ...]

    @cached_property
    def target(self) -> Node:
        """The variable that it defines, without any link function."""
        left = self.node.children[0]
        return left if left.data == "variable" else left.children[1]

    @property
    def name(self) -> str:
        return str(self.target.children[0])

    @property
    def distribution(self) -> str | None:
        return str(self.node.children[1].children[0]) if self.node.data == "stochastic" else None

    @cached_property
    def reads(self) -> set[str]:
        ranges = (loop.children[1] for loop in self.loops)
        counters = {str(loop.children[0]) for loop in self.loops}
        return names_in(*self.node.children[1:], *self.target.children[1:], *ranges) - counters


class Program:
    """A program is the text of a model that has been parsed, and holds nothing that is refused."""

    def __init__(self, source: Source, complete: Set[str] = frozenset()) -> None:
        """`complete` names the data that have no missing value."""
        self.complete = complete
        self.source, self.tree = source, parsed(source, "bugs", ModelError)
        self.names = names_in(self.tree)
        operators = self.tree.scan_values(
            lambda each: getattr(each, "type", "") in ("OPERATOR", "ASSIGNMENT")
        )
        has_preamble = isinstance(self.tree.children[0], Tree)
        self.is_jags = has_preamble or not set(map(str, operators)) <= COMMON_OPERATORS
        self._refuse()
        self.relations = list(self._relations(self.tree.children[-1], ()))
        self.stochastic = {each.name for each in self.relations if each.distribution}
        # JAGS's own data block computes these.
        blocks = (each.children[0] for each in self.tree.find_data("data_block"))
        self.computed_data = {each.name for block in blocks for each in self._relations(block, ())}

    def _refuse(self) -> None:
        refused = REFUSED if self.is_jags else REFUSED | AMBIGUOUS
        for call in self.tree.iter_subtrees_topdown():
            if call.data == "call" and (name := str(call.children[0])) in refused:
                raise self.source.error(call, f"{name} has no faithful translation: {refused[name]}")

    def _relations(self, block: Node, loops: tuple[Node, ...]) -> Iterator[Relation]:
        for node in block.children:
            if node.data == "loop":
                yield from self._relations(node.children[2], (*loops, node))
                continue
            left = node.children[0]
            if left.data == "call" and [getattr(each, "data", "") for each in left.children[1:]] != [
                "variable"
            ]:
                raise self.source.error(left, "a link function takes one node, as in logit(p[i])")
            yield Relation(node, loops)

    def words(self, node: Node) -> str:
        """A node's text without its spaces, by which two can be told alike."""
        span = node if isinstance(node, Token) else node.meta
        return "".join(self.source.text[span.start_pos : span.end_pos].split())

    @cached_property
    def transformations(self) -> list[Relation]:
        """The `<-` that make data: those of nodes that also have a `~`, and all that those read.

        A name may have both for different entries, as a parameter with a fixed first entry does. So it counts
        as data only if nothing reads it, or two relations define the same entries. A wrong guess either way
        is an error in JAGS.
        """
        drawn = [each for each in self.relations if each.distribution not in (None, "dloglik")]
        logical = [each for each in self.relations if not each.distribution]
        read = set().union(*(each.reads for each in self.relations))
        unread, entries = {each.name for each in drawn} - read, set(map(self._entries, drawn))
        names = {each.name for each in logical if each.name in unread or self._entries(each) in entries}
        names |= set(self._read_by_their_own_data(drawn, logical))
        while more := set().union(*(each.reads for each in logical if each.name in names)) - names:
            names |= more
        return [each for each in logical if each.name in names]

    def _read_by_their_own_data(self, drawn: list[Relation], logical: list[Relation]) -> Iterator[str]:
        """As n is in y ~ dbin(p, n) with n <- x + y. To JAGS that would be a cycle."""
        for name in {each.name for each in logical} - self.stochastic:
            reads = set().union(*(each.reads for each in logical if each.name == name))
            if reads <= self.complete and any(each.name in reads and name in each.reads for each in drawn):
                yield name

    def _entries(self, relation: Relation) -> tuple[str, ...]:
        subscripts = names_in(*relation.target.children[1:])
        ranges = (self.words(loop.children[1]) for loop in relation.loops if loop.children[0] in subscripts)
        return self.words(relation.target), *ranges

    def unobserved(self, observed: set[str]) -> list[str]:
        """The names that vary, given those that are wholly observed. Stochastic ones come first."""
        names = self.stochastic - observed
        while more := {each.name for each in self.relations if each.reads & names} - names - observed:
            names |= more
        ordered = dict.fromkeys(each.name for each in self.relations if each.name in names)
        return sorted(ordered, key=lambda name: name not in self.stochastic)
