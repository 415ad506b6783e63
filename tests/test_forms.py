"""The files that people have give the same cells as a clean one, or are refused by name."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from tabling import JOINT, assert_cells, grid, read, saved

import bugsgen

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("error::bugsgen.DataWarning")]
FRAME = pd.DataFrame(
    {
        "id": ["007", "b", "c"],
        "a": [1, 0, np.nan],
        "b": [0, 1, 1],
        "a_time": [2.5, 10, 7],
        "b_time": [90.25, 3, np.nan],
    }
)
CELLS = FRAME[["a", "b"]], FRAME[["a_time", "b_time"]]
TIMEDELTAS = FRAME.assign(**{name: pd.to_timedelta(FRAME[name], unit="s") for name in CELLS[1]})
ALIGNED = (
    " id  a  b a_time b_time\n007  1  0    2.5  90.25 \n  b  0  1     10      3\n\n  c NA  1      7     NA\n"
)
WRITERS = {
    "d.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "table.txt": lambda path: FRAME.to_csv(path, sep=" ", na_rep="NA", index_label=False, quoting=2),
    "aligned.txt": lambda path: saved(path, ALIGNED),
    "bars.txt": lambda path: FRAME.to_csv(path, sep="|", index=False),
    "titled.csv": lambda path: saved(path, "Results, 2026\n" + FRAME.to_csv(index=False)),
    "d.zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "time.sav": lambda path: pyreadstat.write_sav(FRAME, path, variable_format={"a_time": "TIME11.2"}),
    "d.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "d.rds": lambda path: rdata.write_rds(path, FRAME.astype({"id": "category"})),
    "d.RData": lambda path: rdata.write_rda(path, {"exam": FRAME.astype({"id": "category"}), "year": 2026}),
    "durations.xlsx": lambda path: TIMEDELTAS.to_excel(path, index=False),
    "durations.csv": lambda path: TIMEDELTAS.to_csv(path, index=False),
    "durations.parquet": TIMEDELTAS.to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_cells(name):
    WRITERS[name](name)
    data = read(name, person="id")
    assert (data.persons, data.items) == (("007", "b", "c"), ("a", "b"))
    assert_cells(data, *CELLS)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_what_r_itself_saves():
    script = """
    exam <- data.frame(a = factor(c(1, 0, NA), c(1, 0)), b = c(FALSE, TRUE, TRUE))
    rownames(exam) <- c("x", "y", "z")
    exam$a_time <- as.difftime(c(2.5, 10, 7) / 60, units = "mins"); exam$b_time <- c(90.25, 3, NA)
    study <- list(Y = cbind(a = c(1L, 0L, NA), b = c(0L, 1L, 1L)), RT = cbind(c(2.5, 10, 7), c(90.25, 3, NA)))
    save(exam, study, file = "d.RData"); write.table(data.matrix(study$Y), "y.txt")
    """
    subprocess.run(["Rscript", "-e", script], check=True)
    with pytest.raises(
        bugsgen.DataError, match=r"3 tables with data \(exam, study\$Y, study\$RT\).*sheet = "
    ):
        read("d.RData")
    assert_cells(data := read("d.RData", sheet="exam"), *CELLS)
    assert data.persons == ("x", "y", "z")
    assert_cells(
        read("d.RData", time_file="d.RData", sheet={"file": "study$Y", "time_file": "study$RT"}), *CELLS
    )
    assert_cells(read("y.txt", "accuracy ~ rasch"), CELLS[0])


CODED = pd.DataFrame({"a": [1, 9, 0, 9.0], "a_time": [2, 3, 999, 4.0]})


@pytest.mark.parametrize(("name", "code"), [("d.sav", "9"), ("d.dta", ".a")])
def test_a_files_own_missing_codes_can_be_scored_and_never_vanish_unseen(name, code):
    if name == "d.sav":
        pyreadstat.write_sav(CODED, name, missing_ranges={"a": [9], "a_time": [{"lo": 900, "hi": 999}]})
    else:
        tagged = CODED.astype(object).mask(CODED > 8, "a")
        pyreadstat.write_dta(tagged, name, missing_user_values={"a": ["a"], "a_time": ["a"]})
    with pytest.warns(bugsgen.DataWarning) as caught:
        assert_cells(read(name), np.c_[[1, np.nan, 0, np.nan]], np.c_[[2, 3, np.nan, 4]])
    assert f"2 responses are missing because {name} says so of the codes {code};" in str(caught[0].message)
    assert len(caught) == 2
    assert_cells(read(name, "items a; accuracy ~ rasch", scores={0: 0, 1: 1, code: 0}), np.c_[[1, 0, 0, 0]])
    assert len(read(name, missing_response=code, missing_time=[999, code]).cells["time"]) == 3


def test_a_duration_keeps_its_own_unit_and_length():
    pyreadstat.write_sav(
        pd.DataFrame({"a_time": [90_000, 5.0]}), "d.sav", variable_format={"a_time": "TIME8"}
    )
    book = openpyxl.Workbook()
    for row in (["a_time"], [pd.Timedelta(hours=25)], [pd.Timestamp("00:00:05").time()]):
        book.active.append(row)
    book.save("d.xlsx")
    for name in ("d.sav", "d.xlsx"):
        assert grid(read(name, "time ~ lognormal", time_unit="ms"), "time")["a"].tolist() == pytest.approx(
            [90_000, 5]
        )


@pytest.mark.parametrize("cell", ["#VALUE!", "#DIV/0!", "=B2*1", "=SUM(B2:B2)"])
@pytest.mark.parametrize("column", ["a", "a_time", "id"])
def test_a_workbooks_errors_and_uncalculated_formulas_are_refused(cell, column):
    FRAME.assign(**{column: FRAME[column].astype(object).mask(FRAME.index == 1, cell)}).to_excel(
        "d.xlsx", index=False
    )
    with pytest.raises(
        bugsgen.DataError, match=f"d.xlsx:3, column '{column}': '.*' is a spreadsheet's error"
    ):
        read("d.xlsx", person="id")


def test_sheets_are_picked_by_name():
    with pd.ExcelWriter("d.xlsx") as book:
        pd.DataFrame({"item": ["b", "a"], "k": 1}).to_excel(book, sheet_name="Codebook", index=False)
        FRAME.to_excel(book, sheet_name="Results", index=False, startrow=1, startcol=1)
    with pytest.raises(bugsgen.DataError, match=r"2 sheets with data \(Codebook, Results\).*sheet = "):
        read("d.xlsx")
    with pytest.raises(bugsgen.DataError, match="did you mean 'Results'"):
        read("d.xlsx", sheet="Result")
    assert_cells(read("d.xlsx", sheet="results", person="id"), *CELLS)
    with pytest.raises(bugsgen.DataError, match="sheet would have no effect"):
        read("a,a_time\n1,2\n", sheet="Results")


def test_fixed_width_is_named_and_then_read():
    with pytest.raises(bugsgen.DataError, match=r"d\.csv:1: '01101' .* fixed-width .*widths = 5x1"):
        read("01101\n11000\n", "accuracy ~ rasch", header="none")
    with pytest.raises(bugsgen.DataError, match="fixed width, set the data key widths"):
        read("007 1 0\nAnn 01\nBob 1 1\n", "accuracy ~ rasch", header="none")
    model = "accuracy ~ rasch; data { header = none; person = 1; widths = 4, 3x1 }"
    data = read("007 1 0\nAnn 01\n", model)
    assert data.persons == ("007", "Ann")
    assert_cells(data, [[1, np.nan, 0], [0, 1, np.nan]])
    with pytest.raises(bugsgen.DataError, match=r"d\.csv:2: this line has 8 characters"):
        read("007 1 0\nAnn 0111\n", model)


def test_the_separator_is_not_swayed_by_a_cell_and_can_be_stated():
    model = "items a; accuracy ~ rasch"
    assert_cells(read("langs,a\nen,1\nen;de,0\nde,1\n", model), [[1], [0], [1]])
    assert_cells(read("langs,a\nen;fr,1\nen;de,0\n", model, separator=","), [[1], [0]])
    with pytest.raises(bugsgen.DataError, match="state its separator"):
        read("x:a\n0:1\n", model)


@settings(max_examples=60)
@given(st.data(), st.sampled_from([",", ";", "\t", " "]))
def test_a_wrong_cell_or_a_short_row_is_found_on_its_own_line(tmp_path_factory, data, separator):
    notes = data.draw(
        st.lists(st.sampled_from(["x", '"a\nb"', '"a,;\t b"', '"""q"""']), min_size=6, max_size=6)
    )
    rows = [
        separator.join([note, "1", "2"]) + data.draw(st.sampled_from(["\n", "\n\n", "\r\n"]))
        for note in notes
    ]
    at, fault = data.draw(st.integers(0, 5)), data.draw(st.sampled_from([["y", "7", "2"], ["y", "1"]]))
    above = separator.join(["note", "a", "a_time"]) + "\n" + "".join(rows[:at])
    path = saved(
        tmp_path_factory.getbasetemp() / "lines.csv",
        above + separator.join(fault) + "\n" + "".join(rows[at:]),
    )
    with pytest.raises(bugsgen.DataError, match=f"lines.csv:{above.count(chr(10)) + 1}[,:] "):
        read(path, "items a;" + JOINT)


def test_a_long_column_is_text_from_its_first_row(tmp_path):
    ids = [f"{row:06}" for row in range(270_000)] + ["x"]  # more than pandas parses at a time
    data = read("id,a\n" + ",1\n".join(ids) + ",0\n", "accuracy ~ rasch", person="id")
    assert data.persons == tuple(ids)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.xls", b"\xd0\xcf\x11\xe0", r"Excel workbook \(.xls\), which bugsgen does not read"),
        ("d.json.gz", gzip.compress(b"{}"), "this is JSON"),
        ("d.zip", b"PK", "an archive"),
        ("d.csv.gz", gzip.compress(b"a,b\n" * 99)[:20], "cannot read 'd.csv.gz'"),
        ("d.rds", b"a,b\n", "cannot read 'd.rds'"),
        ("d.sas7bdat", b"a,b\n", "cannot read 'd.sas7bdat'"),
        ("d.txt", "a,b\n1,0\n".encode("utf-16-le"), "set the data key encoding"),
        ("d.csv", b'a,a_time\n1,2\n0,"3\n1,4\n', "d.csv:3: .*quote is never closed"),
    ],
)
def test_anything_else_is_refused_by_name(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(bugsgen.DataError, match=message):
        read(name)


def test_arrays_hold_the_items_in_order():
    responses, times = (each.to_numpy() for each in CELLS)
    for items, expected in (("", ("1", "2")), ("items x, y;", ("x", "y"))):
        data = read(responses, items + JOINT, time_file=times)
        assert data.items == expected
        assert_cells(data, *CELLS)
    assert_cells(read(np.ma.masked_equal([[1, 9]], 9), "accuracy ~ rasch"), [[1, np.nan]])
    np.testing.assert_allclose(grid(read(times, "time ~ lognormal", time_unit="seconds"), "time"), times)
    with pytest.raises(bugsgen.DataError, match="2 columns for 3 items"):
        read(responses, "items x, y, z; accuracy ~ rasch")
