"""One suite over every target, run by the real tools where they are installed."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LONG, ROOT, STRUCTURES, assert_same_posterior, simulated, structure

import bugsgen
from bugsgen.model.layout import Layout
from bugsgen.rendering import number
from bugsgen.targets.datafiles import openbugs_list, r_dump, stan_json
from bugsgen.targets.tools import TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::bugsgen.ConvergenceWarning")
SHORT = {"burnin": 150, "draws": 30, "thin": 2, "seed": 1}
# NIMBLE compiles for a minute or more.
EVERY = [pytest.param(to, marks=pytest.mark.slow) if to in ("nimble", "stan") else to for to in TARGETS]


def has_r_package(name):
    command = ["Rscript", "-e", f"library({name})"]
    return shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0


def require(to):
    absent = {
        "openbugs": lambda: not shutil.which("OpenBUGSCli") and "OpenBUGSCli is not on PATH",
        "jags": lambda: not shutil.which("jags") and "jags is not on PATH",
        "nimble": lambda: not has_r_package("nimble") and "no Rscript with nimble is on PATH",
        "stan": lambda: not os.environ.get("CMDSTAN") and "CMDSTAN is not set",
    }[to]()
    if absent:
        pytest.skip(absent)


def execute(folder, to):
    ran = subprocess.run(TARGETS[to].command, shell=True, cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def collected(folder, model, frame, to, tuned=False, **lengths):
    """collect accepts a run only if the tool's deviance is ours."""
    require(to)
    bugsgen.generate(model, to, tuned=tuned, output=folder, data=frame, chains=1, seed=1, **lengths)
    execute(folder, to)
    return bugsgen.collect(folder)


def stanc(path):
    """The exit status and the warnings of Stan's compiler."""
    require("stan")
    command = [Path(os.environ["CMDSTAN"], "bin/stanc"), "--warn-uninitialized", path]
    ran = subprocess.run(command, capture_output=True, text=True)
    return ran.returncode, ran.stderr


def run(folder, to, name, frame, **keys):
    require(to)
    bugsgen.generate(structure(name), to, output=folder, data=frame, **keys)
    execute(folder, to)
    return bugsgen.collect(folder)


@pytest.fixture(scope="module", params=EVERY)
def finished(request, tmp_path_factory):
    """A finished run, with missing cells and no two array dimensions alike."""
    folder = tmp_path_factory.mktemp("a run") / request.param
    run(folder, request.param, "crossed", simulated(), **SHORT)
    return folder


@pytest.fixture
def moved(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / finished.name))


def outputs(folder):
    return sorted([*folder.glob("CODAchain*"), *folder.glob("chain*.csv")])


@pytest.mark.parametrize("to", ["openbugs", "nimble", "stan"])
@pytest.mark.parametrize("name", ["crossed", "priors", "ma_us"])
def test_code_is_as_reviewed(name, to):
    # Under an inverse Wishart, OpenBUGS reads the very code that JAGS does.
    path = ROOT / f"tests/golden/{name}.{'literal.jags' if to == 'openbugs' and name != 'ma_us' else to}"
    code = bugsgen.generate(structure(name), to)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(code)
    assert code == path.read_text()


def test_a_run_is_collected_as_fit_would_give_it(moved, cli):
    assert cli("collect", moved, "-o", moved / "fit.nc").exit_code == 3  # so few draws cannot converge
    result = bugsgen.load_result(moved / "fit.nc")
    posterior = result["posterior"]
    assert (result.attrs["engine"], result.attrs["thin"]) == (moved.name, 2)
    assert set(posterior.data_vars) == {*Layout(structure("crossed")).dims, "Cor_person", "Cor_item"}
    assert posterior["tau"].shape == (2, 30, 30, 3)
    assert not np.allclose(*posterior["xi"])
    # Were any array read in the wrong order, these would not follow the data.
    log_times = np.log(simulated().filter(like="_time"))
    np.testing.assert_allclose(posterior["xi"].mean(("chain", "draw")), log_times.mean(), atol=0.3)
    speed = posterior["tau"].mean(("chain", "draw", "speed"))
    assert np.corrcoef(speed, (log_times - log_times.mean()).mean(axis=1))[0, 1] < -0.8


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_truncated_run_is_refused(moved, kept):
    text = (path := outputs(moved)[-1]).read_bytes()
    path.write_bytes(text[: int(kept * len(text))])
    with pytest.raises(bugsgen.DataError, match="truncated" if kept else "has not written"):
        bugsgen.collect(moved)


