"""The generated code, as whole files and inside the real JAGS."""

import os

import numpy as np
import pytest
from scipy import stats
from support import ROOT, STRUCTURES, assert_same_posterior, log_likelihood, simulated, structure

import bugsgen
from bugsgen.engines.jags import JagsChain
from bugsgen.likelihood.identification import design_for
from bugsgen.likelihood.starts import starts
from bugsgen.targets.bugs import Literal
from bugsgen.targets.tuned import Tuned

pyjags = pytest.importorskip("pyjags")


@pytest.fixture(autouse=True)
def _unload_glm():
    yield
    if "glm" in pyjags.list_modules():
        pyjags.unload_module("glm")


def chain(form, name, frame):
    design = design_for(structure(name), frame)
    return JagsChain(form(design), starts(design, 1, seed=1)[0])


@pytest.mark.parametrize("form", ["literal", "tuned"])
@pytest.mark.parametrize("name", ["ua_us", "crossed", "one_speed", "priors"])
def test_code_is_as_reviewed(name, form):
    path, code = (
        ROOT / f"tests/golden/{name}.{form}.jags",
        bugsgen.generate(structure(name), tuned=form == "tuned"),
    )
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(code)
    assert code == path.read_text()


@pytest.mark.parametrize("form", [Literal, Tuned])
@pytest.mark.parametrize("name", STRUCTURES)
def test_deviance_equals_scipy(name, form, monkeypatch):
    monkeypatch.setattr("bugsgen.targets.tuned._ROW", 50)
    frame = simulated()
    sampler = chain(form, name, frame)
    sampler.warm_up(20)
    pyjags.load_module("dic")
    sampler.shapes["deviance"] = ()
    if form is Tuned:
        sampler.shapes |= {"raw": (30, -1), "centred": (7, -1), "Sigma_raw": sampler.shapes["Sigma_person"]}
    (draws,) = sampler.sample(3, 2)
    for index in range(3):
        draw = {key: values[index] for key, values in draws.items()}
        expected = log_likelihood(name, frame, draw)
        if form is Tuned:  # its observed zeros are the hierarchy's density
            for rows, covariance in ((draw["raw"], draw["Sigma_raw"]), (draw["centred"], draw["Sigma_item"])):
                expected += stats.multivariate_normal(cov=covariance).logpdf(rows).sum()
        assert draw["deviance"] == pytest.approx(-2 * expected, rel=1e-9)


@pytest.mark.parametrize("name", STRUCTURES)
def test_tuned_form_samples_persons_and_items_in_one_block(name):
    sampler = chain(Tuned, name, simulated())
    method, *nodes = max(sampler.jags.samplers, key=len)
    model = structure(name)
    assert method.startswith("glm::")
    assert len(nodes) >= 30 * len(model.traits) + 7 * len(model.sides)


@pytest.mark.parametrize("name", ["ma_ms", "priors", "accuracy"])
def test_tuned_form_alone_gives_the_stated_priors(name):
    model = structure(name)
    design = design_for(model, simulated(persons=2, missing=0))
    program = Tuned(design)
    nothing_observed = {f"N_{side.role.outcome}": 0 for side in model.sides}
    for module in ("basemod", "bugs", "glm"):
        pyjags.load_module(module)
    generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": 1}
    jags = pyjags.Model(
        program.code(),
        data=program.data() | nothing_observed,
        init=program.inits(starts(design, 1, seed=1)[0]) | generator,
        chains=1,
        progress_bar=False,
    )
    draws = jags.sample(30_000, ["Sigma_person", "mu_d"], thin=30)
    ours = np.moveaxis(draws["Sigma_person"][..., 0], -1, 0)
    prior = model.priors["Sigma_person"]
    theirs = stats.invwishart(prior.df, prior.scale).rvs(20_000, random_state=1).reshape(-1, *ours.shape[1:])
    for row, column in zip(*np.triu_indices(len(prior.scale)), strict=True):
        assert stats.ks_2samp(ours[:, row, column], theirs[:, row, column]).pvalue > 1e-3
    mean = model.priors["mu_d"]
    assert stats.kstest(draws["mu_d"].ravel(), stats.norm(mean.mean, mean.variance**0.5).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "name", [name if name == "priors" else pytest.param(name, marks=pytest.mark.slow) for name in STRUCTURES]
)
def test_tuned_and_literal_agree(name):
    model, frame, keys = structure(name), simulated(persons=40), {"chains": 2, "seed": 1, "progress": False}
    tuned, literal = bugsgen.fit(model, frame, **keys), bugsgen.fit(model, frame, literal=True, **keys)
    assert_same_posterior(bugsgen.summary(tuned), bugsgen.summary(literal))
