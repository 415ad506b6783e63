"""Wherever two tables meet, labels decide or stop the join."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tabling import JOINT, assert_cells, grid, read, saved

import bugsgen

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("error::bugsgen.DataWarning")]
NAMES = [f"s{number}" for number in range(1, 31)]
RESPONSES = pd.DataFrame({"a": [0, 1, 1] * 10, "b": [1, 0] * 15}, NAMES)
TIMES = pd.DataFrame({"a_time": np.arange(30) + 1.5, "b_time": 40.5 - np.arange(30)}, NAMES)
AGES = pd.DataFrame({"age": np.arange(30) % 7 + 10}, NAMES)
LABELLINGS = {
    "id": lambda frame, path: frame.to_csv(path, index_label="id") or path,
    "any name": lambda frame, path: frame.to_csv(path, index_label="Matrikel") or path,
    "write.csv": lambda frame, path: frame.to_csv(path) or path,
    "write.table": lambda frame, path: frame.to_csv(path, sep=" ", index_label=False) or path,
    "index": lambda frame, path: frame,
    "named index": lambda frame, path: frame.rename_axis("pupil"),
}
PERSON = {"id": "id", "any name": "Matrikel", "named index": "pupil"}
ITEMS = "items a, b;" + JOINT


@pytest.mark.parametrize("labelling", LABELLINGS)
@pytest.mark.parametrize("key", ["time_file", "person_file"])
def test_rows_in_another_order_are_never_joined_by_position(labelling, key):
    label, person = LABELLINGS[labelling], PERSON.get(labelling, "row_names")
    main, other = (RESPONSES, TIMES) if key == "time_file" else (RESPONSES.join(TIMES), AGES)
    model = ITEMS + ("; regress theta on age" if key == "person_file" else "")
    main, alike = label(main, "y.csv"), read(label(main, "y.csv"), model, **{key: label(other, "same.csv")})
    with pytest.raises(bugsgen.DataError, match=f"'s10' stands beside 's2'.*person = \"{person}\""):
        read(main, model, **{key: label(other.sort_index(), "other.csv")})
    joined = read(main, model, person=person, **{key: label(other.sort_index(), "other.csv")})
    for data in (alike, joined):
        assert_cells(data, RESPONSES, TIMES)
        assert key == "time_file" or data.person_columns["age"] == tuple(map(str, AGES["age"]))


@settings(max_examples=25)
@given(st.permutations(range(30)), st.sampled_from(["id", "code", None]), st.booleans())
def test_any_reordering_is_refused_or_harmless(order, name, numbered):
    ids = np.arange(30) if numbered else NAMES
    responses, times = RESPONSES.set_axis(ids), TIMES.set_axis(ids).iloc[order]
    if name:
        responses, times = responses.reset_index(names="id"), times.reset_index(names=name)
    if order == sorted(order):
        assert_cells(read(responses, ITEMS, time_file=times), RESPONSES, TIMES)
    else:
        with pytest.raises(bugsgen.DataError, match="cannot be joined row by row"):
            read(responses, ITEMS, time_file=times)


def test_a_shared_column_that_is_no_id_also_shows_another_order():
    responses, times = (
        each.assign(school=[1] * 15 + [2] * 15).reset_index(drop=True) for each in (RESPONSES, TIMES)
    )
    with pytest.raises(bugsgen.DataError, match="column 'school'"):
        read(responses, ITEMS, time_file=times[::-1].reset_index(drop=True))
    totals = (
        responses.assign(total=RESPONSES.sum(axis=1).values),
        times.assign(total=TIMES.sum(axis=1).values),
    )
    assert_cells(read(totals[0], ITEMS, time_file=totals[1]), RESPONSES, TIMES)


def test_an_index_gives_the_ids_unless_it_is_the_default_one():
    whole = RESPONSES.join(TIMES)
    assert read(whole).persons == read(whole.rename_axis("who")).persons == tuple(NAMES)
    plain = whole.reset_index(drop=True)
    assert read(plain).persons[:2] == read(pd.concat([plain, plain])).persons[:2] == ("1", "2")
    assert read(plain[plain["a"] == 1]).persons[:3] == ("1", "2", "4")
    with pytest.raises(bugsgen.DataError, match="person 's1' has two rows"):
        read(pd.concat([whole, whole]))


@pytest.mark.parametrize("times", ["q1,q10,q2", "T_Q1,T_Q10,T_Q2", "sec01,sec10,sec02", "q1,q10,x"])
def test_in_order_never_pairs_columns_against_their_names(times):
    with pytest.raises(bugsgen.DataError, match=r"'q2' would get the time column .* named like 'q10'"):
        read("q1,q2,q10\n1,0,1\n", time_file=saved("t.csv", f"{times}\n1,10,2\n"), time="in_order")


@pytest.mark.parametrize("times", ["V2,V3,V4", "t1,t2,t3", "q1t,q2t,q10t"])
def test_in_order_pairs_columns_whose_names_do_not_object(times):
    data = read("q1,q2,q10\n1,0,1\n", time_file=saved("t.csv", f"{times}\n1,2,10\n"), time="in_order")
    assert_cells(data, [[1, 0, 1]], [[1, 2, 10]])


@pytest.mark.parametrize(("spelling", "message"), [("S-{}", "S-1, S-2"), ("x{}", "15 of its ids .x1, x2")])
def test_ids_that_half_match_are_refused(spelling, message):
    times = TIMES.rename(index={f"s{number}": spelling.format(number) for number in range(1, 16)})
    with pytest.raises(bugsgen.DataError, match=message):
        read(RESPONSES, time_file=times, person="row_names")


def test_a_few_unmatched_ids_are_counted():
    with pytest.warns(bugsgen.DataWarning) as caught:
        data = read(RESPONSES[1:], time_file=TIMES[:-2], person="row_names")
    assert [str(each.message).split(";")[0] for each in caught] == [
        "2 of the ids in DataFrame are not in time DataFrame (s29, s30)",
        "1 of the ids in time DataFrame are not in DataFrame (s1)",
    ]
    np.testing.assert_allclose(grid(data, "time").loc[NAMES[:-2]], TIMES[:-2])


def test_one_rule_matches_item_names_everywhere():
    long = "id,item,response,time\np,Café 1,1,2\nq,CAFE\u0301  1,0,3\np,i2,0,4\nq,I2,1,5\n"
    keys = {"person": "id", "item": "item"}
    assert read(long, **keys).items == ("Café 1", "i2")
    saved("q.csv", "item,k\nI2,1\ncafé 1,1\n")
    model = 'items "CAFÉ 1", i2; qmatrix Q from "q.csv"; regress d on words;' + JOINT.replace(
        "rasch", "rasch(Q)"
    )
    data = read(long, model, item_file=pd.DataFrame({"words": [7, 9], "name": ["I2", "café 1"]}), **keys)
    assert_cells(data, [[1, 0], [0, 1]], [[2, 4], [3, 5]])
    assert data.item_columns == {"words": ("9", "7")}
    assert read("I1,I2\n1,2\n", "accuracy ~ rasch; accuracy[i2] ~ poisson").items == ("I1", "i2")
    assert read("a,A\n1,0\n", "accuracy ~ rasch").items == ("a", "A")


def test_one_person_is_not_split_by_the_case_of_an_id():
    text = "id,item,response\nab,i1,1\nAB,{},0\n"
    with pytest.raises(bugsgen.DataError, match="'AB' looks like another spelling of 'ab'"):
        read(text.format("i2"), "accuracy ~ rasch", person="id", item="item")
    assert read(text.format("i1"), "accuracy ~ rasch", person="id", item="item").persons == ("ab", "AB")


def test_a_header_with_a_line_break_keeps_its_item():
    data = read('a,"long\r\nname",a_time,"long\nname_time"\n1,0,2,3\n')
    assert data.items == ("a", "long name")
    assert_cells(data, [[1, 0]], [[2, 3]])


def test_each_items_columns_can_be_named():
    text = "DM1C,CM1T,CM2S,CM2T,other\n1,20,0,30,x\n"
    keys = "; data { response = {Q1: DM1C, Q2: CM2S}; time = {q2: CM2T, q1: CM1T} }"
    data = read(text, JOINT + keys)
    assert data.items == ("Q1", "Q2")
    assert_cells(data, [[1, 0]], [[20, 30]])
    with pytest.raises(bugsgen.DataError, match="names no column for item 'Q3'"):
        read(text, "items Q1 .. Q3;" + JOINT + keys)
    with pytest.raises(bugsgen.DataError, match="would share the column 'CM1T'"):
        read(text, JOINT + keys, time={"Q1": "CM1T", "Q2": "CM1T"})


def test_responses_are_never_read_as_their_own_times():
    with pytest.raises(bugsgen.DataError, match="cannot hold both responses and times"):
        read("a,b\n1,0\n", time="{item}")


def test_na_is_no_dimension_but_may_be_a_group():
    saved("q.csv", '"","item","unit"\n"1","a","U"\n"2","b",NA\n')
    with pytest.raises(bugsgen.DataError, match=r"q\.csv:3, column 'unit': 'NA' is no dimension"):
        bugsgen.parse('qmatrix Q from "q.csv" by unit; accuracy ~ rasch(Q)')
    text, model = "a,region\n1,NA\n0,EU\n", "accuracy ~ rasch; group by region"
    with pytest.raises(bugsgen.DataError, match=r"missing covariate.*levels = "):
        read(text, model)
    frame = pd.DataFrame({"a": [1, 0], "region": ["NA", "EU"]})
    for data in (read(text, model + ", levels = [EU, NA]"), read(frame, model)):
        assert data.person_columns == {"region": ("NA", "EU")}


def test_labels_that_differ_in_case_are_one_level_or_two_as_the_model_says():
    text, model = "a,sex\n1,M\n0,F\n1,m\n", "accuracy ~ rasch; group by sex"
    with pytest.raises(bugsgen.DataError, match=r"d\.csv:4, column 'sex': 'm' differs from 'M' only in case"):
        read(text, model)
    assert read(text, model + ", levels = [F, M]").person_columns["sex"] == ("M", "F", "M")
    assert read(text, model + ", levels = [F, M, m]").person_columns["sex"] == ("M", "F", "m")


def test_qmatrix_files_name_their_items_by_the_same_rule_and_key():
    pd.DataFrame({"item": 7, "k": 1, "item_id": ["x", "y"]}).to_excel("a.xlsx", sheet_name="q", index=False)
    with pd.ExcelWriter("b.xlsx") as book:
        RESPONSES.to_excel(book, sheet_name="data")
        pd.DataFrame({"item": ["Y", "X"], "u": [1, 0], "v": [0, 1]}).to_excel(
            book, sheet_name="q", index=False
        )
    model = bugsgen.parse(
        'qmatrix A from "a.xlsx"; qmatrix B from "b.xlsx"; accuracy ~ rasch(A); time ~ lognormal(B)\n'
        "data { item = item_id; sheet = {qmatrix: q} }"
    )
    assert model.items == ("x", "y")
    assert model.sides[1].loadings(model.items).tolist() == [[0, 1], [1, 0]]
