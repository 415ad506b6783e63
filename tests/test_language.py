from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRUCTURES, structure

import bugsgen
from bugsgen.language.writer import quote, standalone
from bugsgen.model.priors import Normal

RASCH = "\naccuracy ~ rasch(Q)"


@pytest.mark.parametrize(
    ("statement", "file"),
    [
        ("qmatrix Q { a: i1 .. i2\n b: i2,\n i3 }", None),
        ("qmatrix Q {\n item a b\n i1 1 0\n i2 1 1\n i3 0 1\n}", None),
        ('qmatrix Q from "q.csv"', "item,a,b\ni1,1,0\ni2,1,1\ni3,0,1\n"),
        ('qmatrix Q from "q.csv"', '\ufeff"";"a";"b"\r\n"i1";1;0\r\n"i2";1;1\r\n"i3";0;1\r\n;;\r\n'),
        ('qmatrix Q from "q.csv"', "a,b,Item\n1E+00,0.0,i1\n1,1,i2\n0,1,i3\n"),
        ('items i1 .. i3\nqmatrix Q from "q.csv"', "a,b\n1,0\n1,1\n0,1\n"),
        ('items i1 .. i3\nqmatrix Q from "q.csv"', ",a,b\n0,1,0\n1,1,1\n2,0,1\n"),
        ('items i1 .. i3\nqmatrix Q from "q.csv"', "name,a,b\ni3,0,1\ni1,1,0\ni2,1,1\n"),
    ],
)
def test_every_way_to_write_a_qmatrix(folder, statement, file):
    (folder / "q.csv").write_text(file or "", encoding="utf-8")
    model = bugsgen.parse(statement + RASCH)
    assert model.items == ("i1", "i2", "i3")
    assert model.sides[0].dimensions == ("a", "b")
    assert model.sides[0].loadings(model.items).tolist() == [[1, 0], [1, 1], [0, 1]]


Q = pd.DataFrame({"a": [1, 1, 0], 'b "2"': [False, True, True]}, ["I1", "i2", "i3"])


@pytest.mark.parametrize("frame", [Q, Q[::-1].reset_index(names="item"), Q.reset_index(drop=True), Q.T * 1.0])
def test_a_dataframe_is_a_qmatrix(frame):
    model = bugsgen.parse("items i1 .. i3" + RASCH, qmatrices={"Q": frame})
    for each in (model, bugsgen.parse(model.source)):
        assert each.sides[0].dimensions == ("a", 'b "2"')
        assert each.sides[0].loadings(model.items).tolist() == [[1, 0], [1, 1], [0, 1]]
    with pytest.raises(bugsgen.ModelError, match="0 or 1, not '2'"):
        bugsgen.parse(RASCH, qmatrices={"Q": Q.assign(a=[1, 2, 0])})


def test_qmatrix_by_a_column_of_labels(folder):
    (folder / "items.csv").write_text("Id,Points,Content Domain\nx,1,Number\ny,1,Data\nz,2,number\n")
    model = bugsgen.parse('qmatrix Q from "items.csv" by "Content Domain"' + RASCH)
    assert model.population.labels == ["theta[Number]", "theta[Data]"]
    assert model.sides[0].loadings(("x", "y", "z")).tolist() == [[1, 0], [0, 1], [1, 0]]


def test_ranges_keep_leading_zeros_and_numbers_are_names():
    model = bugsgen.parse('items Q08..Q10, 9 .. 11, "a b", time\naccuracy ~ rasch')
    assert model.items == ("Q08", "Q09", "Q10", "9", "10", "11", "a b", "time")


