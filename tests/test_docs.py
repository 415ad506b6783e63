import re
import shutil

import pytest
from support import ROOT

import bugsgen
from bugsgen.language.loader import load_all


def blocks(language):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return [text for page in pages for text in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)]


@pytest.mark.parametrize("text", blocks("irt"), ids=lambda text: text.split("\n")[0])
def test_every_model_in_the_docs_generates_code(tmp_path, text):
    (tmp_path / "m.irt").write_text(text)
    assert all("model {" in bugsgen.generate(model) for model in load_all(tmp_path / "m.irt").values())


def test_the_python_in_the_readme_runs(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(blocks("python")[0], {})
    assert "Sigma_item[d, xi]" in capsys.readouterr().out
