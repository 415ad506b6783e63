"""bugsgen never destroys a file that it did not write, or a finished fit of something else."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import result_from, simulated, structure
from tabling import grid, saved

import bugsgen
from bugsgen.files import set_edited_aside, write_own
from bugsgen.likelihood.preparation import design_for
from bugsgen.saving import keep

pytestmark = pytest.mark.usefixtures("folder")
SIMULATE = """items i1 .. i3; accuracy ~ rasch; time ~ lognormal
simulate { persons = 40; missing = 0.9; d = 0; xi = 3; omega = 2; Sigma_person = [[1, 0], [0, 1]] }\n"""


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(cli, *arguments):
    before, ran = contents(), cli(*arguments)
    return (ran.exit_code, "would be lost" in ran.stderr, contents()) == (1, True, before)


def test_simulate_replaces_only_its_own_unedited_files(cli):
    saved("s.irt", SIMULATE)
    assert cli("simulate", "s.irt", "-o", "data.tsv").exit_code == 0
    assert refused(cli, "simulate", "s.irt", "-o", "data.csv")
    first = Path("data.tsv").read_text()
    assert cli("simulate", "s.irt", "-o", "data.tsv").exit_code == 0
    assert Path("data.tsv").read_text() != first
    saved("data.model.irt", Path("data.model.irt").read_text() + "# my note\n")
    assert refused(cli, "simulate", "s.irt", "-o", "data.tsv")


@pytest.mark.parametrize("name", ["s.csv", "s.tsv", "s.txt"])
@pytest.mark.parametrize(
    "keys",
    [
        "",
        "scores = {Y: 1}",
        'response = {i1: a, i2: "b;c", i3: d}',
        'decimal = ","; skip = 2; time_unit = ms',
    ],
)
def test_simulate_writes_what_it_can_read_back(name, keys):
    drawn = bugsgen.simulate(bugsgen.parse(SIMULATE + f"data {{ {keys} }}"), seed=4, output=name).data
    read = bugsgen.read_data(None, bugsgen.load("s.model.irt"))
    assert grid(drawn).iloc[-1].isna().all()  # a last row with nothing in it is the likeliest to be lost
    for side in drawn.cells:
        np.testing.assert_allclose(grid(read, side), grid(drawn, side))


def test_simulate_refuses_a_format_that_it_does_not_write():
    with pytest.raises(bugsgen.DataError, match=r"end the name in \.csv"):
        bugsgen.simulate(bugsgen.parse(SIMULATE), output="s.xlsx")


def fitted(name="ua_us", seed=0, converged=True):
    result = result_from(design_for(structure(name), simulated(seed=seed)))
    result.attrs["converged"] = int(converged)
    return result


def test_report_and_score_replace_only_their_own_unedited_files(cli, monkeypatch):
    for figure in ("ability_against_speed", "curves_and_information", "traces"):
        monkeypatch.setattr(f"bugsgen.reporting.figures.{figure}", lambda *_: "")  # they take seconds
    bugsgen.save_result(fitted(), "m.nc")
    report, score = ("report", "m.nc", "-o", "r.html", "--tables", "t"), ("score", "m.nc", "-o", "s.csv")
    assert [cli(*command).exit_code for command in (report, report, score, score)] == [0] * 4
    for name, command in (("t/model_items.csv", report), ("s.csv", score)):
        saved(name, Path(name).read_text() + "my note\n")
        assert refused(cli, *command)
    assert refused(cli, "report", "m.nc", "-o", saved("mine.html", "<p>mine</p>"))


@pytest.mark.parametrize("converged", [True, False])
@pytest.mark.parametrize("other", [{"seed": 1}, {"name": "ma_us"}])
def test_a_finished_fit_of_something_else_is_kept_under_a_side_name(other, converged):
    os.mkdir("out")
    path = Path("out/m.nc")
    assert (
        keep(fitted(converged=converged), path) == keep(fitted(converged=converged), path) == f"Saved {path}"
    )
    earlier, later = path.read_bytes(), fitted(**other)
    assert "is now out/m.earlier.nc" in keep(later, path)
    assert sorted(os.listdir("out")) == ["m.earlier.nc", "m.nc"]
    assert Path("out/m.earlier.nc").read_bytes() == earlier
    assert bugsgen.load_result(path)["posterior"].equals(later["posterior"])


def test_a_file_that_is_no_result_stays_where_it_is():
    assert keep(fitted(), Path(saved("m.nc", "mine"))) == "Saved m.new.nc; m.nc is left as it was"
    assert Path("m.nc").read_text() == "mine"


def test_a_signal_waits_until_the_fit_is_saved(monkeypatch):
    def save_under_fire(result, path):
        signal.raise_signal(signal.SIGINT)
        bugsgen.save_result(result, path)

    monkeypatch.setattr("bugsgen.saving.save_result", save_under_fire)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            keep(fitted(), Path("m.nc"))
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert bugsgen.load_result("m.nc").attrs["name"] == "model"


def run_script(script):
    return subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize("module", ["click", "wave"])
def test_ctrl_c_during_an_import_gives_no_traceback(module):
    ran = run_script(f"""
import bugsgen, runpy, signal, sys, time
bugsgen.check = lambda *_: (__import__("wave"), [time.sleep(0.01) for _ in range(3000)])
class Interrupter:
    def find_spec(self, name, *_):
        if name == "{module}":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("as a compiled module reports it")
sys.meta_path.insert(0, Interrupter())
sys.argv[1:] = ["check", "m.irt"]
runpy.run_module("bugsgen", run_name="__main__")
""")
    assert (ran.returncode, ran.stderr.strip()) == (1, "Aborted!")


def test_a_worker_that_is_still_loading_is_deaf_to_signals():
    ran = run_script("""
import os, signal, time
from bugsgen.engines.processes import worker_pool
pool = worker_pool(1)
future = pool.submit(abs, -1)
while not future.done():
    for number in (signal.SIGINT, signal.SIGTERM):
        os.kill(*pool._processes, number)
    time.sleep(0.01)
print(future.result())
""")
    assert (ran.stdout, ran.stderr) == ("1\n", "")


def test_an_edited_file_can_be_set_aside_where_long_work_must_not_be_refused():
    paths = [Path("edited.csv"), Path("own.csv")]
    write_own(dict.fromkeys(paths, "first"))
    saved("edited.csv", "mine")
    with pytest.warns(UserWarning, match="kept as edited.earlier.csv"):
        set_edited_aside(paths)
    write_own(dict.fromkeys(paths, "second"))
    texts = {path.name: path.read_text() for path in Path().glob("[eo]*.csv")}
    assert texts == {"edited.csv": "second", "own.csv": "second", "edited.earlier.csv": "mine"}
