import pytest
from click.testing import CliRunner
from hypothesis import settings
from support import STRUCTURES, simulated

from bugsgen.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, holding a small model `m.irt` and its data."""
    monkeypatch.chdir(tmp_path)
    simulated().to_csv("data.csv", index=False)
    (tmp_path / "m.irt").write_text(STRUCTURES["ma_ms"][0] + '\ndata { file = "data.csv" }\n')
    return tmp_path


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
