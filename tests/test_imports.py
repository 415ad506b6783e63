"""Imports run one way."""

import re

from support import ROOT

ORDER = [
    *(
        "model",
        "signals",
        "errors",
        "arguments",
        "files",
        "rendering",
        "tables",
        "families",
        "structures",
        "language",
        "data",
        "likelihood",
        "description",
    ),
    *("targets", "bugs", "results", "saving", "analysis", "engines", "reporting", "studies", "cli"),
]


def test_a_part_imports_only_those_before_it():
    for part in ORDER:
        for path in [*ROOT.glob(f"bugsgen/{part}.py"), *ROOT.glob(f"bugsgen/{part}/**/*.py")]:
            imported = set(re.findall(r"from bugsgen\.(\w+)", path.read_text()))
            assert imported <= set(ORDER[: ORDER.index(part) + 1]), path
    assert {path.stem for path in ROOT.glob("bugsgen/[a-z]*")} - {"py"} == set(ORDER)
