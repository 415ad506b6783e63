"""The keys rapid, omitted and not_reached; and what dependence, engagement and omission refuse."""

import numpy as np
import pandas as pd
import pytest
from behaviour_cases import CASES, HEAD, table
from support import ITEMS, result_from, simulated

import bugsgen
from bugsgen.likelihood.preparation import design_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TIMES = [f"{item}_time" for item in ITEMS]
JOINT = "accuracy ~ rasch; time ~ lognormal; data { time_unit = seconds }\n"


def as_array(data, side):
    array, cells = np.full((len(data.persons), len(data.items)), np.nan), data.cells[side]
    array[cells.person, cells.item] = cells.value
    return array


def hurried():
    frame = simulated(60)
    frame[TIMES] *= np.random.default_rng(1).choice([1, 0.02], (60, 7), p=[0.9, 0.1])
    return frame, (frame[TIMES] < 0.1 * frame[TIMES].mean()).to_numpy()


@pytest.mark.parametrize("sides", [JOINT, "accuracy ~ rasch; data { time_unit = seconds }\n"])
def test_rapid_cells_are_missing_on_both_sides_and_counted(sides):
    (frame, is_rapid), model = hurried(), bugsgen.parse(sides + "data { rapid = 0.1 }")
    data = bugsgen.read_data(frame, model)
    np.testing.assert_array_equal(as_array(data, "accuracy"), frame[ITEMS].mask(is_rapid))
    if "time" in data.cells:
        np.testing.assert_allclose(as_array(data, "time"), np.log(frame[TIMES].mask(is_rapid)))
    assert is_rapid.sum() > 20
    assert f"{is_rapid.sum()} cells" in bugsgen.check(model, frame)


def test_the_rule_is_applied_once_to_data_that_were_read_without_it():
    (frame, is_rapid), model = hurried(), bugsgen.parse(JOINT + "data { rapid = 0.1 }")
    data = design_for(model, bugsgen.read_data(frame, bugsgen.parse(JOINT))).data
    assert np.isnan(as_array(data, "time")[is_rapid]).all()
    np.testing.assert_array_equal(as_array(design_for(model, data).data, "time"), as_array(data, "time"))


def test_a_new_person_meets_the_limits_of_the_fit_and_not_their_own_mean():
    frame, _ = hurried()
    result = result_from(design_for(bugsgen.parse(JOINT + "data { rapid = 0.1 }"), frame))
    quick = pd.DataFrame([[1] * 7 + [50] * 6 + [0.5]], columns=ITEMS + TIMES)
    without = quick.assign(i7=np.nan, i7_time=np.nan)
    pd.testing.assert_frame_equal(bugsgen.score(result, quick), bugsgen.score(result, without))


@pytest.mark.parametrize(("omitted", "unreached"), [(9, 8), ("omit", "n/r"), (-99, ".")])
def test_omissions_are_cells_of_their_own_and_their_times_are_missing(omitted, unreached, tmp_path):
    frame = simulated(40, missing=0.05)
    marks = np.random.default_rng(1).choice(3, (40, 7), p=[0.8, 0.12, 0.08])
    coded = frame.astype(object)
    coded[ITEMS] = coded[ITEMS].mask(marks == 1, omitted).mask(marks == 2, unreached)
    coded.to_csv(tmp_path / "d.csv", index=False)
    keys = f'data {{ omitted = "{omitted}"; not_reached = "{unreached}" }}'
    for source in (coded, tmp_path / "d.csv"):
        data = bugsgen.read_data(source, bugsgen.parse(f"{JOINT}omission ~ rasch; {keys}"))
        np.testing.assert_array_equal(as_array(data, "accuracy"), frame[ITEMS].mask(marks > 0))
        np.testing.assert_allclose(as_array(data, "time"), np.log(frame[TIMES].mask(marks > 0)))
        expected = np.where(marks == 1, 1, 0 * frame[ITEMS].mask(marks == 2))
        np.testing.assert_array_equal(as_array(data, "omission"), expected)
    plain = bugsgen.read_data(coded, bugsgen.parse(JOINT + keys))
    np.testing.assert_array_equal(as_array(plain, "time"), as_array(data, "time"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("accuracy ~ rasch; dependence on residual", "dependence needs both"),
        (JOINT + "dependence on residuals", "did you mean 'residual'"),
        ("accuracy ~ nominal; time ~ lognormal; dependence on residual", "which nominal does not have"),
        ("accuracy ~ rasch; engagement ~ rasch", "engagement needs both"),
        ("omission ~ rasch", "needs 'accuracy ~"),
        (JOINT + "engagement ~ twopl", "unknown engagement family 'twopl'"),
        ("accuracy ~ poisson; time ~ lognormal; engagement ~ rasch", "no meaning for poisson"),
        ("accuracy ~ rasch; time ~ noncompensatory; engagement ~ rasch", "quicker than every xi"),
        (JOINT + "engagement ~ rasch; data { rapid = 0.1 }", "choose one of them"),
        (JOINT + "engagement ~ rasch; prior mu_rapid ~ normal(1, sd=1)", r"goes on lead\(mu_rapid\)"),
        (JOINT + "engagement ~ rasch; sample { engine = marginal }", "several modes"),
        (JOINT + "omission ~ rasch", "omitted = 9"),
        (JOINT + "data { omitted = 9; not_reached = 9 }", "cannot be omitted and something else"),
        (JOINT + "data { rapid = 10 }", "a share of the mean time"),
        (JOINT + "data { rapid = {i9: 3} }", "unknown item 'i9'"),
        ("time ~ box_cox; fix power = 0", "lognormal"),
    ],
)
def test_what_has_no_meaning_is_refused(text, message):
    with pytest.raises(bugsgen.BugsgenError, match=message):
        bugsgen.fit(bugsgen.parse(text), simulated())


def test_an_easiness_at_one_second_cannot_anchor_a_model_without_that_dependence(tmp_path):
    result = result_from(design_for(bugsgen.parse(JOINT + "dependence on log_time"), simulated()))
    bugsgen.summary(result, "items").to_csv(tmp_path / "items.csv")
    anchors = f'fix d from "{tmp_path}/items.csv"\n'
    assert "7 of 7 are fixed" in bugsgen.check(
        bugsgen.parse(JOINT + anchors + "dependence on log_time"), simulated()
    )
    with pytest.raises(bugsgen.ModelError, match="needs the same dependence"):
        bugsgen.check(bugsgen.parse(JOINT + anchors), simulated())


def test_omissions_are_found_in_a_long_file_whose_times_are_apart_and_in_another_order():
    frame = table("omission")
    model, apart = bugsgen.parse(HEAD + CASES["omission"]), frame[["id", "item", "time"]][::-1]
    whole, joined = (
        bugsgen.read_data(frame, model),
        bugsgen.read_data(frame.drop(columns="time"), model, time_file=apart),
    )
    for side in whole.cells:
        np.testing.assert_array_equal(as_array(joined, side), as_array(whole, side))
