"""Anchors and DIF: a value is used only where it means what it meant, and only data inform a parameter."""

import numpy as np
import pandas as pd
import pytest
from family_cases import table
from support import ITEMS, result_from

import bugsgen
from bugsgen.likelihood.preparation import design_for

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("folder")]
HEAD = "items i1 .. i7; data { time_unit = seconds }\n"
QUICK = {"chains": 2, "seed": 1, "progress": False}
GRADED = table("graded", persons=80)


def design(text, frame=None):
    return design_for(bugsgen.parse(HEAD + text), table("twopl") if frame is None else frame)


def calibrate(cli, text, frame=None, converged=1):
    """Saves old.nc and its table of items, old.csv."""
    result = result_from(design(text, frame))
    result.attrs["converged"] = converged
    bugsgen.save_result(result, "old.nc")
    with open("old.csv", "w", encoding="utf-8") as file:
        file.write(cli("summary", "old.nc", "--table", "items", "--csv").stdout)
    return result["posterior"].mean(("chain", "draw"))


@pytest.mark.parametrize("file", ["old.nc", "old.csv"])
def test_anchors_come_by_item_name_from_a_result_or_its_item_table(cli, file):
    old = calibrate(cli, "accuracy ~ twopl").sel(item=["i5", "i2"])
    model = bugsgen.parse(f'items new, i5, i2; accuracy ~ twopl; fix d, a from "{file}"')
    layout = design_for(model, table("twopl").rename(columns={"i1": "new"})).layout
    for name in ("d", "a"):
        np.testing.assert_allclose(
            layout.item_variables[name].fixed.ravel(), [np.nan, *old[name].values.flat]
        )
    assert layout.anchored(layout.model.sides[0]).all() and not layout.scales


@pytest.mark.parametrize("file", ["old.nc", "old.csv"])
@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("accuracy ~ twopl(link=probit)", "accuracy ~ twopl", "d"),
        ("accuracy ~ twopl", "accuracy ~ rasch", "d"),
        ("accuracy ~ threepl", "accuracy ~ twopl", "a"),
        ("time ~ gamma", "time ~ lognormal", "xi"),
        ("time ~ lognormal(slopes=true)", "time ~ lognormal", "xi"),
        ("time ~ gamma", "time ~ weibull", "shape"),
    ],
)
def test_an_anchor_of_another_family_link_or_slopes_is_refused(cli, file, old, new, name):
    calibrate(cli, old)
    with pytest.raises(
        bugsgen.ModelError, match=rf"^<text>:2:\d+: {name}\[i1\] was estimated under"
    ) as caught:
        design(f'{new}; fix {name} from "{file}"')
    assert all(text.split(" ~ ")[1] in caught.value.cause for text in (old, new))


@pytest.mark.parametrize("file", ["old.nc", "old.csv"])
def test_a_slope_stays_on_its_dimension(cli, file):
    calibrate(cli, "qmatrix Q { a: i1 .. i4; b: i5 .. i7 }; accuracy ~ twopl(Q)")
    with pytest.raises(bugsgen.ModelError, match="item 'i4' is on b here, and its anchor on a"):
        design(f'qmatrix Q {{ a: i1 .. i3; b: i4 .. i7 }}; accuracy ~ twopl(Q); fix a from "{file}"')


def test_an_unconverged_fit_and_an_unanswered_item_anchor_nothing(cli):
    calibrate(cli, "accuracy ~ rasch", table("rasch").assign(i7=np.nan))
    assert design('accuracy ~ rasch; fix d from "old.nc"').layout.item_variables["d"].free.tolist() == [
        *6 * [False],
        True,
    ]
    calibrate(cli, "accuracy ~ rasch", converged=0)
    with pytest.raises(bugsgen.ModelError, match="has not converged"):
        design('accuracy ~ rasch; fix d from "old.nc"')


@pytest.mark.parametrize("file", ["old.nc", "old.csv"])
def test_an_anchor_keeps_its_codes(cli, file):
    old = calibrate(cli, "accuracy ~ graded", GRADED)
    text = f'accuracy ~ graded; fix d, a, gap from "{file}"'
    found = design(text, GRADED.assign(i1=GRADED["i1"].clip(1), i2=GRADED["i2"].clip(0, 2)))
    (block,) = found.model.sides[0].blocks
    assert (block.options["lowest"], block.options["categories"]) == (0, 4)
    np.testing.assert_allclose(found.layout.item_variables["gap"].fixed, old["gap"])
    with pytest.raises(
        bugsgen.DataError, match=r"'i1' has 4, which is not .* 0 to 3, the codes of its anchor"
    ):
        design(text, GRADED.assign(**{item: GRADED[item] + 1 for item in ITEMS}))