@pytest.mark.parametrize("other", [simulated(seed=1), simulated(persons=31)], ids=["same size", "larger"])
def test_output_from_other_data_is_refused(moved, other):
    bugsgen.generate(structure("crossed"), moved.name, output=moved, data=other, **SHORT)
    with pytest.raises(bugsgen.DataError, match="other data"):
        bugsgen.collect(moved)


def test_edited_data_are_marked_but_other_line_endings_are_not(moved):
    text = (path := next(moved.glob("data.*"))).read_bytes()
    path.write_bytes(text.replace(b"\n", b"\r\n"))
    assert bugsgen.collect(moved)["posterior"].sizes["draw"] == 30
    path.write_bytes(text.replace(b"1, 1", b"1, 2", 1))
    edited = bugsgen.collect(moved)
    assert edited.attrs["edited"] == 1
    assert "xi[i7]" in bugsgen.summary(edited).index


def test_an_openbugs_run_from_the_prior_is_refused(tmp_path):
    require("openbugs")
    bugsgen.generate(structure("accuracy"), "openbugs", output=tmp_path, data=simulated(), **SHORT)
    # The responses go in a second file, with a number that OpenBUGS cannot read. It carries on.
    (tmp_path / "design.txt").write_text((tmp_path / "data.txt").read_text().split(",\nY=")[0] + ")")
    (tmp_path / "responses.txt").write_text("list(Y=c(1e-05))")
    script = (tmp_path / "script.txt").read_text()
    script = script.replace("modelData('data.txt')", "modelData('design.txt')\nmodelData('responses.txt')")
    (tmp_path / "script.txt").write_text(
        script.replace("modelUpdate(150)", "modelGenInits()\nmodelUpdate(150)")
    )
    execute(tmp_path, "openbugs")
    assert len(outputs(tmp_path)) == 2
    with pytest.raises(bugsgen.DataError, match="drew from the prior"):
        bugsgen.collect(tmp_path)


@pytest.mark.parametrize("name", STRUCTURES)
@pytest.mark.parametrize(("to", "tuned"), [("jags", False), ("jags", True), ("openbugs", False)])
def test_every_structure_runs_with_our_deviance(tmp_path, name, to, tuned):
    result = run(
        tmp_path, to, name, simulated(persons=11), tuned=tuned, burnin=600, draws=10, chains=1, seed=1
    )
    assert result["posterior"]["Sigma_person"].shape == (1, 10, *[len(structure(name).population.labels)] * 2)


@pytest.mark.parametrize("name", STRUCTURES)
def test_stan_code_compiles_without_a_warning(tmp_path, name):
    (tmp_path / "model.stan").write_text(bugsgen.generate(structure(name), "stan"))
    assert stanc(tmp_path / "model.stan") == (0, "")


def test_the_jags_files_load_from_rjags_as_the_readme_says(tmp_path):
    if not has_r_package("rjags"):
        pytest.skip("no Rscript with rjags is on PATH")
    bugsgen.generate(structure("crossed"), "jags", output=tmp_path, data=simulated(), **SHORT)
    first, second = TARGETS["jags"].advice.removeprefix("In R: ").split("\n")
    script = f"{first}; cat(dim({second}$state()[[1]]$person))"
    ran = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.endswith("30 5"), ran.stderr


