"""Mixed formats, anchors, covariates and groups: what the statements mean, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from family_cases import FEATURES, case, table
from support import ITEMS

import bugsgen
from bugsgen.likelihood.preparation import design_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HEAD = "items i1 .. i7; data { time_unit = seconds }\n"
TWOPL = "accuracy ~ twopl; "


def design(text, frame=None):
    model = bugsgen.parse(HEAD + text)
    frame = table("twopl") if frame is None else frame
    return design_for(
        model, bugsgen.read_data(frame.assign(twice=2 * frame["ses"]), model, item_file=FEATURES)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("accuracy ~ twopl(lnk=probit)", "did you mean 'link'"),
        ("accuracy ~ binomial", "needs its trials"),
        ("accuracy ~ weibull", "unknown accuracy family"),
        ("time ~ gamma(limit=0)", "greater than 0"),
        ("accuracy[i1] ~ rasch", "no accuracy family is given for i2"),
        (TWOPL + "accuracy[i1] ~ rasch; accuracy[i1, i2] ~ threepl", "already has a family"),
        (TWOPL + "accuracy[i9] ~ rasch", "unknown item 'i9'"),
        (TWOPL + "fix c[i1] = 0.2", "fix takes only"),
        ("accuracy ~ threepl; fix c[i1] = -1", "must lie between 0"),
        (TWOPL + "fix a[i1] = [1, 2]", "has 1 of a, and 2 are fixed"),
        (TWOPL + 'fix d from "absent.nc"', "cannot read"),
        (TWOPL + "regress theta on sess", "did you mean 'ses'"),
        (TWOPL + "regress tau on ses", "regress takes only"),
        (TWOPL + "regress theta on ses, twice", "'twice' is collinear with 'ses'"),
        (TWOPL + "regress theta on factor(sex, ref=X)", "unknown level of sex"),
        (TWOPL + "regress theta on ses, residual = none", "for items"),
        (TWOPL + "group by sex; regress theta on sex", "collinear with 'group sex=M'"),
        (TWOPL + "dif d[i1] by sex", "without 'group by sex'"),
        (TWOPL + "group by sex; dif d[i1 .. i7] by sex", "shares no item without DIF"),
    ],
)
def test_a_mistake_has_its_place_and_cause(text, cause):
    with pytest.raises(bugsgen.BugsgenError, match=rf"^<text>:2:\d+: .*{cause}"):
        design(text)


def test_groups_that_share_no_item_are_refused():
    frame = table("twopl")
    frame.loc[frame["sex"] == "F", ITEMS[:3]] = frame.loc[frame["sex"] == "M", ITEMS[3:]] = np.nan
    with pytest.raises(bugsgen.DataError, match="group M shares no item"):
        design(TWOPL + "group by sex", frame)


def test_a_missing_covariate_is_never_filled_in():
    with pytest.raises(bugsgen.DataError, match=r"row 0, column 'ses'.*missing covariate"):
        design(TWOPL + "regress theta on ses", table("twopl").assign(ses=lambda rows: rows["ses"][1:]))


def test_covariates_kept_apart_are_joined_by_name():
    model, frame = case("covariates")[0], table("covariates").rename_axis("id")
    together = bugsgen.read_data(frame, model, person="id", item_file=FEATURES)
    apart = bugsgen.read_data(
        frame.drop(columns=["ses", "sex"]),
        model,
        person="id",
        person_file=frame[["sex", "ses"]][::-1],
        item_file=FEATURES[::-1],
    )
    assert (apart.person_columns, apart.item_columns) == (together.person_columns, together.item_columns)


def test_check_and_families_say_what_holds(cli):
    text = bugsgen.check(*case("groups"))
    assert "rescaled to a variance of 1 in the reference group, M" in text
    assert "the fixed items set the origin" in bugsgen.check(*case("anchored"))
    assert "c: lower asymptote; c ~ beta(5, 17)" in cli("families").stdout


def cohort(seed, growth=0.0, shift=0.0, persons=1500):
    """Two-parameter responses, drawn with NumPy alone; the shift is on the third item."""
    rng = np.random.default_rng(seed)
    slopes, easiness = (
        np.resize([0.8, 1.2, 1.6], 12),
        np.linspace(-1.5, 1.5, 12) + shift * (np.arange(12) == 2),
    )
    responses = rng.logistic(np.outer(rng.normal(growth, 1, persons), slopes) + easiness) > 0
    return pd.DataFrame(responses.astype(int), columns=[f"i{at + 1}" for at in range(12)])


def estimates(text, frame):
    result = bugsgen.fit(bugsgen.parse(text), frame, engine="nuts", seed=1, progress=False)
    assert result.attrs["converged"]
    bugsgen.save_result(result, "last.nc")
    return bugsgen.summary(result)


@pytest.mark.slow
def test_a_cohort_that_has_grown_by_half_an_sd_shows_it_when_anchored(folder):
    estimates("items i1 .. i8; accuracy ~ twopl", cohort(1, persons=4000))
    found = estimates('items i3 .. i12; accuracy ~ twopl; fix d, a from "last.nc"', cohort(2, growth=0.5))
    assert found["mean"]["mu_person[theta[general]]"] == pytest.approx(0.5, abs=0.1)
    assert found["mean"]["d[i12]"] == pytest.approx(1.5, abs=0.3)


@pytest.mark.slow
def test_planted_dif_is_found_and_told_from_a_difference_in_means(folder):
    frame = pd.concat([cohort(1).assign(land="A"), cohort(2, growth=-0.5, shift=0.7).assign(land="B")])
    found = estimates("accuracy ~ twopl; group by land; dif d[i3, i7] by land", frame)
    for name, truth in {"dif_d[i3, B]": 0.7, "dif_d[i7, B]": 0, "mu_person[B, theta[general]]": -0.5}.items():
        assert abs(found["mean"][name] - truth) < 3 * found["sd"][name] < 0.45
