"""No cell becomes missing or changes its value unseen, and `check` shows what was read."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ITEMS, simulated
from tabling import JOINT, assert_cells, grid, read, saved

import bugsgen
from bugsgen.likelihood.preparation import design_for

pytestmark = pytest.mark.usefixtures("folder")
ODD_TIMES = pytest.mark.filterwarnings("ignore:a typical time")
TIMES = "time ~ lognormal; data { time_unit = seconds }"


def times_file(separator, *cells):
    return f"x{separator}a_time\n" + "".join(f"0{separator}{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("separator", "cells", "unit", "mark"),
    [
        (";", ["310", "2.450"], "ms", "."),
        ("\t", ["1.310", "2.450"], "ms", "."),
        ("\t", ["310", "2.450"], "seconds", "."),
        (";", ["310", "2,450"], "ms", ","),
        (",", ['"1,310"', '"2,450"'], "seconds", ","),
    ],
)
@ODD_TIMES
def test_a_mark_that_may_be_for_thousands_is_refused_until_a_key_settles_it(separator, cells, unit, mark):
    text, scale = times_file(separator, *cells), 1000 if unit == "ms" else 1
    with pytest.raises(bugsgen.DataError, match=f'decimal = "{mark}" or thousands = "{mark}"'):
        read(text, TIMES, time_unit=unit)
    for key, value in (("decimal", 2.45), ("thousands", 2450)):
        assert grid(read(text, TIMES, time_unit=unit, **{key: mark}), "time").iloc[
            1, 0
        ] * scale == pytest.approx(value)


@settings(max_examples=60)
@given(
    st.lists(st.integers(1, 3_000_000), min_size=1, max_size=4),
    st.sampled_from(["\t", ";", ","]),
    st.sampled_from([(".", ","), (",", "."), (".", ""), (",", ""), (",", " "), (".", "'")]),
    st.booleans(),
)
@ODD_TIMES
def test_numbers_in_any_locale_are_read_rightly_or_refused(tmp_path_factory, values, separator, marks, whole):
    decimal, thousands = marks
    values = np.array(values) / (1 if whole else 100)
    cells = [f"{value:,.{0 if whole else 2}f}".translate({44: thousands, 46: decimal}) for value in values]
    path = saved(
        tmp_path_factory.getbasetemp() / "marks.csv", times_file(separator, *(f'"{cell}"' for cell in cells))
    )
    stated = read(path, TIMES, time_unit="ms", decimal=decimal, thousands=thousands or None)
    np.testing.assert_allclose(grid(stated, "time")["a"], values / 1000)
    try:
        np.testing.assert_allclose(grid(read(path, TIMES, time_unit="ms"), "time")["a"], values / 1000)
    except bugsgen.DataError as error:
        assert "thousands" in str(error)


def test_marks_are_checked_in_covariates_and_counts_and_against_the_keys():
    text, model = "a;income\n1;950\n0;1.200\n", "accuracy ~ rasch; regress theta on income"
    with pytest.raises(bugsgen.DataError, match="could mark decimals or thousands"):
        read(text, model)
    assert read(text, model, thousands=".").person_columns == {"income": ("950", "1200")}
    assert len(read(text, "accuracy ~ rasch", count="income", thousands=".").persons) == 2150
    with pytest.raises(bugsgen.DataError, match=r"'14\.63' is not a number; the data keys decimal and"):
        read(times_file(";", "14.63", "1.200"), TIMES, thousands=".")
    assert grid(read(times_file("\t", "12.345", "7.250"), TIMES), "time")["a"].tolist() == pytest.approx(
        [12.345, 7.25]
    )


@pytest.mark.parametrize(
    ("cell", "unit", "seconds"),
    [
        ("00:01:18", "seconds", 78),
        ("0:01:18,5", "ms", 78.5),
        ("25:00:00", "minutes", 90_000),
        ("0 days 00:00:14.250000", "seconds", 14.25),
        ("1:18", "seconds", 78),
        ("75:10.5", "seconds", 4510.5),
        ("1:18", "minutes", 4680),
        ("0.001", "days", 86.4),
    ],
)
@ODD_TIMES
def test_durations(cell, unit, seconds):
    data = read(times_file(";", cell, "NA", "00:00:00"), TIMES, time_unit=unit)
    np.testing.assert_allclose(grid(data, "time")["a"], [seconds, np.nan, np.nan])


@pytest.mark.parametrize("cell", ["1:18", "-0:00:05", "0:00:75", "2026-01-05 10:00:00"])
def test_what_is_no_duration_is_refused(cell):
    with pytest.raises(
        bugsgen.DataError, match=f"d.csv:2, column 'a_time': '{cell}' is not a number or a duration"
    ):
        read(times_file(";", cell), TIMES, time_unit="ms")


@pytest.mark.parametrize(
    ("cells", "scores", "expected"),
    [
        (["3.0", "1", "3"], {3: 1, "1.0": 0}, [1, 0, 1]),
        (["3,0", "x", "NA"], {3: 1, "x": 0}, [1, 0, np.nan]),
        (["01", "1", "1"], {"01": 0, "1": 1}, [0, 1, 1]),
        (["NA", "1", ""], {"NA": 0, "1": 1}, [0, 1, np.nan]),
        (["TRUE", "FALSE", "TRUE"], {"TRUE": 1, "FALSE": 0}, [1, 0, 1]),
    ],
)
def test_scores_match_by_spelling_and_else_by_value(cells, scores, expected):
    text = "a;x\n" + "".join(f"{cell};0\n" for cell in cells)
    assert_cells(read(text, "items a; accuracy ~ rasch", scores=scores), np.c_[expected])


def test_a_frames_categories_give_their_labels_not_their_codes():
    frame = pd.DataFrame({"a": pd.Categorical([1, 0, None], [1, 0]), "b": pd.array([True, None, False])})
    assert_cells(read(frame, "accuracy ~ rasch"), [[1, 1], [0, np.nan], [np.nan, 0]])


def test_codes_1_and_2_get_the_advice_to_score_them():
    with pytest.raises(bugsgen.DataError, match=r"'2' is not 0 or 1; .* scores = \{1: 0, 2: 1\}$"):
        read("a,b\n1,2\n2,1\n", "accuracy ~ rasch")


@pytest.mark.parametrize(("name", "ids"), [("ID", range(5)), ("Matrikel", np.arange(40) * 37 % 41)])
def test_an_id_column_never_becomes_an_item(name, ids):
    frame = pd.DataFrame({name: ids, "a": 2, "b": 3})
    with pytest.raises(bugsgen.DataError, match=f"'{name}' holds ids.*person = "):
        read(frame, "accuracy ~ poisson")


def test_check_and_fit_name_the_items_that_they_inferred(cli):
    saved("m.irt", 'accuracy ~ rasch; data { file = "data.csv"; response = "i{item}" }')
    simulated()[ITEMS].to_csv("data.csv", index=False)
    assert "Items, as the data name them" in cli("check", "m.irt").stdout
    # This fit is refused only after it has named them.
    said = cli("fit", "m.irt", "-o", "out", "--engine", "nuts", "--literal").stderr
    assert "takes these 7 from the data: 1, 2, 3, 4, 5, 6, 7" in said


BODY = "".join(f"p{row},{row % 2},{row + 2}.5\n" for row in range(8))


@pytest.mark.parametrize(
    ("below", "foot", "message", "keys"),
    [
        ("", "Mean,0.5,6\nSD,0.5,2\n", "d.csv:10, .*'Mean' sums .* SD; set skip_last = 2", {"skip_last": 2}),
        ("", "\nOverall average,1,6\n,,\n", "d.csv:11, .*'Overall average'.*skip_last = 1", {"skip_last": 1}),
        (
            "",
            "Mittelwert,0.5,6\n",
            "d.csv:10, .*'0.5' is not 0 or 1; if a footer.*skip_last = 1",
            {"skip_last": 1},
        ),
        ("", "Exported in May\n", "d.csv:10: this row has 1 cells.*skip_last = 1", {"skip_last": 1}),
        (
            'Id,"Is it,\nor not?",Timing\n{a},{b},{c}\n',
            "",
            "d.csv:3: the 2 rows .*Is it.*skip = 2",
            {"skip": 2},
        ),
    ],
)
def test_rows_that_are_no_persons_are_named_with_the_key_that_skips_them(below, foot, message, keys):
    text = "id,a,a_time\n" + below + BODY + foot
    with pytest.raises(bugsgen.DataError, match=message):
        read(text, person="id")
    data = read(text, person="id", **keys)
    assert_cells(data, np.c_[[0, 1] * 4], np.c_[np.arange(8) + 2.5])
    assert "rows left out of d.csv" in str(data)


def test_skipping_rows_of_one_file_costs_the_other_none():
    times = saved("t.csv", "id,a_time\np,2\nq,4\nMean,3\n")
    with pytest.raises(bugsgen.DataError, match=r"skip_last = \{time_file: 1\}"):
        read("id,a\np,1\nq,0\n", time_file=times, person="id")
    model = JOINT + "; data { skip_last = {time_file: 1} }"
    assert_cells(read("id,a\np,1\nq,0\n", model, time_file=times, person="id"), [[1], [0]], [[2], [4]])
    with pytest.raises(bugsgen.DataError, match="skip describes a file"):
        read(simulated(), skip=1)


def test_a_person_called_max_is_no_footer():
    assert read("id,a,a_time\nAnn,1,2\nMax,0,3\n", person="id").persons == ("Ann", "Max")


def test_check_shows_each_item_and_what_was_left_out():
    saved("d.csv", "id,note,a,b,a_time,b_time,age\np,x,0,2,1,0,9\nq,y,1,,3,40,11\nr,z,1,0,8,20,9\n")
    model = "items a, b; accuracy ~ poisson; regress theta on age; data { person = id };" + TIMES
    lines = [" ".join(line.split()) for line in bugsgen.check(bugsgen.parse(model), "d.csv").split("\n")]
    expected = ["a 3 0.67 0 1 3 1 4 8", "b 2 1.00 0 2 2 20 30 40", "age: 9 11"]
    assert {*expected, "columns left out of d.csv: note", "1 times of zero count as missing"} <= set(lines)


def survey():
    rng = np.random.default_rng(3)
    frame = simulated(120, missing=0).assign(age=rng.integers(14, 19, 120))
    return frame.join(pd.DataFrame(rng.integers(0, 4, (120, 5))).add_prefix("r"))


def coded(column, value, rows=4):
    return lambda frame: frame.assign(**{column: frame[column].mask(frame.index < rows, value)})


def unreached(frame):
    frame.loc[:59, ["i6", "i7", "i6_time", "i7_time"]] = 0
    return frame


def timed(change):
    return lambda frame: frame.assign(**change(frame.filter(like="_time")))


TIMED, RATED = "items i1 .. i7; regress theta on age;" + JOINT, "items r0 .. r4; accuracy ~ graded"


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (RATED, coded("r2", -1), "the code -1 .*missing_response"),
        (RATED, coded("r2", 4), "only item 'r2' has the code 4"),
        (RATED.replace("graded", "poisson"), coded("r2", 99, 1), "response is 99 in 1 cells"),
        (TIMED, coded("age", -99), "'age' is -99 in 4 cells, and otherwise from 14 to 18.*missing_covariate"),
        (TIMED, coded("i3_time", 99999, 1), "time is 99999 in 1 cells.*missing_time"),
        (TIMED, coded("i3_time", 10000), "time is 10000 in 4 cells"),
        (TIMED, unreached, "120 of the 120 responses that have no time are wrong.*not reached"),
        (TIMED, timed(lambda times: dict.fromkeys(times, times.sum(axis=1))), "120 persons .* whole session"),
        (TIMED, timed(lambda times: times.cumsum(axis=1)), "running clock"),
        (TIMED, timed(lambda times: times * 1000), "check that time_unit = seconds is right"),
    ],
)
@pytest.mark.filterwarnings("error::bugsgen.DataWarning")
def test_what_looks_like_a_fault_is_named_by_check_and_by_fit(model, change, message):
    model, frame = bugsgen.parse(model), change(survey())
    assert pd.Series(bugsgen.check(model, frame).split("\n")).str.match(f"Warning: .*{message}").sum() == 1
    with pytest.raises(bugsgen.DataWarning, match=message):  # as an error, it ends the fit before it samples
        bugsgen.fit(model, frame)


@pytest.mark.parametrize("seed", range(6))
def test_sound_data_get_no_warning(seed):
    frame = simulated(25 * 2**seed, missing=0.1 * seed, seed=seed)
    frame = frame.assign(
        **frame.filter(like="_time").clip(upper=100).round().clip(1), age=frame.index % 3 + 97
    )
    assert read(frame, TIMED).reading.doubts == ()
    assert read(survey(), RATED).reading.doubts == ()


def test_a_listed_code_for_a_covariate_is_a_missing_covariate():
    with pytest.raises(bugsgen.DataError, match="row 0, column 'age': '-99' is a missing covariate"):
        read(coded("age", -99)(survey()), TIMED, missing_covariate=-99)


def test_a_slip_in_the_first_row_is_not_taken_for_a_heading():
    with pytest.raises(bugsgen.DataError, match="'y' is not among the `scores`"):
        read("a,b\ny,N\nY,Y\n", "accuracy ~ rasch", scores={"N": 0, "Y": 1})


def test_the_items_of_one_statement_share_their_lowest_code():
    frame = pd.DataFrame({"a": [2, 3, 4, 4], "b": [1, 2, 3, 4], "c": [1, 2, 3, 3], "d": [2, 3, 2, 3]})
    model = bugsgen.parse("accuracy ~ graded; accuracy[d] ~ graded")
    with pytest.warns(bugsgen.DataWarning, match="nobody has the lowest code, 1, on a,"):
        (side,) = design_for(model, frame).model.sides
    found = {block.items: (block.options["lowest"], block.options["categories"]) for block in side.blocks}
    assert found == {("a", "b"): (1, 4), ("c",): (1, 3), ("d",): (2, 2)}
