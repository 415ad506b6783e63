"""The page, exported tables, and the commands that work on results."""

import base64
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import behaviour_cases
import pandas as pd
import pytest
import structure_cases
from family_cases import case
from support import ITEMS, ROOT, result_from, simulated, structure

import bugsgen
from bugsgen.language.writer import quote
from bugsgen.likelihood.preparation import design_for
from bugsgen.reporting.findings import findings
from bugsgen.reporting.formats import as_latex

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HOSTILE = ["<script>x</script>", "=1+1", r"$\frac{$", "a&b_%#", "[x]", "_数学", '"><img src=x>']


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_hostile_names_stay_text_in_the_page_its_figures_and_its_tables(tmp_path):
    names = dict(zip(ITEMS, HOSTILE, strict=True))
    frame = simulated().rename(
        columns=names | {f"{item}_time": f"{name}_time" for item, name in names.items()}
    )
    lists = f'"<b>": {", ".join(map(quote, HOSTILE[:4]))}; "$^$": {", ".join(map(quote, HOSTILE[4:]))}'
    model = bugsgen.parse(
        f"qmatrix Q {{ {lists} }}; accuracy ~ rasch(Q); time ~ lognormal; data {{ time_unit = seconds }}"
    )
    page = Page(bugsgen.report(result_from(design_for(model, frame)), tables=tmp_path))
    assert not page.tags & {"script", "b", "link"}
    assert all(name in page.text for name in HOSTILE)
    images = [address for address in page.addresses if not address.startswith("#")]
    assert {address.split(",")[0] for address in images} == {"data:image/svg+xml;base64"}
    drawn = "".join(
        "".join(ElementTree.fromstring(base64.b64decode(each.split(",")[1])).itertext()) for each in images
    )
    assert all(name in drawn for name in HOSTILE[1:6])
    assert pd.read_csv(tmp_path / "model_items.csv")["item"][1] == "'=1+1"
    assert r"{\$\textbackslash{}frac\{\$}" in (tmp_path / "model_items.tex").read_text()


def test_latex():
    assert as_latex(pd.DataFrame({"a_b": [0.5]}, pd.Index(["[5%]"], name="item"))).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"{item} & {a\_b} \\",
        r"\midrule",
        r"{[5\%]} & {0.500} \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize("name", ["nominal", "gamma", "groups", "poisson"])
def test_the_page_leads_with_the_verdict(name):
    result = result_from(design_for(*case(name)))
    result.attrs["converged"] = 0
    text = Page(bugsgen.report(result)).text
    assert (
        text.index("The chains have not converged")
        < text.index("Covariances")
        < text.index("conditional_aic")
    )


def test_the_commands_on_saved_results(folder, cli):
    for name in ("ma_ms", "ua_us"):
        bugsgen.save_result(result_from(design_for(structure(name), simulated())), f"{name}.nc")
    ranked = pd.read_csv(io.StringIO(cli("compare", "ma_ms.nc", "ua_us.nc", "--csv").stdout))
    assert sorted(ranked.iloc[:, 0]) == ["model (ma_ms.nc)", "model (ua_us.nc)"]
    assert ranked["elpd_loo"].is_monotonic_decreasing
    assert cli("report", "ma_ms.nc", "ua_us.nc", "-o", "out/page.html").exit_code == 0
    assert "elpd_diff" in (folder / "out/page.html").read_text()
    assert cli("summary", "ua_us.nc", "--table", "items", "--latex").stdout.startswith(r"\begin{tabular}")
    assert "did you mean 'item_fit'" in cli("summary", "ua_us.nc", "--table", "itemfit").stderr
    for _ in range(2):
        assert cli("score", "ma_ms.nc", "data.csv", "-o", "scores.csv", "--plausible", 3).exit_code == 0
    assert pd.read_csv("scores.csv").shape == (30, 1 + 4 * 8 + 2)
    before = {path: path.read_bytes() for path in (folder / "data.csv", folder / "ma_ms.nc")}
    assert cli("score", "ma_ms.nc", "data.csv", "-o", "data.csv").exit_code == 1
    assert cli("report", "ma_ms.nc", "-o", "ma_ms.nc").exit_code == 1
    assert before == {path: path.read_bytes() for path in before}


def test_a_result_of_format_1_can_be_reported():
    assert "Sigma_item[d, xi]" in bugsgen.report(ROOT / "tests/fixtures/format1.nc")


@pytest.mark.parametrize(
    ("cases", "name", "titles"),
    [
        (
            structure_cases,
            "growth_groups",
            ["Course of theta[general]", "Mean of tau[general]", "Mean of theta_slope"],
        ),
        (
            behaviour_cases,
            "everything",
            ["The items that are guessed most", "Shift in time intensity", "What a slower"],
        ),
    ],
)
def test_each_statement_gets_its_picture(cases, name, titles):
    page = bugsgen.report(result_from(design_for(*cases.case(name))))
    assert [title for title in titles if f'alt="{title}' not in page] == []


def test_a_finding_counts_the_items_and_gives_a_line_that_parses():
    text = (
        "qmatrix Q { a: i1 .. i4; b: i5 .. i7 }; accuracy ~ rasch(Q, link=probit); time ~ lognormal(limit=90)"
    )
    rows = [
        ("i1", "both", "dependence", 6),
        ("i2", "both", "dependence", -5),
        ("i3", "both", "dependence", 1),
    ]
    rows += [
        ("i1", "time", "skew", -7),
        ("i2", "time", "skew", 7),
        ("i4", "accuracy", "slope", 5),
        ("i4", "time", "slope", 5),
    ]
    checks = (
        pd.DataFrame(rows, columns=["item", "side", "check", "z"])
        .set_index("item")
        .eval("flagged = abs(z) > 4")
    )
    pairs = pd.DataFrame({"item2": ["i2"], "side": ["time"], "flagged": [True]}, ["i1"])
    tables = {"item_fit": checks, "item_pairs": pairs, "ppp": pd.DataFrame({"ppp": [0.5]}, ["time"])}
    found = findings(bugsgen.parse(text), tables, 0.05)
    assert found[0].text.startswith(
        "Accuracy depends on time in 2 of 3 items: slower attempts score higher in 1"
    )
    assert [each.line for each in found] == [
        "dependence on residual",
        "engagement ~ rasch",
        "time ~ box_cox(limit=90.0)",
        "accuracy ~ twopl(Q, link=probit)",
        "time ~ lognormal(slopes=true, limit=90.0)",
        "",  # a bifactor needs a Q-matrix
    ]
    for each in found:
        bugsgen.parse(f"{text}\nmodel better {{ {each.line} }}")


def test_the_item_table_has_the_classical_statistics():
    frame = simulated(80, missing=0)
    table = bugsgen.summary(result_from(design_for(structure("ua_us"), frame)), "items")
    rest = frame[ITEMS].rsub(frame[ITEMS].sum(axis=1), axis=0)
    assert table["item_rest"].tolist() == pytest.approx(frame[ITEMS].corrwith(rest).tolist())
    assert table["mean_score"].tolist() == pytest.approx(frame[ITEMS].mean().tolist())
    assert table["median_seconds"].tolist() == pytest.approx(frame.filter(like="_time").median().tolist())
