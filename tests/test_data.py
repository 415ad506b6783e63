import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ITEMS, simulated, structure

import bugsgen

JOINT = bugsgen.parse("accuracy ~ rasch; time ~ lognormal; data { time_unit = seconds }")
CLEAN = "id,a,b,a_time,b_time\n007,1,0,2.5,10\nÉ2,,1,0,1200.25\n"


def read(folder, text, **keys):
    (folder / "d.csv").write_text(text, encoding="utf-8", newline="")
    return bugsgen.read_data("d.csv", JOINT, **keys)


def table(data, side):
    grid = np.full((len(data.persons), len(data.items)), np.nan)
    cells = data.cells[side]
    grid[cells.person, cells.item] = cells.value
    return pd.DataFrame(grid, data.persons, data.items)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",,", ",NA,").replace(",0,1200", ",.,1200"),
        CLEAN.replace("id", "ID").replace("a_time", "A_Time"),
        "Results of 2026,,,,\n\n" + CLEAN.replace("10\n", "10\n,,,,\n\n") + ",,,,\n",
        CLEAN.replace("\n", ",\n"),
        '"","id","a","b","a_time","b_time"\n"1","007",1,0,2.5,10\n"2","É2",NA,1,NA,1200.25\n',
        '"id","a","b","a_time","b_time"\n"1","007",1,0,2.5,10\n"2","É2",NA,1,NA,1200.25\n',
    ],
)
def test_files_as_people_save_them(folder, text):
    data = read(folder, text, person="id")
    assert (data.persons, data.items) == (("007", "É2"), ("a", "b"))
    np.testing.assert_array_equal(table(data, "accuracy"), [[1, 0], [np.nan, 1]])
    np.testing.assert_allclose(np.exp(table(data, "time")), [[2.5, 10], [np.nan, 1200.25]])


@pytest.mark.filterwarnings("ignore:.* of the ids in")
@settings(max_examples=20)
@given(st.integers(0, 10**6), st.floats(0, 0.7))
def test_every_layout_gives_the_same_cells(seed, missing):
    wide = simulated(6, missing, seed).rename(index="p{}".format).rename_axis("id")
    responses, times = wide[ITEMS], wide.filter(like="_time")
    long = pd.DataFrame({"y": responses.stack(), "rt": times.set_axis(ITEMS, axis=1).stack()})
    long = long.rename_axis(["id", "item"]).reset_index().sample(frac=1, random_state=seed)
    model, long_keys = structure("ma_ms"), {"person": "id", "item": "item", "response": "y", "time": "rt"}
    for data in (
        bugsgen.read_data(wide.iloc[:, ::-1], model, person="id"),
        bugsgen.read_data(responses, model, time_file=times.iloc[::-1], person="id"),
        bugsgen.read_data(
            responses.iloc[:, ::-1], model, time_file=times.iloc[:, ::-1], person="id", time="in_order"
        ),
        bugsgen.read_data(long, model, **long_keys),
        bugsgen.read_data(long.drop(columns="rt"), model, time_file=long.dropna(subset="rt"), **long_keys),
    ):
        np.testing.assert_array_equal(table(data, "accuracy").loc[wide.index], responses)
        np.testing.assert_allclose(table(data, "time").loc[wide.index], np.log(times))
        assert all(np.isfinite(cells.value).all() for cells in data.cells.values())


@pytest.mark.parametrize(
    ("unit", "cell", "seconds"),
    [("ms", 1500, 1.5), ("minutes", 2, 120), ("log_seconds", 0, 1), ("log_minutes", -1, 60 / np.e)],
)
def test_time_units(folder, unit, cell, seconds):
    data = read(folder, f"a,a_time\n1,{cell}\n", time_unit=unit)
    assert np.exp(data.cells["time"].value) == pytest.approx([seconds])


def test_missing_codes_belong_to_one_side(folder):
    data = read(
        folder,
        "Ya,RTa\n9.0,9\n1,skip\n",
        response="Y{item}",
        time="RT{item}",
        missing_response=9,
        missing_time=["skip"],
    )
    assert (data.cells["accuracy"].person.tolist(), data.cells["time"].person.tolist()) == ([1], [0])


def test_scores_counts_and_no_header(folder):
    (folder / "d.csv").write_text("Y,N,2\nN,N,0\nN,Y,1\n")
    model = bugsgen.parse(
        "accuracy ~ rasch\ndata { file = d.csv; header = none; count = 3; scores = {N: 0, Y: 1} }"
    )
    assert table(bugsgen.read_data(None, model), "accuracy").to_dict("list") == {
        "1": [1, 1, 0],
        "2": [0, 0, 1],
    }


