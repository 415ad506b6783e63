import io
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from support import ROOT

import bugsgen

SHORT = ("--chains", 2, "--burnin", 20, "--draws", 20)


def test_check_describes_model_and_data(folder, cli):
    outcome = cli("check", "m.irt")
    assert outcome.exit_code == 0
    for expected in ("logit P(Y[n,i] = 1) = sum_k q[i,k] theta[n,k] + d[i]", "nu=2", "30 persons, 7 items"):
        assert expected in outcome.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["check", "absent.irt"], 1, "cannot read 'absent.irt'"),
        (["check", "data.csv"], 1, "data.csv:1:1: unknown statement"),
        (["check", "m.irt", "--model", "x"], 1, "unknown model 'x'"),
        (["fit", "m.irt", "-o", "out", "--data", "m.irt"], 1, "m.irt"),
        (["fit", "m.irt", "-o", "data.csv/out"], 1, "cannot write to this folder"),
        (["fit", "m.irt", "-o", "out", "--chains", "0"], 2, "--chains"),
        (["summary", "data.csv"], 1, "not a whole netCDF file"),
    ],
)
def test_bad_input_gets_a_message(folder, cli, arguments, status, message):
    outcome = cli(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (status, "")
    assert message in outcome.stderr


def test_check_and_generate_import_nothing_heavy(folder):
    script = """
import sys
sys.modules.update(dict.fromkeys(["pyjags", "arviz", "xarray", "pandas"]))
from bugsgen.cli import main
main(["generate", "m.irt"], standalone_mode=False)
del sys.modules["pandas"]
main(["check", "m.irt"], standalone_mode=False)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout.startswith(bugsgen.generate(bugsgen.load("m.irt")))


def test_an_unconverged_run_is_saved_but_never_over_a_converged_one(folder, cli):
    short = cli("fit", "m.irt", "-o", "out", *SHORT)
    assert short.exit_code == 3
    assert "Worst: " in short.stderr
    assert cli("fit", "m.irt", "-o", "out", "--chains", 2, "--ess", 20, "--seed", 1).exit_code == 0
    good = (folder / "out/m.nc").read_bytes()
    assert cli("fit", "m.irt", "-o", "out", *SHORT).exit_code == 3
    assert sorted(os.listdir("out")) == ["m.nc", "m.unconverged.nc"]
    assert (folder / "out/m.nc").read_bytes() == good
    printed = pd.read_csv(io.StringIO(cli("summary", "out/m.nc", "--csv").stdout), index_col=0)
    pd.testing.assert_frame_equal(printed, bugsgen.summary("out/m.nc"))


def test_a_script_needs_no_main_guard(folder):
    script = "from bugsgen import *; print(fit(load('m.irt'), chains=1, burnin=0, draws=9).posterior.d.shape)"
    (folder / "script.py").write_text(script)
    assert (
        subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "(1, 9, 7)\n"
    )


def alive(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if running(process)]


@pytest.mark.parametrize(
    ("event", "status"), [("SIGINT", 3), ("SIGTERM", 3), ("dead_worker", 1), ("dead_parent", -9)]
)
def test_a_broken_run_keeps_its_draws_and_leaves_nothing_behind(folder, event, status):
    (folder / "out").mkdir()
    (folder / "out/m.nc").write_text("an earlier result")
    arguments = ["fit", "m.irt", "-o", "out", "--chains", "2", "--burnin", "0", "--draws", "100000"]
    run = psutil.Popen(
        [sys.executable, "-m", "bugsgen", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    # A worker starts in less time than the command did, however slow the machine is.
    while (
        len(workers := [each for each in run.children() if each.cpu_times().user > run.cpu_times().user]) < 2
    ):
        assert run.poll() is None
        time.sleep(0.1)
    family = run.children(recursive=True)
    if event.startswith("SIG"):
        os.killpg(run.pid, getattr(signal, event))
    else:
        (workers[0] if event == "dead_worker" else run).kill()
    messages = run.communicate(timeout=60)[1]
    for _ in range(100):
        time.sleep(0.1 * bool(alive(family)))
    assert (run.returncode, alive(family)) == (status, []), messages
    assert "Traceback" not in messages
    assert (folder / "out/m.nc").read_text() == "an earlier result"
    if event != "dead_parent":
        assert sorted(os.listdir("out")) == ["m.nc", "m.partial.nc"]
        assert bugsgen.load_result("out/m.partial.nc")["posterior"]["d"].notnull().all()


@pytest.mark.slow
def test_the_example_converges_and_recovers_its_true_values(tmp_path, cli):
    assert cli("fit", ROOT / "examples/quickstart/quickstart.irt", "-o", tmp_path).exit_code == 0
    estimates = bugsgen.summary(tmp_path / "quickstart.nc")
    truth = pd.Series(
        {
            "Sigma_person[theta[algebra], theta[algebra]]": 1,
            "Sigma_person[tau[geometry], tau[geometry]]": 0.25,
            "Cor_person[tau[algebra], tau[geometry]]": 0.6,
            "Cor_person[theta[algebra], tau[algebra]]": -0.4,
            "omega[i1]": 2,
        }
    )
    assert (((estimates["mean"] - truth) / estimates["sd"]).dropna().abs() < 3).sum() == len(truth)
