"""The generated code, as whole files and inside the real JAGS."""

import os

import numpy as np
import pytest
from family_cases import case
from scipy import stats
from support import LONG, ROOT, STRUCTURES, assert_same_posterior, log_likelihood, simulated, structure

import bugsgen
from bugsgen.engines.jags import chain_of
from bugsgen.likelihood.preparation import design_for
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
    return chain_of(form(design), starts(design, 1, seed=1)[0])


@pytest.mark.parametrize("form", ["literal", "tuned"])
@pytest.mark.parametrize("name", ["ua_us", "crossed", "one_speed", "priors", "ma_us"])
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
    monkeypatch.setattr("bugsgen.targets.tuned_cells._ROW", 50)
    frame = simulated()
    sampler = chain(form, name, frame)
    sampler.warm_up(20)
    sampler.shapes["deviance"] = ()
    if form is Tuned:
        sampler.shapes |= {"raw": (30, -1), "centred": (7, -1)}
    (draws,) = sampler.sample(3, 2)
    for index in range(3):
        draw = {key: values[index] for key, values in draws.items()}
        expected = log_likelihood(name, frame, draw)
        if form is Tuned:  # its observed zeros are the hierarchy's density
            for rows, covariance in (
                (draw["raw"], draw["Sigma_person"]),
                (draw["centred"], draw["Sigma_item"]),
            ):
                expected += stats.multivariate_normal(cov=covariance).logpdf(rows).sum()
        assert draw["deviance"] == pytest.approx(-2 * expected, rel=1e-9)


@pytest.mark.parametrize("name", STRUCTURES)
def test_tuned_form_samples_persons_and_items_in_one_block(name):
    sampler = chain(Tuned, name, simulated())
    method, *nodes = max(sampler.jags.samplers, key=len)
    model = structure(name)
    assert method.startswith("glm::")
    assert len(nodes) >= 30 * len(model.population.labels) + 7 * len(model.sides)


@pytest.mark.parametrize("form", [Literal, Tuned])
@pytest.mark.parametrize("name", ["poisson", "many_trials"])
def test_glm_never_takes_cells_that_it_would_approximate(name, form):
    design = design_for(*case(name))
    pyjags.load_module("glm")  # as a user of the literal code may
    samplers = chain_of(form(design), starts(design, 1, seed=1)[0]).jags.samplers
    blocked = {node for method, *nodes in samplers if method.startswith("glm::") for node in nodes}
    assert not blocked & {"raw[1,1]", "person[1,1:2]", "person[1,1]", "d[1]", "d_flat[1]"}


_FULL_SCALE = "prior Sigma_person ~ inv_wishart([[2, 0.5, -0.4], [0.5, 1, 0.2], [-0.4, 0.2, 0.5]], df=5)"


@pytest.mark.parametrize(
    ("form", "line", "loose"),
    [(Literal, "", []), (Tuned, "", []), (Tuned, "", [2, 0]), (Tuned, "", [0]), (Tuned, _FULL_SCALE, [2, 0])],
)
def test_without_cells_the_code_gives_the_stated_priors(form, line, loose, monkeypatch):
    monkeypatch.setattr("bugsgen.targets.tuned.non_centred", lambda _: loose)
    model = bugsgen.parse(f"{STRUCTURES['ma_us'][0]}\n{line}")
    design = design_for(model, simulated(persons=2, missing=0))
    program = form(design)
    for module in ("basemod", "bugs", "glm"):
        pyjags.load_module(module)
    generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": 1}
    jags = pyjags.Model(
        program.code(),
        data=program.data() | {"N_Y": 0, "N_logT": 0},
        init=program.inits(starts(design, 1, seed=1)[0]) | generator,
        chains=1,
        progress_bar=False,
    )
    ours = np.moveaxis(jags.sample(40_000, ["Sigma_person"], thin=50)["Sigma_person"][..., 0], -1, 0)
    if line:
        prior = model.priors["Sigma_person"]
        theirs = stats.invwishart(prior.df, prior.scale).rvs(20_000, random_state=1)
        for row, column in zip(*np.triu_indices(3), strict=True):
            assert stats.ks_2samp(ours[:, row, column], theirs[:, row, column]).pvalue > 1e-3
        return
    # Huang and Wand's two properties: half-t SDs, and uniform correlations.
    sd = np.sqrt(np.diagonal(ours, axis1=1, axis2=2))
    for k, scale in enumerate([0.7, 0.7, 0.2]):
        assert stats.kstest(2 * stats.t(2, scale=scale).cdf(sd[:, k]) - 1, "uniform").pvalue > 1e-3
        correlation = ours[:, k, k - 1] / (sd[:, k] * sd[:, k - 1])
        assert stats.kstest(correlation, stats.uniform(-1, 2).cdf).pvalue > 1e-3


def test_only_weakly_measured_traits_of_many_persons_leave_the_wishart():
    def loose(name, persons):
        return Tuned(design_for(structure(name), simulated(persons, missing=0))).non_centred

    assert (loose("ma_ms", 100), loose("ma_ms", 1000), loose("crossed", 1000)) == ([], [3, 1], [])
    assert Tuned(design_for(*case("one_item"))).non_centred == [1]


@pytest.mark.slow
def test_traits_that_are_not_centred_have_the_same_posterior(monkeypatch):
    monkeypatch.setattr("bugsgen.targets.centring._MANY_PERSONS", 0)
    model, frame = structure("ma_ms"), simulated(persons=60)
    results = [bugsgen.fit(model, frame, **keys) for keys in LONG.values()]
    assert "for (k in 3:4)" in results[0].attrs["code"]
    assert_same_posterior(*results)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ua_us", "priors", "accuracy", "times", "one_speed"])
def test_tuned_and_literal_agree(name):
    model, frame = structure(name), simulated(persons=40)
    literal = bugsgen.fit(model, frame, literal=True, **LONG["jags"])
    assert_same_posterior(literal, bugsgen.fit(model, frame, **LONG["jags"] | {"ess": 1600}))
