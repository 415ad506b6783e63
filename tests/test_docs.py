"""The manual's examples run, each page in a folder of its own."""

import re
import shlex
import shutil

import numpy as np
import pytest
from support import ROOT

import bugsgen
from bugsgen.families import FAMILIES
from bugsgen.language.loader import load_all
from bugsgen.structures import STRUCTURES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]


LONG = dict.fromkeys(
    [ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/experiments.md", ROOT / "docs/results.md"],
    (pytest.mark.slow, pytest.mark.telling),
)


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=LONG.get(page, ())) for page in PAGES],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_examples_run_and_the_links_lead_somewhere(page, tmp_path, monkeypatch, cli):
    text = page.read_text()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "examples/quickstart/simulated.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    name = next(iter(re.findall(r"Save this as `(.*?)`", text)), "m.irt")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.S):
        if language == "irt":
            is_added = block.startswith("model ") and name != "m.irt"
            (tmp_path / name).write_text(((tmp_path / name).read_text() if is_added else "") + block)
            models = [model for model in load_all(name).values() if not model.data.survey]
            assert all("model {" in bugsgen.generate(model) for model in models)
        elif language == "sh":
            for line in block.splitlines():
                assert (ran := cli(*shlex.split(line)[1:])).exit_code == 0, ran.output
        else:
            exec(block, {})
    for path, anchor in re.findall(r"\]\(([\w/.-]+)#?([\w-]*)\)", text):
        assert (target := page.parent / path).exists()
        assert not anchor or f"# {anchor}\n" in target.read_text().lower().replace(" ", "-").replace(
            "#-", "# "
        )


def test_every_family_is_in_the_manual():
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("families", "diagnosis"))
    assert [name for _, name in FAMILIES if f"\n| `{name}" not in text] == []


def test_the_contributors_family_works_from_its_one_file(monkeypatch):
    names = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/families.md").read_text(), re.S)[0], names)
    monkeypatch.setitem(FAMILIES, ("accuracy", "sloped_poisson"), names["sloped_poisson"])
    truth = "persons = 300; var(theta) = 1; d = 1; a = 0.2, 0.5, 0.8"
    model = bugsgen.parse(f"items i1 .. i3; accuracy ~ sloped_poisson; simulate {{ {truth} }}")
    data = bugsgen.simulate(model, seed=1).data
    result = bugsgen.fit(model, data, chains=1, burnin=200, draws=200, seed=1, progress=False)
    assert bugsgen.summary(result, "items")["a[general]"].tolist() == pytest.approx([0.2, 0.5, 0.8], abs=0.15)


def test_the_contributors_structure_works_from_its_one_file(monkeypatch):
    names = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)[0], names)
    monkeypatch.setitem(STRUCTURES, "stable", names["stable"])
    text = "items i1 .. i4; time ~ lognormal; occasions by wave, levels = [1, 2]; structure tau ~ stable\n"
    truth = "persons = 200; xi = 4; omega = 2; var(tau_level) = 0.25; sigma_tau = 0.3"
    model = bugsgen.parse(f"{text}simulate {{ {truth} }}")
    result = bugsgen.fit(
        model, bugsgen.simulate(model, seed=1).data, chains=1, draws=300, seed=1, progress=False
    )
    expected = [[0.34, 0.25], [0.25, 0.34]]
    assert result["posterior"]["Sigma_person"].mean(("chain", "draw")).values == pytest.approx(
        np.array(expected), abs=0.08
    )
