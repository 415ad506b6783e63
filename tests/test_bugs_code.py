"""BUGS code that people wrote: its translation, and its posterior against quadrature."""

import subprocess

import arviz as az
import numpy as np
import pytest
from family_cases import case
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import simulated, structure
from test_targets import execute, require

import bugsgen
from bugsgen.bugs.program import Program
from bugsgen.bugs.translation import Translation
from bugsgen.engines import written
from bugsgen.language.syntax import Source
from bugsgen.targets.outputs import read_coda

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"chains": 1, "seed": 1, "progress": False}

# Each parameter has a posterior of its own, so one run tests every difference.
MODEL = """# A study of nothing
model;
{
  for (i in 1 : N - 1) {  # the last is left out
    t[i] ~ dexp(rate) C(limit[i], )
    z[i] <- log(w[i]) ; z[i] ~ dnorm(var, 4)
    n[i] <- wrong[i] + right[i]
    right[i] ~ dbin(p, n[i])
    nothing[i] <- 0
    nothing[i] ~ dloglik(like[i])
    like[i] <- -abs(w[i] - median)
    tries[i] ~ dgeom(chance)
  }
  rate ~ dgamma(2, 1)
  var ~ dflat()
  p ~ dbeta(1, 1)
  median ~ dnorm(0, 0.1) I(1, )
  chance ~ dunif(0, 1)
  cut ~ dnorm(centre, 1) I(  # not a truncation, as its mean is unknown
     1, )
  centre ~ dnorm(0, 1)
  second <- ranked(w[], 2) + 0 * p
  place <- rank(w[], 1) + gammap(2, 1.5) + 0 * p
  b[1] <- 0
  b[2] ~ dnorm(b[1], 1)
}
"""
DATA = {
    "N": 5,
    "t": [0.5, np.nan, 1, np.nan],
    "limit": [2, 2, 2, 3],
    "w": [3, 0.5, 1, 2],
    "wrong": [1, 0, 2, 4],
    "right": [3, 5, 2, 1],
    "tries": [1, 4, 2, 6],
}


def translation(text, data=None):
    return Translation(Program(Source(text, "m.txt")), data or {})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    (path := tmp_path_factory.mktemp("bugs") / "study.txt").write_text(MODEL)
    return path


@pytest.fixture(scope="module")
def result(model):
    with pytest.warns(UserWarning, match=r"study.txt:15:9: .*dflat\(\) became a normal"):
        return bugsgen.run(model, DATA, {"cut": 2}, draws=8000, **QUICK)


def test_each_posterior_is_that_of_quadrature(result):
    x, w = np.linspace(-6, 12, 18001), np.array(DATA["w"])[:, None]
    densities = {
        "rate": stats.gamma.pdf(x, 2 + 2, scale=1 / (1 + 1.5 + 5)),
        "var": stats.norm.pdf(x, np.log(w).mean(), 0.25),
        "p": stats.beta.pdf(x, 12, 8),
        "median": stats.norm.pdf(x, 0, 10**0.5) * np.exp(-abs(w - x).sum(axis=0)) * (x > 1),
        "chance": stats.beta.pdf(x, 5, 10),
        "centre": stats.norm.pdf(x) * stats.norm.sf(1 - x),
        "b[2]": stats.norm.pdf(x),
    }
    table = bugsgen.summary(result)
    for name, density in densities.items():
        mean = np.average(x, weights=density)
        sd = np.average((x - mean) ** 2, weights=density) ** 0.5
        assert table["mean"][name] == pytest.approx(mean, abs=0.1 * sd), name
        assert table["sd"][name] == pytest.approx(sd, rel=0.07), name
    last = result["posterior"].isel(chain=0, draw=-1)
    assert (last["second"], last["place"]) == (1, pytest.approx(4 + stats.gamma.cdf(1.5, 2)))
    assert result["posterior"]["t"].sel(t_dim_0=4).min() > 3
    assert {"t[2]", "like[1]"} < set(table.index)
    assert not {"t[1]", "b[1]", "z[1]"} & set(table.index)


def test_the_code_keeps_every_comment_and_explains_every_change(model):
    lines = bugsgen.translate(model, DATA).splitlines()
    for comment in ("# A study of nothing", "# the last is left out", "# not a truncation, as its mean"):
        assert any(comment in line for line in lines)
    changed = [line for line in lines if line not in MODEL.splitlines() and line.strip()]
    assert [line for line in changed if "# bugsgen: " not in line] == ["data {", "model"]


def test_code_that_is_plainly_jagss_stays_as_it_is():
    text = "var x[3];\ndata { n = 2 }\nmodel {\n for (i in 1:n-1) { x[i+1] ~ dnorm(0, 2^-2) } /* a */\n}\n"
    assert translation(text).code == text


def test_summary_and_arviz_take_the_result_and_other_commands_say_why_not(result, cli, tmp_path):
    bugsgen.save_result(result, path := tmp_path / "fit.nc")
    assert az.summary(bugsgen.load_result(path), var_names=["rate"], round_to="none")["mean"].item() == (
        pytest.approx(bugsgen.summary(path)["mean"]["rate"])
    )
    tables = (["summary", "--table", name] for name in ("items", "person_covariance", "ppp", "persons"))
    for command in (["compare"], ["score"], ["report", "-o", tmp_path / "r.html"], *tables):
        ran = cli(*command, path)
        assert (ran.exit_code, "needs a declared model" in ran.stderr) == (1, True)


