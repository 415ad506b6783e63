"""Simulated data, and studies that are broken off, extended, replayed and run on a cluster."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import special, stats
from support import ROOT, result_from

import bugsgen
from bugsgen.analysis.posterior import Posterior
from bugsgen.likelihood.preparation import design_for
from bugsgen.studies import replication
from bugsgen.studies.plan import Plan
from bugsgen.studies.recovery import recovery
from bugsgen.studies.tabulation import tabulate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DESIGN = """
qmatrix Q { a: i1 .. i3; b: i4 .. i6 }
accuracy ~ rasch
model two { time ~ lognormal(Q) }
model one { time ~ lognormal }
sample { chains = 1; burnin = 30; draws = 60 }
simulate {
  from = two; persons = n
  mu_d = 0; mu_xi = 4; Sigma_item = [[1, -0.2], [-0.2, 0.25]]; omega = 2
  var(theta) = 1; var(tau) = 0.25; cor(tau, tau) = 0.3; cor(theta, tau) = -0.4
}
study { vary n = 20, 30; replications = 3; seed = 7 }
"""
TABLES = ["recovery.csv", "selection.csv", "status.csv", "replications.csv"]


def simulate(*edits, **keys):
    text = DESIGN
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return bugsgen.simulate(bugsgen.parse(text, "two"), **keys)


def test_simulated_data_follow_the_stated_values():
    drawn = simulate(("n = 20, 30", "n = 20000"), ("omega = 2", "omega = 2; missing = 0.2; d[i2] = 1.5"))
    truth, table = drawn.truth, drawn.table
    traits = np.column_stack(
        [truth.filter(regex=r"^theta\["), truth.filter(regex=r"^tau\[").to_numpy().reshape(-1, 2)]
    )
    np.testing.assert_allclose(
        np.cov(traits.T), [[1, -0.2, -0.2], [-0.2, 0.25, 0.075], [-0.2, 0.075, 0.25]], atol=0.03
    )
    assert table.isna().mean(axis=None) == pytest.approx(0.2, abs=0.01)
    assert table["i2"].mean() == pytest.approx(special.expit(traits[:, 0] + 1.5).mean(), abs=0.01)
    residuals = 2 * (np.log(table["i5_time"]) - truth["xi[i5]"] + traits[:, 2])
    assert stats.kstest(residuals.dropna(), "norm").pvalue > 1e-3


def test_an_item_that_is_half_given_is_drawn_given_that_half():
    items = ("a: i1 .. i3; b: i4 .. i6", "a: i1 .. i3; b: i4 .. i900")
    xi = simulate(items, ("omega = 2", "omega = 2; d = 2")).truth.filter(regex=r"^xi\[")
    assert (xi.mean(), xi.var()) == pytest.approx((4 - 0.4, 0.25 - 0.04), abs=0.05)


@pytest.mark.parametrize(
    "keys",
    [
        "",
        "data { person = id; item = task; time_unit = ms; scores = {N: 0, Y: 1} }",
        'data { time = "t{item}"; time_unit = log_minutes }',
    ],
)
def test_the_written_files_are_read_as_the_same_data(tmp_path, keys):
    structure = "regress theta on ses, sex; regress xi on words\n" + keys
    stated = "covariate(ses) = normal(5, sd=2); covariate(sex) = F, M; covariate(words) = 1, 2, 4"
    stated += "; beta_theta = 0.3, 1; beta_xi = 0.1"
    drawn = simulate(
        ("accuracy ~ rasch", f"accuracy ~ rasch\n{structure}"),
        ("omega = 2", f"omega = 2; {stated}"),
        output=tmp_path / "s.csv",
    )
    read = bugsgen.read_data(None, bugsgen.load(tmp_path / "s.model.irt"))
    assert (read.person_columns, read.item_columns) == (drawn.data.person_columns, drawn.data.item_columns)
    for side, cells in read.cells.items():
        np.testing.assert_allclose(cells.value, drawn.data.cells[side].value)
    assert pd.read_csv(tmp_path / "s.truth.csv", index_col=0)["truth"]["beta_theta[sex=M, general]"] == 1


def test_simulate_never_overwrites_other_data(folder):
    with pytest.raises(bugsgen.DataError, match="would be lost"):
        simulate(output="data.csv")


def test_true_values_from_a_saved_fit(folder):
    result = result_from(design_for(bugsgen.parse(DESIGN, "two"), simulate().data))
    bugsgen.save_result(result, "fit.nc")
    stated = DESIGN[DESIGN.index("  mu_d") : DESIGN.index("}\nstudy")]
    truth, estimates = (
        simulate((stated, 'values = "fit.nc"; omega[i1] = 5\n')).truth,
        bugsgen.summary(result)["mean"],
    )
    labels = ["d[i3]", "omega[i2]", "Sigma_person[theta[general], tau[b]]"]
    assert [*truth[labels], truth["omega[i1]"]] == pytest.approx([*estimates[labels], 5])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("; omega = 2", "", "no true value is stated for omega"),
        ("cor(tau, tau) = 0.3;", "", r"no true value is stated for cor\(tau\[a\], tau\[b\]\)"),
        ("cor(tau, tau) = 0.3", "cor(tau, tau) = -0.9", "Sigma_person is not positive definite"),
        ("[[1, -0.2], [-0.2, 0.25]]", "[[1, -2], [-2, 0.25]]", "Sigma_item must be symmetric and positive"),
        ("omega = 2", "omga = 2", "did you mean 'omega'"),
        ("omega = 2", "omega = -2", "must lie between 0"),
        ("omega = 2", "omega = 1, 2", "has 6 entries here, not 2"),
        ("omega = 2", "omega = normal(2, sd=1)", "this may not"),
        ("from = two", "from = too", "did you mean 'two'"),
        ("n = 20, 30", "n = 1000000000", "persons must be a whole number"),
        ("vary n = 20, 30", "vary n = 20; vary rho = 1", "unknown true value or key 'rho'"),
        ("vary n = 20, 30", "; ".join(f"vary x{k} = 1, 2, 3" for k in range(30)), "the most is 1,000"),
    ],
)
def test_a_mistake_has_its_place_and_cause(old, new, cause):
    with pytest.raises(bugsgen.ModelError, match=rf"^<text>:\d+:\d+: .*{cause}"):
        simulate((old, new))


def test_vary_ranges_over_qmatrices_missing_shares_and_true_values():
    text = DESIGN.replace("qmatrix Q", "qmatrix Long { a: i1 .. i5; b: i6 .. i9 }\nqmatrix Short")
    text = text.replace(
        "vary n = 20, 30", "vary n = 20; vary Q = Short, Long; vary missing = 0, 0.5; vary omega = 1, 3"
    )
    frames = [each.scenario for each in Plan(bugsgen.parse(text, "two")).conditions()]
    found = [
        (len(each.administration.model.items), each.administration.missing, each.truth.given["omega"][0])
        for each in frames
    ]
    assert found == [(items, missing, omega) for items in (6, 9) for missing in (0, 0.5) for omega in (1, 3)]


def test_recovery_figures_by_hand():
    condition = next(Plan(bugsgen.parse(DESIGN, "two")).conditions())
    true, truth = condition.scenario.draw(np.random.default_rng(1))
    result = result_from(design_for(condition.models["one"], true.data), spread=0.3)
    rows = recovery(Posterior(result), true, truth)
    draws, row = (
        result["posterior"]["tau"].values[..., 0].reshape(60, -1),
        {each["parameter"]: each for each in rows}["tau[general] against tau[b]"],
    )
    errors, (lower, upper) = (
        draws.mean(axis=0) - truth["tau"][:, 1],
        np.quantile(draws, [0.025, 0.975], axis=0),
    )
    covered = (lower < truth["tau"][:, 1]) & (truth["tau"][:, 1] < upper)
    expected = [
        errors.mean(),
        (errors**2).mean(),
        stats.pearsonr(draws.mean(axis=0), truth["tau"][:, 1])[0],
        covered.mean(),
    ]
    assert [row[key] for key in ("bias", "mse", "correlation", "coverage")] == pytest.approx(expected)
    fits = [
        {"status": "converged", "message": "", "recovery": [row | {"bias": bias, "mse": mse}]}
        for bias, mse in ((1, 2), (3, 6))
    ]
    fits.append({"status": "failed", "message": "no"})
    study = tabulate(
        [{"condition": {}, "replication": at, "seed": 1, "fits": {"m": fit}} for at, fit in enumerate(fits)]
    )
    assert study.recovery.loc[
        0, ["replications", "bias", "bias_mcse", "rmse", "rmse_mcse"]
    ].tolist() == pytest.approx([2, 2, 1, 2, 0.5])
    assert study.status.loc[0].tolist() == ["m", 2, 0, 1]


def test_a_failed_fit_is_recorded_and_not_redrawn(monkeypatch):
    def fail(*_):
        raise bugsgen.EngineError("it broke")

    monkeypatch.setattr(replication, "sample", fail)
    condition = next(Plan(bugsgen.parse(DESIGN, "two")).conditions())
    record, _ = replication.replicate(
        condition, 1, 7, {name: each.sample for name, each in condition.models.items()}, False
    )
    assert record["fits"] == dict.fromkeys(["two", "one"], {"status": "failed", "message": "it broke"})  # noqa: RUF024


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "design.irt").write_text(DESIGN)
    bugsgen.study(folder / "design.irt", folder / "whole", progress=False)
    return folder


def tables(folder):
    return [(Path(folder) / name).read_text() for name in TABLES]


@pytest.mark.slow
@pytest.mark.telling
@pytest.mark.parametrize("victim", ["command", "worker"])
def test_a_killed_study_resumes_to_the_same_tables(unbroken, tmp_path, cli, victim):
    arguments = ["study", unbroken / "design.irt", "-o", tmp_path]
    run = psutil.Popen(
        [sys.executable, "-m", "bugsgen", *arguments, "--workers", "1"], stderr=subprocess.PIPE
    )
    while not list(tmp_path.glob("replications/*.json")) and run.poll() is None:
        time.sleep(0.01)
    workers = [child for child in run.children() if "popen_loky" in " ".join(child.cmdline())]
    (run if victim == "command" else workers[0]).kill()
    message = run.communicate(timeout=60)[1].decode()
    assert victim == "command" or ("run the command again" in message and "Traceback" not in message)
    assert 0 < len(list(tmp_path.glob("replications/*.json"))) < 6
    assert cli(*arguments).exit_code == 3  # so few draws cannot converge
    assert tables(tmp_path) == tables(unbroken / "whole")


def test_a_cluster_gives_the_same_tables(unbroken, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address=None, scheduler_port=0
    ) as cluster:
        bugsgen.study(
            unbroken / "design.irt",
            tmp_path,
            scheduler=cluster.scheduler_address,
            keep_draws=True,
            progress=False,
        )
    assert tables(tmp_path) == tables(unbroken / "whole")
    assert bugsgen.load_result(tmp_path / "draws/0002-000003-one.nc")["posterior"].sizes["person"] == 30


def test_one_replication_is_replayed_alone_in_another_grid(unbroken, tmp_path):
    alone = bugsgen.study(
        bugsgen.parse(DESIGN.replace("20, 30", "30"), "two"), tmp_path, only=2, workers=1, progress=False
    )
    whole = bugsgen.load_study(unbroken / "whole").replications.query("n == '30' and replication == 2")
    pd.testing.assert_frame_equal(alone.replications, whole.reset_index(drop=True))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("omega = 2", "omega = 3", "true values"),
        ("seed = 7", "seed = 8", "seeds"),
        ("draws = 60", "draws = 61", "sample keys"),
        ("~ rasch", "~ rasch(link=probit)", "models"),
        ("20, 30", "20, 40", "varied values"),
    ],
)
def test_a_changed_design_is_refused(unbroken, old, new, cause):
    with pytest.raises(bugsgen.DataError, match=f"has other {cause}"):
        bugsgen.study(bugsgen.parse(DESIGN.replace(old, new), "two"), unbroken / "whole")


def test_a_study_of_format_1_still_opens_and_extends(tmp_path):
    folder = Path(shutil.copytree(ROOT / "tests/fixtures/study1", tmp_path / "study"))
    before = json.loads((folder / "replications/0001-000001.json").read_text())
    assert bugsgen.load_study(folder).recovery["bias"][0] == before["fits"]["two"]["recovery"][0]["bias"]
    model = bugsgen.parse("# a comment changes nothing" + DESIGN, "two")
    with pytest.warns(UserWarning, match="default priors were the paper's, and keeps them"):
        extended = bugsgen.study(model, folder, replications=2, workers=1, keep_draws=True, progress=False)
    added = bugsgen.load_result(folder / "draws/0001-000002-two.nc")
    assert "prior Sigma_person ~ inv_wishart(identity, df=3)" in added.attrs["model"]
    with pytest.raises(bugsgen.DataError, match="other models or priors"):
        bugsgen.study(bugsgen.parse(DESIGN + "prior Sigma_person ~ huang_wand(1)", "two"), folder)
    assert extended.status["unconverged"].tolist() == [2, 2, 2, 2]
    assert json.loads((folder / "replications/0001-000001.json").read_text()) == before
    assert "How often each criterion picks each model" in (folder / "report.html").read_text()
