"""Any edit to a file that uses every statement gives a model and its code, or an error with a place."""

import re

import pytest
from family_cases import CASES
from hypothesis import given, settings
from hypothesis import strategies as st
from test_studies import DESIGN

import bugsgen
from bugsgen.language.loader import has_experiment
from bugsgen.studies.plan import Plan

TEXTS = [f"items i1 .. i7\nmodel two {{ {text} }}" for text, _ in CASES.values()] + 5 * [DESIGN]
TOKENS = [re.findall(r"-?\w+(?:\.\w+)?|\.\.|\S|\n", text) for text in TEXTS]
PIECES = sorted({token for tokens in TOKENS for token in tokens} | {"", '""', "[]", "0", "1e999", "{a: 1}"})


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400)
@given(st.sampled_from(TOKENS), st.lists(st.tuples(st.integers(0, 999), st.sampled_from(PIECES)), max_size=2))
def test_any_swap_of_tokens_gives_a_model_or_a_positioned_error(tokens, swaps):
    tokens = list(tokens)
    for at, piece in swaps:
        tokens[at % len(tokens)] = piece
    try:
        model = bugsgen.parse(text := " ".join(tokens), "two")
        assert "Priors" in bugsgen.check(model)
        assert not has_experiment(text) or next(Plan(model).conditions()).scenario.sample_data().persons
        assert all(bugsgen.generate(model, to) for to in ("jags", "stan"))
    except bugsgen.BugsgenError as error:
        assert str(error).startswith(("<text>:", "unknown model 'two'"))
