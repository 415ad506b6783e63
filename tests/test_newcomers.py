"""New persons are read by the coding of the fit, and scored from what they have."""

import numpy as np
import pandas as pd
import pytest
from support import ITEMS, result_from, simulated
from tabling import JOINT, saved

import bugsgen
from bugsgen.likelihood.preparation import design_for

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore:Not converged")]
FRAME = simulated(missing=0)
TIMES = [f"{item}_time" for item in ITEMS]
NEW = FRAME.head(4)


def fitted(model=JOINT, source=FRAME, **keys):
    model = bugsgen.parse(model)
    return result_from(design_for(model, bugsgen.read_data(source, model, **keys)), spread=0)


@pytest.mark.parametrize(("factor", "unit"), [(1000, "ms"), (1 / 60, "minutes")])
@pytest.mark.filterwarnings("ignore:a typical time")
def test_times_in_another_unit_are_refused_until_it_is_stated(cli, factor, unit):
    bugsgen.save_result(result := fitted(), "m.nc")
    NEW.assign(**NEW[TIMES] * factor).to_csv("new.csv", index=False)
    ran = cli("score", "m.nc", "new.csv")
    assert (ran.exit_code, "--time-unit" in ran.stderr, ran.stdout) == (1, True, "")
    pd.testing.assert_frame_equal(
        bugsgen.score(result, "new.csv", time_unit=unit), bugsgen.score(result, NEW)
    )


@pytest.mark.parametrize(
    ("absent", "family"),
    [(TIMES, "lognormal"), (["i7", "i7_time"], "lognormal"), (TIMES, "gamma")],
)
def test_an_absent_column_is_a_column_of_missing_cells(absent, family):
    result = fitted(JOINT.replace("lognormal", family))
    # Beside a person who has everything, those with gaps are scored by the ordinary way.
    gaps = NEW.assign(**dict.fromkeys(absent, np.nan))
    expected = bugsgen.score(result, pd.concat([gaps, NEW[:1]], ignore_index=True))[:4]
    with pytest.warns(bugsgen.DataWarning, match="has no .* for i.*; the scores rest on the rest"):
        short = bugsgen.score(result, NEW.drop(columns=absent))
    for scores in (short, bugsgen.score(result, gaps)):
        np.testing.assert_allclose(
            scores.filter(regex="_mean|_sd"), expected.filter(regex="_mean|_sd"), atol=0.1
        )
    with pytest.raises(bugsgen.DataError, match="every accuracy cell is missing"):
        bugsgen.score(result, NEW[TIMES])


@pytest.mark.parametrize("time", ["{item}", "in_order"])
def test_responses_are_not_taken_for_the_times_that_were_kept_apart(time):
    result = fitted(source=FRAME[ITEMS], time_file=FRAME[TIMES].set_axis(ITEMS, axis=1), time=time)
    with pytest.warns(bugsgen.DataWarning, match="has no times"):
        scores = bugsgen.score(result, NEW[ITEMS])
    pd.testing.assert_frame_equal(scores, bugsgen.score(fitted(), NEW.assign(**dict.fromkeys(TIMES, np.nan))))


def test_a_result_remembers_the_coding_but_no_rows_to_skip():
    def german(frame):
        cells = frame.assign(**(frame[TIMES] * 1000).map(lambda ms: f"{ms:,.0f}".replace(",", ".")))
        return cells.rename(columns=lambda name: f"X{name}").astype({f"X{item}": int for item in ITEMS})

    keys = {
        "response": {item: f"X{item}" for item in ITEMS},
        "time": {item: f"X{item}_time" for item in ITEMS},
        "thousands": ".",
        "time_unit": "ms",
        "skip_last": 1,
    }
    result = fitted(source=saved("old.csv", german(FRAME).to_csv(sep=";", index=False) + "Mean\n"), **keys)
    scores = bugsgen.score(result, saved("new.csv", german(NEW).to_csv(sep=";", index=False)))
    np.testing.assert_allclose(scores.iloc[:, :-1], bugsgen.score(fitted(), NEW).iloc[:, :-1], atol=1e-3)


def test_a_fixed_width_file_is_read_as_that_of_the_fit_and_whole():
    rows = "".join(f"{row:03}{row % 2}{row // 2 % 2}1\n" for row in range(9))
    result = fitted("accuracy ~ rasch", saved("old.dat", rows), header="none", person=1, widths="3 3x1")
    assert bugsgen.score(result, saved("new.dat", "007101\n")).index.tolist() == ["007"]
    result = fitted("accuracy ~ rasch", saved("old.csv", "1,0,1\n0,1,1\n"), header="none")
    with pytest.raises(bugsgen.DataError, match="unknown column '3'"):
        bugsgen.score(result, saved("new.csv", "1,0\n"))