def test_a_block_adds_to_and_replaces_outer_statements():
    text = """
    accuracy ~ rasch; prior mu_d ~ normal(1, sd=2); prior mu_xi ~ normal(3, precision=4)
    sample { chains = 2; seed = 5 }
    model plain { }
    model joint { time ~ lognormal; prior mu_d ~ normal(-1e-1, var=.5); sample { seed = 6 } }
    """
    plain, joint = bugsgen.parse(text, "plain"), bugsgen.parse(text, "joint")
    assert plain.stated_priors == {"mu_d": Normal(1, 4)}
    assert joint.stated_priors == {"mu_d": Normal(-0.1, 0.5), "mu_xi": Normal(3, 0.25)}
    assert (joint.sample.chains, joint.sample.seed, plain.sample.seed) == (2, 6, 5)
    with pytest.raises(bugsgen.ModelError, match="pick one of plain, joint"):
        bugsgen.parse(text)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("accuracy rasch", "1:10", "expected '[' or '~'"),
        ("acuracy ~ rasch", "1:1", "did you mean 'accuracy'"),
        ("accuracy ~ rash", "1:12", "did you mean 'rasch'"),
        ("time ~ rasch", "1:8", "unknown time family 'rasch'"),
        ("accuracy ~ rasch(Q)", "1:18", "unknown Q-matrix 'Q'"),
        ("accuracy ~ rasch(lnk=probit)", "1:18", "did you mean 'link'"),
        ("accuracy ~ rasch\naccuracy ~ rasch", "2:1", "already given on line 1"),
        ("accuracy ~ rasch\ndata { file = a/b.csv }", "2:16", "double quotes"),
        ('accuracy ~ rasch\ndata { file = "a.csv }', "2:15", "not closed"),
        ("accuracy ~ rasch\ndata { person = id", "2:19", "'}' is missing"),
        ("accuracy ~ rasch\ndata { persn = id }", "2:8", "did you mean 'person'"),
        ("accuracy ~ rasch\ndata { time_unit = second }", "2:8", "did you mean 'seconds'"),
        ("accuracy ~ rasch\nsample { chains = 0 }", "2:10", "whole number"),
        ("accuracy ~ rasch\nprior mu_d ~ normal(0, 2)", "2:24", "name the spread"),
        ("accuracy ~ rasch\nprior mu_d ~ normal(0)", "2:14", "exactly one spread"),
        ("accuracy ~ rasch\nprior mu_d ~ normal(0, sd=-1)", "2:27", "greater than 0"),
        ("accuracy ~ rasch\nprior mu_d ~ gamma(1, 1)", "2:14", "takes normal"),
        ("accuracy ~ rasch\nprior mu_xi ~ normal(0, sd=1)", "2:7", "unknown name 'mu_xi'"),
        ("accuracy ~ rasch\nprior Sigma_item ~ inv_wishart([[-1]])", "2:32", "positive definite"),
        ("accuracy ~ rasch\nprior Sigma_item ~ inv_wishart(identity, 0.5)", "2:42", "at least"),
        ("items i1 .. i3\nqmatrix Q { a: i1, i2, j3 }" + RASCH, "2:24", "unknown item 'j3'"),
        ("items i1 .. i3\nqmatrix Q { a: i1, i2 }" + RASCH, "2:9", "no dimension to i3"),
        ("items i1, i2\nqmatrix Q { a: i1, i2 }\naccuracy ~ rasch", "2:9", "never used"),
        ("qmatrix Q {\nitem a b\ni1 1 0\ni2 0 0\ni3 0 1\n}" + RASCH, "4:1", "'i2' loads on no dimension"),
        ("qmatrix Q {\nitem a b\ni1 1 0\ni2 1 0\n}" + RASCH, "2:8", "'b' has no item"),
        ("qmatrix Q {\nitem a b\ni1 1 0\ni2 2 1\n}" + RASCH, "4:4", "0 or 1, not '2'"),
        ("qmatrix Q { a: i1, i2; b: i1, i2 }" + RASCH, "1:24", "'b' cannot be told apart from 'a'"),
        ("qmatrix Q { a: i1, i1 }" + RASCH, "1:20", "listed twice"),
        ('qmatrix Q from "absent.csv"' + RASCH, "1:16", "cannot read"),
        ("items i3 .. i1", "1:7", "counts upwards"),
        ("items a1 .. b3", "1:7", "trailing number"),
        ("items i1 .. i1000000000", "1:7", "at most 100,000"),
        ('model "../x" { accuracy ~ rasch }', "1:7", "file name"),
        ("", "1:1", "the model needs"),
    ],
)
def test_a_mistake_has_its_place_and_cause(text, place, cause):
    with pytest.raises(bugsgen.BugsgenError) as caught:
        bugsgen.parse(text)
    message, line, caret = str(caught.value).split("\n")
    assert message.startswith(f"<text>:{place}: ")
    assert cause in message
    row, column = map(int, place.split(":"))
    assert (line, caret) == ("  " + text.split("\n")[row - 1], " " * (column + 1) + "^")


PIECES = st.sampled_from(
    [
        *[
            "qmatrix",
            "items",
            "accuracy",
            "time",
            "prior",
            "model",
            "data",
            "sample",
            "rasch",
            "lognormal",
            "normal",
            "omega",
            "Q",
            "i1",
            "i9",
        ],
        *[
            "~",
            "{",
            "}",
            "(",
            ")",
            "[",
            "]",
            ",",
            ";",
            ":",
            "=",
            "..",
            "^",
            "0",
            "1",
            "-2",
            "1e999",
            "sd",
            '"',
            '""',
            "#",
            "from",
            "by",
        ],
        *["\n", "\r", "\x00", "é"],
    ]
)


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(STRUCTURES)), st.integers(0, 400), st.integers(0, 6), st.lists(PIECES, max_size=4)
)
def test_any_edit_gives_a_model_or_a_positioned_error(name, at, cut, pieces):
    text = STRUCTURES[name][0]
    at %= len(text)
    try:
        assert bugsgen.generate(bugsgen.parse(text[:at] + " ".join(pieces) + text[at + cut :]))
    except bugsgen.BugsgenError as error:
        assert str(error).startswith("<text>:")


@pytest.mark.parametrize("name", STRUCTURES)
def test_the_standalone_text_is_the_same_model(name):
    model = structure(name)
    again = bugsgen.parse(standalone(model))
    spelled_out = {key: getattr(model, key) for key in ("source", "sides", "stated_priors", "paper")}
    assert replace(again, **spelled_out) == model
    assert again.priors == model.priors
    assert (again.population.labels, again.equations) == (model.population.labels, model.equations)
    for ours, theirs in zip(again.sides, model.sides, strict=True):
        assert (ours.loadings(model.items) == theirs.loadings(model.items)).all()


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1), min_size=2, max_size=2, unique=True
    )
)
def test_names_stay_names_and_never_reach_the_code(names):
    def model(first, second):
        return bugsgen.parse(f"qmatrix Q {{ {first}: {first}; {second}: {second} }}" + RASCH)

    hostile, plain = model(*map(quote, names)), model("a", "b")
    assert hostile.items == tuple(names)
    for tuned in (False, True):
        assert bugsgen.generate(hostile, tuned=tuned) == bugsgen.generate(plain, tuned=tuned)
