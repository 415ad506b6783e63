"""Damaged files, full disks and inputs beyond the limits: a message, and nothing lost."""

import resource
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import xarray as xr
from support import ROOT, simulated, structure

import bugsgen
from bugsgen.files import write_own

SAVED = (ROOT / "tests/fixtures/format1.nc").read_bytes()
SIMULATE = "items i1 .. i9; accuracy ~ rasch; simulate { mu_d = 0; var(d) = 1; var(theta) = 1; persons = "


def capped(limit, most, *arguments):
    """The command, under a cap on a resource and on time."""
    ran = subprocess.run(
        [sys.executable, "-m", "bugsgen", *arguments],
        preexec_fn=lambda: resource.setrlimit(limit, (most, most)),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False), ran.stderr
    return ran.stderr


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ("check", "items i1 .. i1000000000", "at most 100,000 items"),
        ("check", "data { missing_time = " + "[" * 50_000 + "]" * 50_000 + " }", "nested too deeply"),
        ("check", SIMULATE + "1000000000 }", "persons must be"),
        ("study", SIMULATE + "9 }; study {" + "".join(f"vary x{k} = 1, 2;" for k in range(60)) + "}", "grid"),
    ],
    ids=["range", "nesting", "persons", "grid"],
)
def test_input_beyond_the_limits_is_refused_in_little_memory(folder, command, text, cause):
    (folder / "m.irt").write_text(text)
    assert cause in capped(
        resource.RLIMIT_DATA, 2**30, command, "m.irt", *["-o", "out"] * (command == "study")
    )


@pytest.mark.parametrize("engine", ["jags", "nuts"])
def test_a_fit_that_cannot_fit_in_memory_is_refused(monkeypatch, engine):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=100_000))
    with pytest.raises(bugsgen.EngineError, match="this fit needs over"):
        bugsgen.fit(structure("ma_ms"), simulated(), engine=engine)


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "m.irt", "-o", ".", "--chains", "1", "--burnin", "9", "--draws", "300", "--ess", "1"],
        ["report", "m.nc", "-o", "page.html"],
    ],
)
def test_a_full_disk_costs_nothing_that_existed(folder, arguments):
    (folder / "m.nc").write_bytes(SAVED)
    write_own({folder / "page.html": "an earlier report"})
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "cannot write this file" in capped(resource.RLIMIT_FSIZE, 40_000, *arguments)
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_that_cannot_be_written_is_found_before_sampling(folder, cli, monkeypatch):
    monkeypatch.setattr(bugsgen, "fit", None, raising=False)
    ran = cli("fit", "m.irt", "-o", "data.csv/results")
    assert (ran.exit_code, "cannot write to this folder" in ran.stderr) == (1, True)


@pytest.mark.parametrize("command", [["summary"], ["compare"], ["score"], ["report", "-o", "page.html"]])
@pytest.mark.parametrize("damage", ["truncated", "empty", "text", "foreign", "later", "gutted"])
def test_a_file_that_is_not_a_whole_result_is_named(folder, cli, command, damage):
    path = folder / "fit.nc"
    path.write_bytes({"truncated": SAVED[:-999], "empty": b"", "text": b"a,b\n1,2\n"}.get(damage, SAVED))
    if damage in ("foreign", "later", "gutted"):
        attrs = {"foreign": {}, "later": {"bugsgen_format": 99}}.get(damage, bugsgen.load_result(path).attrs)
        xr.Dataset({"x": 1}, attrs=attrs).to_netcdf(path, engine="h5netcdf")
    ran = cli(*command, "fit.nc")
    assert (ran.exit_code, ran.stderr[:8]) == (1, "fit.nc: ")
