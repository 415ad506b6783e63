"""Reading occasions and covariates of cells, and what is refused about them and about structures."""

import numpy as np
import pandas as pd
import pytest
from structure_cases import ITEMS, as_table, case, table
from support import result_from

import bugsgen
from bugsgen.likelihood.preparation import design_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PLAIN = "accuracy ~ rasch; time ~ lognormal\n"
LONG = "data { person = id; item = item; time_unit = seconds }\n"
WIDE = "data { person = id; time_unit = seconds }\n"
WAVES = PLAIN + "occasions by wave\n"
Q = "qmatrix Q { a: i1 .. i4; b: i5 .. i12 }\n"


def wide(frame, keys=("id", "wave")):
    names = {"response": "{}", "time": "{}_time", "x": "{}_x", "mode": "{}_mode"}
    spread = frame.pivot(index=list(keys), columns="item", values=list(names))
    columns = {names[kind].format(item): spread[kind, item] for kind in names for item in ITEMS}
    return pd.DataFrame(columns).infer_objects().reset_index()


@pytest.mark.parametrize("shape", ["long", "wide", "two files", "file"])
def test_every_shape_and_order_of_rows_gives_the_tables_cells(shape, tmp_path):
    frame, text = table("growth"), WAVES + "regress time on x, mode; regress accuracy on varying(x)\n"
    source, keys = (frame if shape == "long" else wide(frame)).sample(frac=1, random_state=1), {}
    if shape == "two files":
        keys["time_file"] = source.filter(regex="id|wave|_time").sample(frac=1, random_state=2)
        source = source.drop(columns=source.filter(like="_time"))
    if shape == "file":
        source.to_csv(source := tmp_path / "waves.csv", index=False)
    data = bugsgen.read_data(source, bugsgen.parse(text + (LONG if shape == "long" else WIDE)), **keys)
    assert (data.occasions, sorted(data.items)) == (("2", "3", "6"), sorted(ITEMS))
    expected = frame.astype({"id": str, "wave": str}).set_index(["id", "item", "wave"]).dropna(subset="time")
    found = as_table(data, "time").loc[expected.index]
    assert len(found) == len(data.cells["time"])
    np.testing.assert_allclose(found[["value", "x"]], np.c_[np.log(expected["time"]), expected["x"]])
    assert (found["mode"] == expected["mode"]).all()


def test_named_occasions_keep_the_order_in_which_they_appear_or_are_listed():
    frame = table("growth").replace({"wave": {2: "pre", 3: "post", 6: "later"}})
    assert bugsgen.read_data(frame, bugsgen.parse(WAVES + LONG)).occasions == ("pre", "post", "later")
    listed = bugsgen.parse(f"{PLAIN}{LONG}occasions by wave, levels = [post, pre, later]")
    assert bugsgen.read_data(frame, listed).occasions == ("post", "pre", "later")


def test_position_follows_the_items_statement_or_else_the_columns_and_never_the_qmatrix():
    frame = wide(table("cells")).filter(regex=r"^(id|i\d+|.*_time)$")
    text = WIDE + "qmatrix Q { a: i7 .. i12; b: i1 .. i6 }; time ~ lognormal(Q)\n"
    text += "regress time on varying(position)\n"

    def positions(text, **keys):
        found = as_table(bugsgen.read_data(frame, bugsgen.parse(text), **keys), "time")
        return (11 * found.groupby("item")["position"].mean()[["i1", "i7", "i12"]]).round().tolist()

    assert positions(text) == [0, 6, 11]
    assert positions(text + "items i12, i1 .. i11") == [1, 7, 0]
    assert positions(text, item_file=pd.DataFrame({"item": ITEMS, "position": range(12)})) == [0, 66, 121]


def test_new_persons_take_the_fits_positions_and_need_its_other_covariates():
    model, frame = case("varying")
    result = result_from(design_for(model, frame))
    new = frame[(frame["id"] == 3) & frame["item"].isin(["i2", "i9"])]
    stated = new.assign(position=[1 / 11, 8 / 11])
    pd.testing.assert_frame_equal(bugsgen.score(result, new), bugsgen.score(result, stated))
    with pytest.raises(bugsgen.DataError, match="'x' is a covariate of cells"):
        bugsgen.score(result, new.drop(columns="x"))


def test_an_item_may_have_no_specific_dimension(tmp_path):
    (tmp_path / "q.csv").write_text("item,testlet\ni1,a\ni2,a\ni3,\ni4,b\ni5,b\ni6,NA\n")
    text = (
        f'qmatrix S from "{tmp_path / "q.csv"}" by testlet; accuracy ~ rasch(S); structure theta ~ bifactor\n'
    )
    (side,) = (model := bugsgen.parse(text)).sides
    assert side.dimensions == ("general", "a", "b")
    assert side.loadings(model.items).sum(axis=1).tolist() == [2, 2, 1, 2, 2, 1]
    with pytest.raises(bugsgen.ModelError, match="gives no dimension to i3"):
        bugsgen.parse(text + "time ~ lognormal(S)")


