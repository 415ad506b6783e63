"""A BUGS model and its data as JAGS takes them. Only what differs is rewritten, so lines stay in place."""

import re
from collections import defaultdict

import numpy as np
from lark import Token

from bugsgen.bugs.censoring import starts_inside
from bugsgen.bugs.differences import COUNTS, MULTIVARIATE, RESERVED, RESPELLED, UNTRUNCATED
from bugsgen.bugs.program import Program, Relation, names_in
from bugsgen.bugs.values import Arrays
from bugsgen.errors import warn
from bugsgen.language.syntax import Node

_BREAK = re.compile(r"(?: *#.*)?\n")  # with the comment before it


class Translation:
    """A translation is the JAGS code, the user's line behind each of its lines, and the data for it."""

    def __init__(self, program: Program, data: Arrays) -> None:
        self.program, self.source = program, program.source
        self.given = {name: values for name, values in data.items() if name in program.names}
        self.added: Arrays = {}  # data that the changes need
        self.starts: Arrays = {}  # of censored values
        self._relations = {id(each.node): each for each in program.relations}
        self._defined = {each.name for each in program.relations}
        self._moved = {id(each.node) for each in program.transformations}
        self._data_block: list[tuple[str, int]] = []  # lines, each with the user's line
        self._notes: dict[int, dict[str, None]] = defaultdict(dict)  # by line
        self._check_transformations()
        start, end = _span(program.tree)
        text = self.source.text[:start] + self._rewritten(program.tree) + self.source.text[end:]
        lines = [(self._annotated(line, at), at) for at, line in enumerate(text.split("\n"), 1)]
        if self._data_block:
            first = next(program.tree.scan_values(lambda each: getattr(each, "type", "") == "MODEL")).line
            lines[first - 1 : first - 1] = [("data {", first), *self._data_block, ("}", first)]
        self.code = "\n".join(line for line, _ in lines).rstrip() + "\n"
        self.origins = [at for _, at in lines]

    def name(self, name: str) -> str:
        """What JAGS calls one of the user's names."""
        return self._fresh(f"{name}.") if name in RESERVED else name

    def _fresh(self, name: str) -> str:
        while name in self.program.names:
            name += "."
        return name

    def _check_transformations(self) -> None:
        known = self.given.keys() | {each.name for each in self.program.transformations}
        for relation in self.program.transformations if self.given else ():
            for name in sorted(relation.reads & self.program.stochastic - known):
                cause = f"{relation.name} is computed and also has a distribution, or feeds a node that does"
                raise self.source.error(
                    relation.node, f"{cause}; so it may depend on data, but not on {name}"
                )

    def _annotated(self, line: str, number: int) -> str:
        return (
            f"{line.rstrip()}  # bugsgen: {'; '.join(self._notes[number])}" if self._notes[number] else line
        )

    def _note(self, node: Node, note: str) -> None:
        self._notes[self.source.place(node).line][note] = None

    def _rewritten(self, node: Node) -> str:
        """A node's text in JAGS, with as many lines and the same comments."""
        if isinstance(node, Token):
            return self._token(node)
        if id(node) in self._moved:
            self._add_to_data(self._relations[id(node)], _flat(self._with_children(node)), "moved from below")
            self._note(node, "moved to the data block, where JAGS computes data")
            return self._replaced(node, "")
        rewrite = {
            "call": self._call,
            "range": self._range,
            "loop": self._loop,
            "stochastic": self._stochastic,
        }
        return rewrite.get(node.data, self._with_children)(node)

    def _with_children(self, node: Node) -> str:
        (position, end), pieces = _span(node), []
        for child in filter(None, node.children):
            pieces += [self.source.text[position : _span(child)[0]], self._rewritten(child)]
            position = _span(child)[1]
        return "".join(pieces) + self.source.text[position:end]

    def _replaced(self, node: Node, text: str) -> str:
        return text + "".join(_BREAK.findall(self.source.text, *_span(node)))

    def _flat(self, node: Node) -> str:
        return _flat(self._rewritten(node))

    def _token(self, token: Token) -> str:
        if token.type == "NAME" and token in RESERVED:
            self._note(token, f"JAGS keeps the name {token} for itself")
            return self.name(token)
        return "" if token.type == "SEMICOLON" else str(token)

    def _call(self, node: Node) -> str:
        name, *arguments = node.children
        if (spelling := RESPELLED.get((str(name), len(arguments)))) is None:
            return self._with_children(node)
        self._note(node, f"JAGS has no such {name}()")
        if name == "dflat":
            cause = "JAGS takes no improper prior, so dflat() became a normal with an SD of a million"
            warn(f"{self.source.place(node)}: {cause}")
        return self._replaced(node, spelling.format(*map(self._flat, arguments)))

    def _range(self, node: Node) -> str:
        are_sums = [getattr(end, "data", None) == "terms" for end in node.children]
        if self.program.is_jags or not any(are_sums):
            return self._with_children(node)
        self._note(node, "brackets, as JAGS would take ':' first")
        ends = zip(map(self._flat, node.children), are_sums, strict=True)
        return self._replaced(node, ":".join(f"({end})" if is_sum else end for end, is_sum in ends))

    def _loop(self, node: Node) -> str:
        """JAGS takes no loop that has lost all its relations."""
        text, inner = self._with_children(node), node.iter_subtrees()
        is_empty = all(id(each) in self._moved for each in inner if each.data in ("logical", "stochastic"))
        return self._replaced(node, "") if is_empty else text

    def _add_to_data(self, relation: Relation, statement: str, note: str) -> None:
        for loop in reversed(relation.loops):
            counter, values, _ = loop.children
            statement = f"for ({self._flat(counter)} in {self._flat(values)}) {{ {statement} }}"
        self._data_block.append((f"  {statement}  # bugsgen: {note}", relation.node.meta.line))

    def _companion(self, relation: Relation, suffix: str) -> tuple[str, str]:
        """The name of a new node beside a relation's own, and that with the same subscripts."""
        name = self._fresh(f"{relation.name}.{suffix}")
        return name, name + self._flat(relation.target).removeprefix(self.name(relation.name))

    def _stochastic(self, node: Node) -> str:
        if (relation := self._relations.get(id(node))) is None:  # in JAGS's own data block
            return self._with_children(node)
        target, call, bounds = node.children
        if relation.distribution == "dloglik" and not bounds:
            _, zero = self._companion(relation, "zero")
            self._add_to_data(relation, f"{zero} <- 0", "for dloglik()")
            return self._replaced(node, f"{zero} ~ {self._flat(call)}")
        if not bounds:
            return self._with_children(node)
        kind, lower, upper = bounds.children
        if relation.distribution in MULTIVARIATE | {"dloglik", "dgeom"}:
            raise self.source.error(bounds, f"JAGS cannot bound {relation.distribution}")
        if kind == "T" and relation.distribution != "dflat":
            return self._with_children(node)
        drawn = f"{self._flat(target)} ~ {self._flat(call)}"
        low, high = (self._flat(each) if each else "" for each in (lower, upper))
        is_fixed = not names_in(call, bounds) & self._defined and relation.distribution not in UNTRUNCATED
        if (is_fixed and relation.name not in self.given) or not (lower or upper):
            if kind != "T":
                self._note(node, f"with fixed parameters, {kind}() is a truncation")
            return self._replaced(node, f"{drawn} T({low}, {high})" if lower or upper else drawn)
        # As in OpenBUGS, the density is cut off at the bounds, but is not scaled up for that.
        value = self._flat(target)
        steps = [f"step({value} - ({low}))"] * bool(low) + [f"step({high} - {value})"] * bool(high)
        self._note(node, f"{kind}() became an observed node that says that the value is inside")
        return self._replaced(node, f"{drawn}; {self._inside(relation)} ~ dbern({' * '.join(steps)})")

    def _inside(self, relation: Relation) -> str:
        """The node that is observed as 1 for each censored value. Bounds do not bind an observed value."""
        name, node = self._companion(relation, "inside")
        if relation.name in self.given:
            self.added[name] = np.where(np.isnan(self.given[relation.name]), 1, np.nan)
            starts = starts_inside(self.program, relation, self.given)
            self.starts[relation.name] = _first_known(self.starts.get(relation.name, starts), starts)
        elif any(each.name == relation.name for each in self.program.transformations):
            return node  # all its values were seen
        else:
            self._add_to_data(relation, f"{node} <- 1", "for the bounds below")
        return node

    @property
    def data(self) -> Arrays:
        return {self.name(name): values for name, values in self.given.items()} | self.added

    @property
    def observed(self) -> set[str]:
        """The names that have data throughout."""
        dummies = {each.name for each in self.program.relations if each.distribution == "dloglik"}
        computed = self.program.computed_data | {each.name for each in self.program.transformations}
        return dummies | computed | set(self.program.complete)

    @property
    def has_likelihood(self) -> bool:
        partly = {
            name for name, values in self.given.items() if name in self.starts or not np.isnan(values).all()
        }
        return bool(self.program.stochastic & (self.observed | partly))

    @property
    def allows_glm(self) -> bool:
        """JAGS's glm module is far quicker on regressions, but samples counts by an approximation."""
        return not any(each.distribution in COUNTS for each in self.program.relations)

    def inits(self, stated: Arrays) -> Arrays:
        """A chain's initial values, without those that OpenBUGS would pass over and JAGS would refuse."""
        values = self.starts | {
            name: each for name, each in stated.items() if name in self.program.stochastic
        }
        for name in values.keys() & self.given.keys():
            if values[name].shape == self.given[name].shape:
                known = _first_known(values[name], self.starts.get(name, values[name]))
                values[name] = np.where(np.isnan(self.given[name]), known, np.nan)
        kept = (name for name in values if name not in self.observed and not np.isnan(values[name]).all())
        return {self.name(name): values[name] for name in kept}


def _span(node: Node) -> tuple[int, int]:
    position = node if isinstance(node, Token) else node.meta
    return position.start_pos or 0, position.end_pos or 0


def _flat(text: str) -> str:
    return " ".join(_BREAK.sub(" ", text).split())


def _first_known(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(first), second, first)
