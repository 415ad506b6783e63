"""JAGS's errors, at the user's own lines."""

import re

from bugsgen.bugs.translation import Translation
from bugsgen.errors import BugsgenError, EngineError, ModelError

# By what JAGS says.
_HINTS = {
    "directed cycle": "OpenBUGS lets nodes depend on each other in a circle, and JAGS does not",
    "Unable to resolve": "a node is undefined, is missing from the data, or depends on itself",
    "partly observed": "JAGS takes a multivariate node only if all or none of it is observed",
    "Unknown variable": "if it is data, give its file with --data",
    "inconsistent with": "check the data, or give initial values that are possible, and inside any bounds",
}


def is_impossible_start(error: EngineError) -> bool:
    return error.partial is None and any(
        words in error.cause for words in ("inconsistent with", "Cannot normalize")
    )


def at_its_line(error: EngineError, translation: Translation) -> BugsgenError:
    """The same error if it is not about the model."""
    said = " ".join(error.cause.removeprefix("the engine failed:").split())
    source, program, origins = translation.source, translation.program, translation.origins

    def origin(match: re.Match[str]) -> int:
        return origins[min(int(match[1]), len(origins)) - 1]

    line = re.search(r"\bline (\d+)", said)
    named = re.findall(r"\b(?:[Nn]odes?:?|for|of) ([A-Za-z][\w.]*)", said)
    bare = [re.sub(r"\.(inside|zero)?\.*$", "", name) for name in named]
    defining = [each for name in named + bare for each in program.relations if each.name == name]
    if line:
        text = source.at(origin(line), 1).text
        place = source.at(origin(line), len(text) - len(text.lstrip()) + 1)
    elif defining:
        place = source.place(defining[0].node)
    else:
        return error
    said = re.sub(r"\bline (\d+)", lambda match: f"line {origin(match)}", said)
    said = re.sub(r"^RUNTIME ERROR: |Compilation error on line \d+\. ", "", said)[:160].rstrip(". ")
    hint = next((f"; {hint}" for words, hint in _HINTS.items() if words in error.cause), "")
    return ModelError(f"JAGS says: {said}{hint}", place)
