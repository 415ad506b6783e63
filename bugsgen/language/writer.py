"""A model as text that needs no other file, so that a result can carry it."""

from collections.abc import Iterable, Mapping

from bugsgen.model.block import Block
from bugsgen.model.keys import DATA_FILES, MARK_KEYS, DataKeys
from bugsgen.model.model import Model
from bugsgen.model.priors import spell, stated
from bugsgen.model.side import Side
from bugsgen.model.terms import Term

_CODING_KEYS = ("person", "item", "response", "time", "time_unit", "count", "header", "encoding")


def quote(name: str) -> str:
    return '"' + " ".join(name.splitlines()).replace('"', '""') + '"'


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


def standalone(model: Model) -> str:
    """The model with its every part written out, and its data keys less the paths."""
    items = model.items or ()
    lines = [f"items {_names(items)}"]
    for q in dict.fromkeys(side.qmatrix for side in model.sides if side.qmatrix):
        lines += [f"qmatrix {quote(q.name)} {{", f"  item {' '.join(map(quote, q.dimensions))}"]
        rows = zip(items, q.rows_for(items), strict=True)
        lines += [*(f"  {quote(item)} {' '.join(map(str, row))}" for item, row in rows), "}"]
    lines += [_measurement(side, block) for side in model.sides for block in side.blocks]
    lines += [f"dependence on {model.dependence.on}"] if model.dependence else []
    if (first := model.sides[0]).attributes:
        lines.append(f"structure alpha ~ {'higher_order' if first.is_higher_order else 'saturated'}")
    lines += [f"classes {len(model.classes.levels)}"] if model.classes else []
    for anchor in model.anchors:
        subscript = f"[{quote(anchor.item)}]" if anchor.item else ""
        lines.append(f"fix {anchor.parameter}{subscript} = {list(anchor.values)}")
    lines += [
        f"structure {side.role.trait} ~ {side.structure.name}" for side in model.sides if side.structure
    ]
    arguments = {
        name: [*map(_covariate, regression.terms), *["residual = none"] * (not regression.residual)]
        for name, regression in model.regressions.items()
    }
    for side in model.sides:
        for term in side.varying:
            arguments.setdefault(side.role.name, []).append(f"varying({_term(term)})")
    lines += [f"regress {name} on {', '.join(each)}" for name, each in arguments.items()]
    if model.occasions:
        lines.append(f"occasions by {_term(model.occasions)}")
    if model.groups:
        lines.append(f"group by {_term(model.groups)}")
        by = quote(model.groups.column)
        for name, dif in model.dif.items():
            pairs = ", ".join(f"[{_names(pair)}]" for pair in dif.exceptions)
            lines.append(
                f"dif {name}[{_names(dif.items)}] by {by}" + (f", except = [{pairs}]" if pairs else "")
            )
    lines += [f"prior {stated(name, prior)}" for name, prior in model.priors.items()]
    return "\n".join([*lines, "data {", *_coding(model.data), "}", ""])


def family_call(block: Block, *leading: str) -> str:
    """A block's family with its options, as a statement spells it after the tilde."""
    arguments = [*leading, *(f"{key}={str(value).lower()}" for key, value in block.options.items())]
    return block.family.name + (f"({', '.join(arguments)})" if arguments else "")


def _measurement(side: Side, block: Block) -> str:
    subscript = f"[{_names(block.items)}]" if block.items else ""
    call = family_call(block, quote(side.qmatrix.name)) if side.qmatrix else family_call(block)
    return f"{side.role.name}{subscript} ~ {call}"


def _term(term: Term) -> str:
    if term.levels:
        return f"{quote(term.column)}, levels=[{_names(term.levels)}]"
    if term.reference:
        return f"{quote(term.column)}, ref={quote(term.reference)}"
    options = {"centre": term.centre, "range": term.extent}
    return quote(term.column) + "".join(
        f", {key}={value}" for key, value in options.items() if value is not None
    )


def _covariate(term: Term) -> str:
    if term.factor is None:
        return quote(term.column)
    return f"{'factor' if term.factor else 'numeric'}({_term(term)})"


def _coding(keys: DataKeys) -> list[str]:
    """The keys by which new persons are read. Sheets and rows to skip belong to one file alone."""
    values = {key: _value(value) for key in _CODING_KEYS if (value := getattr(keys, key))}
    values |= {key: f"[{_names(getattr(keys, key))}]" for key in ("missing_response", "missing_time")}
    values |= {
        key: quote(own) if isinstance(own := getattr(keys, key), str) else spell(own) for key in keys.survey
    }
    for key in ("missing_covariate", "omitted", "not_reached"):
        values |= {key: f"[{_names(codes)}]"} if (codes := getattr(keys, key)) else {}
    if isinstance(keys.rapid, Mapping):
        values["rapid"] = _value({item: repr(seconds) for item, seconds in keys.rapid.items()}, quoted=False)
    elif keys.rapid:
        values["rapid"] = spell(keys.rapid)
    if keys.scores:
        values["scores"] = _value({label: spell(score) for label, score in keys.scores.items()}, quoted=False)
    by_file = {key: getattr(keys, key) for key in MARK_KEYS}
    by_file["widths"] = {file: " ".join(map(str, widths)) for file, widths in keys.widths.items()}
    for key, given in by_file.items():
        if own := {file: value for file, value in given.items() if file in DATA_FILES}:
            values[key] = _value(own)
    return [f"  {key} = {value}" for key, value in values.items()]


def _value(value: str | Mapping[str, str], *, quoted: bool = True) -> str:
    if isinstance(value, str):
        return quote(value) if quoted else value
    return (
        "{" + ", ".join(f"{quote(key)}: {_value(each, quoted=quoted)}" for key, each in value.items()) + "}"
    )
