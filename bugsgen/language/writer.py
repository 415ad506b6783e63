"""A model as text that needs no other file, so that a result can carry it."""

from bugsgen.model.model import Model
from bugsgen.model.priors import spell

_CODING_KEYS = ("person", "item", "response", "time", "time_unit", "count", "header")


def quote(name: str) -> str:
    return '"' + " ".join(name.splitlines()).replace('"', '""') + '"'


def standalone(model: Model, items: tuple[str, ...]) -> str:
    """The model with its items, Q-matrices and priors written out, and its data keys less the paths."""
    lines = [f"items {', '.join(map(quote, items))}"]
    for q in dict.fromkeys(side.qmatrix for side in model.sides if side.qmatrix):
        lines += [f"qmatrix {quote(q.name)} {{", f"  item {' '.join(map(quote, q.dimensions))}"]
        rows = zip(items, q.rows_for(items), strict=True)
        lines += [*(f"  {quote(item)} {' '.join(map(str, row))}" for item, row in rows), "}"]
    for side in model.sides:
        argument = f"({quote(side.qmatrix.name)})" if side.qmatrix else ""
        lines.append(f"{side.role.name} ~ {side.family.name}{argument}")
    lines += [f"prior {prior}" for prior in model.priors.values()]
    keys = model.data
    lines += ["data {", *(f"  {key} = {quote(text)}" for key in _CODING_KEYS if (text := getattr(keys, key)))]
    for key in ("missing_response", "missing_time"):
        lines.append(f"  {key} = [{', '.join(map(quote, getattr(keys, key)))}]")
    if keys.scores:
        pairs = (f"{quote(label)}: {spell(score)}" for label, score in keys.scores.items())
        lines.append(f"  scores = {{{', '.join(pairs)}}}")
    return "\n".join([*lines, "}", ""])
