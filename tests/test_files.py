"""Other programs' files, and what real tests hold."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import ITEMS, simulated, structure

import bugsgen

FRAME = simulated(8).assign(id=[f"{number:03}" for number in range(8)])
WRITERS = {
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
    "titled.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2),
    "parquet": FRAME.to_parquet,
    "sav": lambda path: pyreadstat.write_sav(FRAME, path, variable_value_labels={"i1": {0: "no", 1: "yes"}}),
    "dta": lambda path: FRAME.to_stata(path, write_index=False),
}


def assert_same_data(ours, theirs):
    assert (ours.persons, ours.items) == (theirs.persons, theirs.items)
    for side, cells in theirs.cells.items():
        for field in ("person", "item", "value"):
            np.testing.assert_allclose(getattr(ours.cells[side], field), getattr(cells, field))


def read(source, **keys):
    return bugsgen.read_data(source, structure("ma_ms"), person="id", **keys)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_binary_file_gives_the_frames_data(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"data.{suffix}")
    assert_same_data(read(path), read(FRAME))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(bugsgen.DataError, match="cannot read"):
        read(path)


def test_a_workbook_with_two_sheets_is_refused(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as book:
        FRAME.to_excel(book, sheet_name="2025")
        FRAME.to_excel(book, sheet_name="2026")
    with pytest.raises(bugsgen.DataError, match="2 sheets"):
        read(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_names_the_key_that_settles_it(tmp_path, encoding):
    frame = FRAME.assign(id=FRAME["id"] + "é")
    frame.to_csv(path := tmp_path / "data.txt", index=False, sep="\t", encoding=encoding)
    with pytest.raises(bugsgen.DataError, match="set the data key encoding"):
        read(path)
    assert_same_data(read(path, encoding=encoding), read(frame))


@pytest.mark.parametrize("items", ["", "items i1 .. i3;"])
def test_a_transposed_qmatrix_is_the_same(folder, items):
    (folder / "q.csv").write_text("skill;i1;i2;i3\r\na;1;1;0\r\nb;0;1;1\r\n")
    (side,) = bugsgen.parse(f'{items} qmatrix Q from "q.csv"; accuracy ~ rasch(Q)').sides
    assert side.dimensions == ("a", "b")
    assert side.loadings(("i1", "i2", "i3")).tolist() == [[1, 0], [1, 1], [0, 1]]


def test_a_row_of_totals_is_no_person():
    times = FRAME.set_index("id").filter(like="_time")
    times.loc["Total"] = times.sum()
    with pytest.raises(bugsgen.DataError, match="row Total, column 'id': the row 'Total' sums"):
        read(FRAME, time_file=times)


def test_any_name_can_be_printed_where_the_locale_lacks_it(folder):
    (folder / "m.irt").write_text("qmatrix Q { 数学: i1, i2 }; accuracy ~ rasch(Q)", encoding="utf-8")
    command, env = (
        [sys.executable, "-m", "bugsgen", "check", "m.irt"],
        os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert "数学" in subprocess.run(command, env=env, capture_output=True).stdout.decode()


def odd():
    frame = simulated(60, missing=0).assign(i1=1, i2=np.nan, i2_time=np.nan, i3_time=20)
    frame["i4_time"] = np.exp(np.random.default_rng(1).normal(0, 0.3, 60))
    frame.loc[0, "i4_time"] = 1
    frame["i7"] = 2 * frame["i7"]
    frame.iloc[-1] = np.nan
    return frame


@pytest.mark.parametrize("engine", ["jags", pytest.param("nuts", marks=pytest.mark.slow)])
def test_odd_data_give_the_answer_that_they_support(engine):
    text = "accuracy ~ rasch; accuracy[i7] ~ partial_credit(categories=3); time ~ lognormal"
    model = bugsgen.parse(text + "; data { time_unit = seconds }; prior omega^-2 ~ inv_gamma(1, 1)")
    with pytest.warns(UserWarning) as caught:
        result = bugsgen.fit(model, odd(), engine=engine, chains=2, draws=300, seed=1, progress=False)
    warned = " ".join(str(each.message) for each in caught)
    assert all(doubt in warned for doubt in ("same accuracy on i1", "observed for i2", "same time on i3"))
    table = bugsgen.summary(result)
    assert np.isfinite(table).all(axis=None)
    assert table["q2.5"]["d[i1]"] > 2
    assert table["sd"]["d[i2]"] > 3 * table["sd"]["d[i5]"]
    assert table["mean"][["xi[i3]", "xi[i4]"]].tolist() == pytest.approx([np.log(20), 0], abs=0.2)
    assert table["q97.5"]["spacing[i7, 2]"] < -2  # the unused category is unlikely
    absent, variance = result["posterior"]["tau"][:, :, -1, 0], result["posterior"]["Sigma_person"][..., 1, 1]
    assert (absent.values**2 / variance.values).mean() == pytest.approx(1, abs=0.2)


def test_an_unused_category_is_refused_unless_it_is_stated():
    with pytest.raises(bugsgen.DataError, match=r"item 'i7' has the codes 0, 2.*categories and lowest"):
        bugsgen.check(bugsgen.parse("items i7; accuracy ~ graded"), odd())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("engine", ["jags", pytest.param("nuts", marks=pytest.mark.slow)])
def test_a_single_item_is_fitted_with_a_warning(engine):
    model = bugsgen.parse("items i5; accuracy ~ rasch; time ~ lognormal; data { time_unit = seconds }")
    with pytest.warns(UserWarning, match="has one item"):
        result = bugsgen.fit(model, odd(), engine=engine, chains=1, draws=300, seed=1, progress=False)
    expected = np.log(odd()["i5_time"]).mean()
    assert bugsgen.summary(result)["mean"]["xi[i5]"] == pytest.approx(expected, abs=0.1)
    assert ITEMS[4] in bugsgen.report(result)
