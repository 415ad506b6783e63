"""Attributes and classes in the BUGS language, with a node for each of a person's."""

from collections.abc import Callable

import numpy as np

from bugsgen.model.profiles import Classes, HigherOrder, Profiles


def profile_lines(profiles: Profiles, use: Callable[[str], str]) -> list[str]:
    """Statements for all persons."""
    count, before = len(profiles.columns), []
    if isinstance(profiles, Classes):
        own, entry = (
            [f"member[n] ~ dcat(class_share[1:{count}])"],
            ["membership[n, k] <- equals(member[n], k)"],
        )
    elif isinstance(profiles, HigherOrder):
        logit = "logit(P_alpha[n, k]) <- loading_alpha[k] * theta[n, 1] + intercept_alpha[k]"
        own, entry = [], [logit, "alpha[n, k] ~ dbern(P_alpha[n, k])"]
    else:
        size, chances = len(profiles.patterns), "profile_share"
        if len(profiles.labels) < size:
            share = f"profile_share[{use('profile_set')}[k]] / {use('profile_peers')}[k]"
            before, chances = _loop(f"k in 1:{size}", [f"profile_chance[k] <- {share}"]), "profile_chance"
        digit = "trunc((profile[n] - 1) / pow(2, k - 1)) - 2 * trunc((profile[n] - 1) / pow(2, k))"
        own, entry = (
            [f"profile[n] ~ dcat({chances}[1:{size}])"],
            [f"alpha[n, k] <- {digit}  # its binary digits"],
        )
    return before + _loop(f"n in 1:{use('N')}", own + _loop(f"k in 1:{count}", entry))


def _loop(counter: str, lines: list[str]) -> list[str]:
    return [f"for ({counter}) {{", *(f"  {line}" for line in lines), "}"]


def profile_inits(profiles: Profiles, rows: np.ndarray) -> dict[str, np.ndarray]:
    """From each person's profile, as (person, entry)."""
    if isinstance(profiles, HigherOrder):
        return {profiles.name: rows.astype(int)}
    numbers = (rows[:, None] == profiles.patterns).all(axis=2).argmax(axis=1) + 1
    return {"member" if isinstance(profiles, Classes) else "profile": numbers}