def test_nodes_beyond_the_budget_are_named(model, monkeypatch):
    monkeypatch.setattr(written, "BUDGET_BYTES", 8 * 10 * 15)
    with pytest.warns(UserWarning, match="were not kept: like$"):
        assert "rate" in bugsgen.run(model, DATA, {"cut": 2}, draws=10, **QUICK)["posterior"]


def test_a_translated_folder_runs_in_jags(model, tmp_path):
    require("jags")
    bugsgen.translate(model, DATA, {"cut": 2}, output=tmp_path)
    subprocess.run(["jags", "script.jags"], cwd=tmp_path, check=True, capture_output=True)
    assert read_coda(tmp_path, 2)["p", ()].mean() == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize(
    ("body", "place", "cause"),
    [
        ("y ~ dnorm(m, 1)\n  m <- cut(a)", "3:8", "cut has no faithful translation"),
        ("u[1:3] ~ car.normal(a[], w[], n[], 1)", "2:10", "no spatial distributions"),
        ("y[1:2] ~ dmnorm(m[], P[,]) I(0, )", "2:28", "cannot bound dmnorm"),
        ("y ~ dnorm(0 1)", "2:13", "expected .*, not '1'"),
        ("y <- " + "(" * 10**5, "2:55", "nested too deeply"),
        ("y ~ dnorm(0, 1) }\nlist(y = 1)", "3:1", "files of their own"),
        ("z <- 2 * y; z ~ dnorm(m, 1)\n m ~ dnorm(\n  0, unknown)", "4:3", "JAGS says: .*unknown"),
        ("y ~ dbin(p, 2)\n  p ~ dunif(0, 1)", "2:1", "JAGS says: .*y"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_users_line(tmp_path, body, place, cause):
    (path := tmp_path / "m.txt").write_text(f"model {{\n{body}\n}}")
    with pytest.raises(bugsgen.ModelError, match=f"m.txt:{place}: .*{cause}"):
        bugsgen.run(path, {"y": 3}, draws=10, **QUICK)


def test_a_run_from_the_prior_is_refused(model):
    with pytest.raises(bugsgen.DataError, match="from the prior"):
        model.with_name("m.txt").write_text("model { y ~ dnorm(m, 1) m ~ dnorm(0, 1) }")
        bugsgen.run(model.with_name("m.txt"), {"Y": 1})


def test_a_missing_code_does_not_pass_through_a_conjugate_sampler(tmp_path):
    (path := tmp_path / "m.txt").write_text("model { for (i in 1:9) { y[i] ~ dbern(p) } p ~ dbeta(9, 9) }")
    with pytest.raises(bugsgen.EngineError, match="impossible under their distribution"):
        bugsgen.run(path, {"y": [0] * 8 + [9]}, draws=10, **QUICK)


def test_an_impossible_start_gives_way_to_another_with_a_warning(tmp_path):
    (path := tmp_path / "m.txt").write_text("model { y ~ dbern(p) logit(p) <- m m ~ dnorm(0, 1) }")
    with pytest.warns(UserWarning, match="all chains began at JAGS's own"):
        assert bugsgen.run(path, {"y": 0}, {"m": 50}, draws=500, **QUICK)["posterior"]["m"].mean() < -0.2


PIECES = [*"(){}[],;:~-+*1x\n#", "<-", "for", " in ", "T(", "C(", "dflat()", "var", "log", "ranked("]


@given(
    st.integers(0, len(MODEL)), st.integers(0, 20), st.lists(st.sampled_from(PIECES), max_size=3), st.text()
)
def test_any_text_gives_code_or_an_error_with_a_place(at, cut, pieces, noise):
    for text in (MODEL[:at] + "".join(pieces) + MODEL[at + cut :], noise):
        try:
            found = translation(text)
        except bugsgen.ModelError as error:
            assert error.place.line >= 1
        else:
            assert max(found.origins) == len(found.source.text.split("\n"))


def test_an_edited_folder_keeps_its_names_under_run_and_collect(tmp_path, cli):
    require("jags")
    bugsgen.generate(structure("ma_us"), output=tmp_path, data=simulated(), burnin=50, draws=40, seed=1)
    code = (path := tmp_path / "model.bug").read_text()
    assert "notation" in code  # in a comment, which does not make it a working node
    path.write_text(code.replace("model {", "model {\n  gap.d <- d[7] - d[1]\n  notation <- d[2]"))
    (script := tmp_path / "script.jags").write_text(
        script.read_text().replace("monitor d,", "monitor gap.d\nmonitor notation\nmonitor d,")
    )
    execute(tmp_path, "jags")
    ran = cli("run", tmp_path, "-o", tmp_path / "run.nc", "--draws", 40, "--burnin", 50, "--chains", 2)
    assert (ran.exit_code, "(edited)" in ran.stdout) == (3, True)
    for result in (bugsgen.load_result(tmp_path / "run.nc"), bugsgen.collect(tmp_path)):
        posterior, table = result["posterior"], bugsgen.summary(result)["mean"]
        assert result.attrs["edited"] == 1
        assert posterior["theta"].dims[2:] == ("person", "ability")
        assert table["gap.d"] == pytest.approx(table["d[i7]"] - table["d[i1]"], abs=1e-4)
        assert table["notation"] == pytest.approx(table["d[i2]"], abs=1e-4)


@pytest.mark.parametrize("name", ["anchored", "weibull"])
def test_an_unedited_folder_gives_a_whole_result(tmp_path, name):
    model, data = case(name, persons=20)
    bugsgen.generate(model, "openbugs", output=tmp_path, data=data)
    result = bugsgen.run(tmp_path, burnin=50, draws=20, **QUICK)
    assert np.isfinite(bugsgen.score(result).drop(columns="using")).all(axis=None)
