"""Lists of item names, with their ranges written out."""

import re
from collections.abc import Iterator

from lark import Token

from bugsgen.language.syntax import Node, Source, text

MOST_ITEMS = 100_000
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})")


def item_list(source: Source, nodes: list[Node]) -> dict[str, Node]:
    """Each item, with the node that names it."""
    items: dict[str, Node] = {}
    for node in nodes:
        for name in [text(node)] if isinstance(node, Token) else _item_range(source, node):
            if not name.strip():
                raise source.error(node, "an item needs a name")
            if name in items:
                raise source.error(node, f"item '{name}' is listed twice")
            if len(items) == MOST_ITEMS:
                raise source.error(node, f"a model takes at most {MOST_ITEMS:,} items")
            items[name] = node
    return items


def _item_range(source: Source, node: Node) -> Iterator[str]:
    first, last = (_NUMBERED.fullmatch(text(end)) for end in node.children)
    if not first or not last or first[1] != last[1]:
        raise source.error(node, "the ends of a range may differ only in a trailing number, as in i1 .. i30")
    if int(first[2]) > int(last[2]):
        raise source.error(node, "a range counts upwards; swap its ends")
    width = len(first[2])
    if last[2] != f"{int(last[2]):0{width}}":
        raise source.error(node, "the ends of this range have different leading zeros")
    return (f"{first[1]}{count:0{width}}" for count in range(int(first[2]), int(last[2]) + 1))
