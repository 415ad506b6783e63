"""Every family, structure and further statement, written out as text and as code for each tool."""

import behaviour_cases
import family_cases
import numpy as np
import profile_cases
import pytest
import structure_cases
from support import ROUGH, assert_same_posterior, marked_cases
from test_targets import collected, stanc

import bugsgen
from bugsgen.language.writer import standalone
from bugsgen.likelihood.preparation import design_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODULES = family_cases, structure_cases, behaviour_cases, profile_cases
CASES = {name: module for module in MODULES for name in module.CASES}
every_case = pytest.mark.parametrize("name", CASES)


def case(name, **keys):
    return CASES[name].case(name, **keys)


def test_no_two_cases_share_a_name():
    assert len(CASES) == sum(len(module.CASES) for module in MODULES)


@every_case
def test_the_standalone_text_is_the_settled_model(name):
    settled = design_for(*case(name)).model
    again = bugsgen.parse(standalone(settled))
    assert [side.blocks for side in again.sides] == [side.blocks for side in settled.sides]
    for part in ("anchors", "priors", "occasions", "classes"):
        assert getattr(again, part) == getattr(settled, part)
    assert (
        again.regressions == settled.regressions or "ref=" in settled.source
    )  # that becomes the first level
    assert again.data.omitted == settled.data.omitted
    assert standalone(again) == standalone(settled)
    assert bugsgen.generate(again) == bugsgen.generate(settled)


@every_case
def test_stanc_takes_it_without_a_warning(tmp_path, name):
    model, data = case(name)
    bugsgen.generate(model, "stan", output=tmp_path, data=data)
    assert stanc(tmp_path / "model.stan") == (0, "")


@every_case
@pytest.mark.parametrize("tuned", [False, True])
def test_jags_runs_it_with_our_deviance(tmp_path, name, tuned, monkeypatch):
    monkeypatch.setattr("bugsgen.targets.tuned_cells._ROW", 50)
    if CASES[name] is structure_cases:  # so that some traits are not centred
        monkeypatch.setattr("bugsgen.targets.centring._MANY_PERSONS", 0)
    result = collected(tmp_path, *case(name), "jags", tuned, burnin=20, draws=10)
    assert np.isfinite(bugsgen.summary(result)["mean"]).all()


@pytest.mark.slow
@every_case
@pytest.mark.parametrize("to", ["openbugs", "nimble", "stan"])
def test_the_other_tools_run_it_with_our_deviance(tmp_path, name, to):
    # OpenBUGS writes nothing until its Metropolis updaters have adapted.
    result = collected(tmp_path, *case(name), to, burnin=4100 if to == "openbugs" else 100, draws=10)
    assert np.isfinite(bugsgen.summary(result)["mean"]).all()


# Literal code for engagement mixes too slowly for this comparison.
@marked_cases([*family_cases.CASES, "box_cox", "parts", "omission"], telling=["gamma"])
def test_every_familys_openbugs_folder_agrees_with_fit(tmp_path, name):
    model, data = case(name, persons=12, missing=0.05)
    bugsgen.generate(model, "openbugs", output=tmp_path, data=data, seed=1)
    theirs, ours = bugsgen.run(tmp_path, **ROUGH["jags"]), bugsgen.fit(model, data, **ROUGH["nuts"])
    assert_same_posterior(theirs, ours, error=0.1)