def test_an_empty_row_keeps_two_files_in_step(folder):
    (folder / "t.csv").write_text("x,y\n1,2\n,\n5,6\n")
    data = read(folder, "a,b\n,\n1,0\n0,1\n", time_file="t.csv", time="in_order")
    np.testing.assert_array_equal(table(data, "accuracy")["a"], [np.nan, 1, 0])
    np.testing.assert_allclose(np.exp(table(data, "time")["a"]), [1, np.nan, 5])


LONG = {"person": "id", "item": "item"}


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("a,a_time\n1,3\n2,3\n", {}, "d.csv:3, column 'a': '2' is not 0 or 1"),
        ("a,a_time\nyes,3\n", {}, "d.csv:2, column 'a': 'yes' is not a number; give labels their `scores`"),
        ("a,a_time\nY,3\ny,3\n", {"scores": {"Y": 1}}, "d.csv:3, column 'a': 'y' is not among the `scores`"),
        ("a,a_time\n1,-3\n", {}, "d.csv:2, column 'a_time': '-3' is a negative time"),
        ("a,a_time\n1,slow\n", {}, "d.csv:2, column 'a_time': 'slow' is not a number"),
        ("a,a_time\n1,inf\n", {}, "'inf' is not a number"),
        ('a,a_time\n1,"1,234"\n', {}, "could mark decimals or thousands"),
        ("a,a_time\n1,95\n", {"time_unit": "log_seconds"}, "'95' cannot be in log_seconds"),
        ("id,a,a_time\nx,1,3\nx,0,3\n", {"person": "id"}, "d.csv:3, column 'id': person 'x' has two rows"),
        ("id,a,a_time\n,1,3\n", {"person": "id"}, "d.csv:2, column 'id': '' names no person"),
        ("a,a_tim\n1,3\n", {}, "d.csv: unknown column 'a_time'; did you mean 'a_tim'"),
        ("a,a,a_time\n1,1,3\n", {}, "2 columns are named 'a'"),
        ("a,a_time\n1,3\n1\n0,4\n", {}, "d.csv:3: this row has 1 cells"),
        ("a,a_time\n1,\n", {}, "every time cell is missing"),
        ("1,0,1,3.5\n1,1,0,4\n", {}, "header = none"),
        ("", {}, "d.csv: the file is empty"),
        ("a,a_time\n", {}, "a header and no rows"),
        ("id,item,response,time\nx,a,1,3\nx,a,0,3\n", LONG, "person 'x' has two rows for item 'a'"),
        ("id,item,response,time\nx,a,1,3\n", {"item": "item"}, "needs the data key person"),
        ("a\n1\n0\n", {"time_file": pd.DataFrame({"a_time": [3]})}, "cannot be joined row by row"),
        (
            "id,a\n01,1\n10,0\n",
            {"person": "id", "time_file": pd.DataFrame({"id": [1, 10], "a_time": 3})},
            "spelling",
        ),
    ],
)
def test_a_mistake_has_its_place_and_cause(folder, text, keys, message):
    with pytest.raises(bugsgen.DataError) as caught:
        read(folder, text, **keys)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("items", "frame", "keys"),
    [
        ("items x, y", pd.DataFrame({"y": [1], "x": [0]}), {}),
        ("", pd.DataFrame({"id": 1, "item": ["y", "x"], "response": 1}), LONG),
    ],
)
def test_the_rows_of_an_unlabelled_qmatrix_are_never_guessed(items, frame, keys):
    model = bugsgen.parse(items + "\nqmatrix Q { a b; 1 0; 0 1 }; accuracy ~ rasch(Q)")
    with pytest.raises(bugsgen.DataError, match="order of its rows in doubt"):
        bugsgen.read_data(frame, model, **keys)


def test_times_alone_take_their_names_from_the_responses():
    model = bugsgen.parse("time ~ lognormal; data { time = in_order; time_unit = ms }")
    data = bugsgen.read_data(pd.DataFrame({"a": [1]}), model, time_file=pd.DataFrame({"t": [1000]}))
    assert table(data, "time").to_dict("list") == {"a": [pytest.approx(0)]}


def test_the_time_unit_is_never_guessed():
    with pytest.raises(bugsgen.DataError, match="time_unit"):
        bugsgen.read_data(simulated(), bugsgen.parse("time ~ lognormal"))


def test_another_encoding_is_named(folder):
    (folder / "d.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(bugsgen.DataError, match=r"d\.csv:3: this is not UTF-8"):
        bugsgen.read_data("d.csv", JOINT)