@cache
def fitted(name):
    return bugsgen.fit(structure(name), simulated(persons=40), **LONG["nuts"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ua_us", "ma_us", "accuracy"])
@pytest.mark.parametrize("to", TARGETS)
def test_a_collected_run_agrees_with_fit(tmp_path, to, name):
    burnin, thin = {"nimble": (5000, 150), "stan": (500, 2)}.get(to, (1000, 32))
    if name == "ma_us":  # steps of one node at a time are slow over the variances of two short scales
        thin = {"nimble": 400, "stan": 2}.get(to, 50)
    theirs = run(tmp_path, to, name, simulated(persons=40), seed=1, burnin=burnin, draws=2000, thin=thin)
    assert_same_posterior(theirs, fitted(name))


@pytest.mark.slow
@pytest.mark.telling
def test_collect_sees_the_divergences_that_thinning_would_drop(tmp_path):
    """Without tuning, Stan's steps are far too long. The same seed gives the same iterations."""
    keys = {"burnin": 0, "chains": 1, "seed": 1}
    run(tmp_path / "all", "stan", "ua_us", simulated(), draws=60, **keys)
    thinned = run(tmp_path / "few", "stan", "ua_us", simulated(), draws=20, thin=3, **keys)
    every, few = (pd.read_csv(tmp_path / each / "chain1.csv", comment="#") for each in ("all", "few"))
    assert few["divergent__"].sum() == every["divergent__"].sum() > every["divergent__"][2::3].sum()
    np.testing.assert_array_equal(few["lp__"], every["lp__"][2::3])
    assert "followed a divergence" in thinned.attrs["diagnosis"]
    (path := tmp_path / "few/chain1.csv").write_text(path.read_text().replace("thin = 1", "thin = 3"))
    with pytest.warns(UserWarning, match="Stan thinned this run itself"):
        assert "cannot be seen" in bugsgen.collect(tmp_path / "few").attrs["diagnosis"]


@pytest.mark.parametrize("name", ["tuned1", "anchored1"])
def test_a_folder_of_format_1_is_collected_with_its_own_priors(name):
    result = bugsgen.collect(ROOT / "tests/fixtures" / name)
    assert "prior Sigma_item ~ inv_wishart(identity, df=2)" in result.attrs["model"]
    assert result["posterior"]["Sigma_item"].shape == (1, 8, 2, 2)
    assert {"mu_d", "Cor_item[d, xi]"} <= set(bugsgen.summary(result).index)


def test_a_folder_of_format_2_is_collected_with_its_occasions_and_covariates():
    result = bugsgen.collect(ROOT / "tests/fixtures/growth2")
    assert result["posterior"]["tau"].shape == (1, 8, 5, 3, 1)
    assert {"mu_tau_slope[general]", "beta_time[mode=screen]"} <= set(bugsgen.summary(result).index)


def test_generate_tuned_prints_what_fit_runs_when_the_data_name_the_items(folder, cli):
    text = 'data { file = "data.csv"; time_unit = seconds }; accuracy ~ rasch; fix d from "anchors.csv"'
    (folder / "m.irt").write_text(text)
    pd.DataFrame({"item": [f"i{at}" for at in range(1, 8)], "d": 0.5}).to_csv("anchors.csv", index=False)
    result = bugsgen.fit(bugsgen.load("m.irt"), chains=1, burnin=0, draws=8, progress=False)
    assert cli("generate", "m.irt", "--tuned").stdout == result.attrs["code"]


def test_array_order():
    values = {"x": np.array([[1, 2, 3], [4, 5, 6]]), "one": np.array([7]), "n": np.array(1e-5)}
    assert openbugs_list(values) == (
        "list(\nx=structure(.Data=c(1, 2, 3, 4, 5, 6), .Dim=c(2, 3)),\n"
        "one=c(7),\nn=1.000000000000000E-05\n)\n"
    )
    assert r_dump(values).startswith('"x" <- structure(c(1, 4, 2, 5, 3, 6), .Dim=c(2, 3))\n')
    assert json.loads(stan_json(values)) == {"x": [[1, 2, 3], [4, 5, 6]], "one": [7], "n": 1e-5}


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_in_code_are_exact_and_suit_openbugs(value):
    text = number(value)
    assert float(text) == value
    assert "e" not in text
    assert "." in text or abs(int(text)) < 2**31


def test_default_lengths_are_the_papers_and_thin_a_large_output(tmp_path):
    for persons, draws, thin in ((30, 5000, 1), (3000, 384, 13)):
        bugsgen.generate(structure("ma_ms"), "openbugs", output=tmp_path, data=simulated(persons))
        script = (tmp_path / "script.txt").read_text().splitlines()
        assert {"modelCompile(2)", "modelUpdate(5000)", f"modelUpdate({draws}, {thin})"} <= set(script)


@pytest.mark.parametrize("to", TARGETS)
def test_users_names_stay_text_and_out_of_every_script(tmp_path, to):
    hostile = '=1+1\'); system("x") #'
    frame = pd.DataFrame({hostile: [1, 0], "b": [0, 1]})
    bugsgen.generate(bugsgen.parse("accuracy ~ rasch"), to, output=tmp_path, data=frame)
    assert "'" + hostile in pd.read_csv(tmp_path / "index.csv")["name"].tolist()
    for path in set(tmp_path.iterdir()) - {tmp_path / "index.csv", tmp_path / "bugsgen.npz"}:
        assert "system(" not in path.read_text()
        assert str(tmp_path) not in path.read_text()


def test_an_edited_file_is_never_overwritten(folder, cli):
    assert cli("generate", "m.irt", "-o", "out").exit_code == 0
    (folder / "out/model.bug").write_text("my own work")
    outcome = cli("generate", "m.irt", "-o", "out")
    assert (outcome.exit_code, (folder / "out/model.bug").read_text()) == (1, "my own work")
    assert "would be lost" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "m.irt", "--to", "stan", "--tuned"], "Stan has no tuned form"),
        (["generate", "m.irt", "--draws", "10"], "no effect without a folder"),
        (["collect", ".", "-o", "fit.nc"], "not a folder from `bugsgen generate -o`"),
    ],
)
def test_refusals_give_the_reason(folder, cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.exit_code == 1
    assert message in outcome.stderr
