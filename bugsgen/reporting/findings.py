"""What the checks find, in words and by kind, each with the line that would model it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from bugsgen.errors import listing
from bugsgen.language.writer import quote
from bugsgen.model.family import ACCURACY, ENGAGEMENT, OMISSION, TIME, Role
from bugsgen.model.model import Model

_OUTCOMES = {ACCURACY.name: "responses", TIME.name: "times", OMISSION.name: "omissions"}
# The family that frees what each of these holds fixed.
_FREER = {
    "rasch": "twopl",
    "partial_credit": "generalized_partial_credit",
    "rating_scale": "graded",
    "twopl": "threepl",
}


@dataclass(frozen=True)
class Finding:
    """A finding is one kind of misfit. `line` is a statement that would model it, if the language has one."""

    text: str
    line: str = ""
    advice: str = "To model it, add or change this line:"


def findings(model: Model, tables: Mapping[str, pd.DataFrame], level: float) -> list[Finding]:
    whole = [
        Finding(f"The {_OUTCOMES[side]} as a whole are noisier than the model expects (p = {p:.3f}).")
        for side, p in tables["ppp"]["ppp"].items()
        if p < level / 2
    ]
    return [*_of_items(model, tables["item_fit"]), *_of_pairs(model, tables["item_pairs"]), *whole]


def _line(model: Model, role: Role, family: str, *options: str) -> str:
    """A statement that keeps the side's Q-matrix and its time limit or link."""
    if not (side := model.side(role)) or len({block.family for block in side.blocks}) > 1:
        return ""
    kept = [f"{key}={value}" for key, value in side.blocks[0].options.items() if key in ("limit", "link")]
    names = (
        [name if name.isidentifier() else quote(name) for name in [side.qmatrix.name]] if side.qmatrix else []
    )
    arguments = [*names, *options, *kept]
    return f"{role.name} ~ {family}" + f"({', '.join(arguments)})" * bool(arguments)


def _of_items(model: Model, checks: pd.DataFrame) -> Iterator[Finding]:
    families = {side.role: side.blocks[0].family.name for side in model.sides}

    def among(rows: pd.DataFrame, sign: int = 0) -> str:
        """How many of these items are flagged, or nothing if none is."""
        count = rows[rows["flagged"] & (sign * rows["z"] >= 0)].index.nunique()
        return f"{count} of {rows.index.nunique()} items" if count else ""

    if count := among(rows := checks[checks["check"] == "dependence"]):
        higher, lower = (int((rows["flagged"] & (sign * rows["z"] > 0)).sum()) for sign in (1, -1))
        text = f"Accuracy depends on time in {count}: "
        text += f"slower attempts score higher in {higher}, and lower in {lower}."
        yield Finding(text, "" if model.dependence else "dependence on residual")
    skews, box_cox = (
        checks[checks["check"] == "skew"],
        _line(model, TIME, "box_cox") * (families.get(TIME) != "box_cox"),
    )
    if count := among(skews, -1):
        may_guess = ACCURACY in families and ENGAGEMENT not in families
        yield Finding(
            f"Very quick times are too common in {count}, as rapid guessing would make them.",
            "engagement ~ rasch" if may_guess else box_cox,
        )
    if count := among(skews, 1):
        yield Finding(f"Very slow times are too common in {count}.", box_cox)
    spreads = checks[checks["check"].isin(["slope", "infit"])]
    if count := among(spreads[spreads["side"] == ACCURACY.name]):
        freer = _FREER.get(families[ACCURACY])
        yield Finding(
            f"Scores follow ability more or less closely than expected in {count}.",
            _line(model, ACCURACY, freer) if freer else "",
        )
    if count := among(spreads[spreads["side"] == TIME.name]):
        may_slope = families[TIME] in ("lognormal", "box_cox") and "phi" not in model.priors
        yield Finding(
            f"Times follow speed more or less closely than expected in {count}.",
            _line(model, TIME, families[TIME], "slopes=true") * may_slope,
        )
    if count := among(spreads[spreads["side"] == OMISSION.name]):
        yield Finding(f"Omissions follow the tendency to omit more or less closely than expected in {count}.")


def _of_pairs(model: Model, pairs: pd.DataFrame) -> Iterator[Finding]:
    for side in model.sides:
        own = pairs[pairs["side"] == side.role.name]
        if len(flagged := own[own["flagged"]]):
            named = listing((f"{item} with {other}" for item, other in flagged["item2"].items()), 3)
            text = f"The {_OUTCOMES[side.role.name]} on {len(flagged):,} of {len(own):,} pairs of items "
            text += f"are related beyond the traits: {named}."
            advice = "Give items that belong together a dimension of the Q-matrix; for testlets, also add:"
            yield Finding(
                text,
                f"structure {side.role.trait} ~ bifactor" * bool(side.qmatrix and not side.structure),
                advice,
            )