def test_the_units_of_occasions_and_of_a_varying_covariate_only_rescale_the_priors():
    def scales(name, **changed):
        model, frame = case(name)
        settled = design_for(model, frame.assign(**changed)).model
        return np.array(settled.priors[settled.population.matrix].scale)

    assert scales("growth") / scales("growth", wave=lambda f: 365 * f["wave"]) == pytest.approx([1, 365] * 2)
    assert scales("varying") / scales("varying", x=lambda f: f["x"] / 50) == pytest.approx(
        [1, 0.02, 1, 1, 0.02]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (Q + "accuracy ~ rasch(Q); structure theta ~ higher_order", "needs three dimensions"),
        ("accuracy ~ rasch; structure theta ~ bifactor", "needs the specific dimensions"),
        ("accuracy ~ rasch; structure theta ~ growth", "needs occasions"),
        ("accuracy ~ rasch; structure theta ~ bifacter", "bifactor"),
        ("accuracy ~ rasch; structure tau ~ growth", "structure takes only theta"),
        (PLAIN + "occasions by w, levels = [1, 2]; structure tau ~ growth", "three occasions"),
        (PLAIN + "occasions by w, levels = [a, b, c]; structure tau ~ growth", "that are numbers"),
        (PLAIN + "occasions by w, ref = pre", "occasions have an order"),
        (
            "qmatrix S { general: i1, i2; b: i3 }; time ~ lognormal(S); structure tau ~ bifactor",
            "leave it out",
        ),
        ("qmatrix S { a: i1, i2 }; time ~ lognormal(S); structure tau ~ bifactor", "every item loads on 'a'"),
        (PLAIN + "regress theta on varying(x)", "only a covariate of cells can vary"),
        ("accuracy ~ nominal; regress accuracy on x", "added to d, which nominal does not have"),
        (Q + "time ~ lognormal(Q); regress time on varying(a)", "has a dimension 'a' already"),
    ],
)
def test_a_model_is_refused_at_its_place(text, cause):
    with pytest.raises(bugsgen.ModelError, match=rf"(?s)<text>:\d+:\d+.*{cause}"):
        bugsgen.parse(text)


def at_row(frame, column, value):
    return frame.assign(**{column: frame[column].astype(object).mask(frame.index == 1, value)})


@pytest.mark.parametrize(
    ("text", "change", "cause"),
    [
        ("", lambda f: f.drop(columns="wave"), "column 'wave'"),
        ("", lambda f: at_row(f, "wave", None), "row 1, column 'wave'.*missing"),
        ("", lambda f: pd.concat([f, f[:1]]), "two rows for item"),
        ("", lambda f: f[f["wave"] == 2], "from 2 to 30 occasions"),
        ("", lambda f: f.assign(id=f["id"] + 100 * f["wave"]), "no person has rows on two occasions"),
        (
            "",
            lambda f: f.assign(id=np.where(f["wave"] == 3, "P", "p") + f["id"].astype(str)),
            "another spelling",
        ),
        ("", lambda f: f[(f["wave"] == 6) == (f["item"] == "i4")], "occasion 6 shares no item"),
        ("regress theta on x", lambda f: f, "unless it is the cell's"),
        ("regress time on x", lambda f: at_row(f.fillna(1), "x", None), "row 1, column 'x'.*missing"),
        ("regress time on x", lambda f: at_row(f.fillna(1), "x", "high"), "row 1, column 'x'.*not a number"),
        ("regress time on x", lambda f: f.assign(x=f["wave"]), "'x' is collinear with .*'occasion"),
        ("regress time on x", lambda f: f.assign(x=f["item"].str.len()), "regress xi on x"),
        ("regress time on ses; regress tau on ses", lambda f: f, "collinear with .*'ses on tau'"),
        ("regress time on varying(x)", lambda f: f.assign(x=2), "is 2 in every cell"),
        ("regress time on varying(position)", lambda f: f, "leave the items' order in doubt"),
        ("prior Sigma_person ~ huang_wand(1)", lambda f: f[f["wave"] < 6], "list the occasions"),
    ],
)
def test_data_are_refused_with_the_cause(text, change, cause):
    with pytest.raises(bugsgen.BugsgenError, match=cause):
        bugsgen.check(bugsgen.parse(WAVES + LONG + text), change(table("growth")))


def test_growth_needs_only_two_linked_occasions():
    frame = table("growth", missing=0)
    frame = frame[(frame["wave"] == 6) == (frame["item"] == "i4")]
    text = LONG + "time ~ lognormal; occasions by wave; structure tau ~ growth"
    assert "3 occasions" in bugsgen.check(bugsgen.parse(text), frame)


def test_a_result_has_the_documented_names():
    posterior = result_from(design_for(*case("growth_groups")))["posterior"]
    dims = {name: variable.dims[2:] for name, variable in posterior.data_vars.items()}
    assert dims["theta"] == ("person", "occasion", "ability")
    assert dims["theta_level"] == dims["theta_slope"] == ("person", "ability")
    assert dims["mu_person"] == ("group", "occasion", "trait")
    means = posterior["mu_person"].sel(trait="theta[general]")
    gain = means.sel(occasion="6") - means.sel(occasion="2")
    np.testing.assert_allclose(gain, 4 * posterior["mu_theta_slope"].squeeze("ability"))
    first = {"occasion_trait": "theta[2, general]", "occasion_trait2": "theta[2, general]"}
    assert (posterior["Sigma_person"].sel(group="F", **first) == 1).all()