@pytest.mark.parametrize("declared", ['items i1, i2, "-x", i4', ""])
def test_names_match_in_any_case_and_check_lists_the_anchors(declared):
    pd.DataFrame({"item": ["I1", "'-x", "i4", "other"], "d": [-1, 0.25, 2, 9]}).to_csv("a.csv", index=False)
    model = bugsgen.parse(f'{declared}\naccuracy ~ rasch; fix d from "a.csv"')
    text = bugsgen.check(model, table("rasch")[ITEMS[:4]].rename(columns={"i3": "-x"}))
    assert "d: 3 of 4 are fixed: i1 = -1, -x = 0.25, i4 = 2" in text


@pytest.mark.parametrize(
    ("names", "cause"), [(["x", "y"], "fixes no d: it names x, y"), (["i1", "I1"], "both")]
)
def test_a_file_of_other_or_doubled_items_is_refused(names, cause):
    pd.DataFrame({"item": names, "d": 0.5}).to_csv("a.csv", index=False)
    with pytest.raises(bugsgen.ModelError, match=cause):
        design('accuracy ~ rasch; fix d from "a.csv"')


def test_the_key_item_names_the_anchors_column():
    pd.DataFrame({"item": [3, 4], "code": [1, 2], "d": [-1, 1]}).to_csv("a.csv", index=False)
    frame = pd.DataFrame(
        {"id": np.repeat([1, 2], 4), "code": [1, 2, 3, 4] * 2, "response": [0, 1, 1] * 2 + [0, 1]}
    )
    model = bugsgen.parse('accuracy ~ rasch; fix d from "a.csv"; data { person = id; item = code }')
    np.testing.assert_array_equal(
        design_for(model, frame).layout.item_variables["d"].fixed, [-1, 1, np.nan, np.nan]
    )


@pytest.mark.parametrize(("line", "what"), [("fix d[i1, i2] = 0", "origin"), ("fix a[i1] = 1", "unit")])
def test_anchors_that_nobody_answered_are_refused(line, what):
    with pytest.raises(bugsgen.DataError, match=f"observed for i1, i2, so no anchor sets the {what}"):
        design(f"accuracy ~ twopl; {line}", table("twopl").assign(i1=np.nan, i2=np.nan))
    assert design("accuracy ~ twopl; fix d[i1, i3] = 0", table("twopl").assign(i1=np.nan)).layout.anchored


@pytest.mark.parametrize("engine", ["jags", pytest.param("nuts", marks=pytest.mark.slow)])
def test_with_every_item_anchored_there_is_no_item_hierarchy(engine):
    rng, easiness = np.random.default_rng(1), np.linspace(-1, 1, 7)
    frame = pd.DataFrame(rng.logistic(rng.normal(0.8, 1, (200, 1)) + easiness) > 0, columns=ITEMS).astype(int)
    pd.DataFrame({"item": ITEMS, "d": easiness}).to_csv("a.csv", index=False)
    result = bugsgen.fit(bugsgen.parse('accuracy ~ rasch; fix d from "a.csv"'), frame, engine=engine, **QUICK)
    found = bugsgen.summary(result)
    assert result.attrs["converged"]
    assert [label.split("[")[0] for label in found.index] == ["mu_person", "Sigma_person"]
    assert (abs(found["mean"] - [0.8, 1]) < 3 * found["sd"]).all()


def test_covariates_of_fixed_items_are_refused():
    model = bugsgen.parse(HEAD + "accuracy ~ rasch; fix d = 0; regress d on words")
    data = bugsgen.read_data(
        table("rasch"), model, item_file=pd.DataFrame({"item": ITEMS, "words": range(7)})
    )
    with pytest.raises(bugsgen.ModelError, match="every d is fixed"):
        bugsgen.check(model, data)


@pytest.mark.parametrize("engine", ["jags", pytest.param("nuts", marks=pytest.mark.slow)])
def test_a_group_without_the_item_has_no_dif_for_it(engine):
    frame = table("rasch", persons=90).assign(land=np.resize(list("ABC"), 90))
    frame.loc[frame["land"] == "C", "i7"] = frame.loc[frame["land"] == "A", "i6"] = np.nan
    model = bugsgen.parse(HEAD + "accuracy ~ rasch; group by land; dif d[i6, i7] by land")
    bugsgen.save_result(bugsgen.fit(model, frame, engine=engine, burnin=50, draws=30, **QUICK), "fit.nc")
    found = bugsgen.summary("fit.nc").filter(like="dif", axis=0)
    assert found.index.tolist() == ["dif_d[i6, C]", "dif_d[i7, B]"]
    assert (found["sd"] > 0.1).all()
