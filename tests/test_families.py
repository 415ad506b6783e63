"""One suite over every family and structure."""

import behaviour_cases
import numpy as np
import profile_cases
import pytest
from family_cases import CASES, FEATURES, case, log_likelihood, table
from nuts_density import density_gaps
from scipy import stats
from support import (
    LONG,
    as_reported,
    assert_same_posterior,
    log_prior_of,
    recovered,
    start_draw,
    true_covariance,
)

import bugsgen
from bugsgen.families import FAMILIES
from bugsgen.language.writer import standalone
from bugsgen.likelihood.preparation import design_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_case = pytest.mark.parametrize("name", CASES)


def quick(*names):
    return [name if name in names else pytest.param(name, marks=pytest.mark.slow) for name in CASES]


def test_every_family_has_a_case():
    assert {name for _, name in FAMILIES} <= {*CASES, *behaviour_cases.CASES, *profile_cases.CASES}


@every_case
def test_the_log_density_is_scipys_before_and_after_rescaling(name):
    design = design_for(*case(name))
    draw = start_draw(design)
    expected = log_likelihood(name, table(name), as_reported(design, draw)).sum()
    assert design.deviance(draw) == pytest.approx(-2 * expected, rel=1e-9)


@every_case
def test_samples_have_the_heads_moments(name):
    design, rng = design_for(*case(name)), np.random.default_rng(1)
    for panel, arguments in design.cell_arguments(start_draw(design)):
        one = [np.full(40_000, each[3]) for each in arguments]
        drawn, (mean, variance) = panel.head.sample(rng, *one), panel.head.moments(np, *one)
        assert drawn.mean() == pytest.approx(mean[0], abs=4.5 * np.sqrt(variance[0] / len(drawn)))
        assert drawn.var() == pytest.approx(variance[0], rel=0.1)


def log_prior(design, draw):
    """By SciPy, over the persons and the free item and population parameters."""
    model, total, frame = design.model, 0.0, table("groups", persons=len(design.group))
    group, order = (frame["sex"] == "F").to_numpy() * bool(model.groups), len(model.population.labels)
    covariates = np.c_[frame["ses"] - frame["ses"].mean(), frame["sex"] == "F"]
    features = np.c_[FEATURES["words"], FEATURES["kind"] == "v"]
    for key, variable in design.layout.independent.items():
        value = draw[key]
        if key.startswith("beta") and not model.paper:
            value = (
                value.T * (features if key[5:] in model.located else covariates).std(axis=0)[: len(value)]
            ).T
        total += log_prior_of(model.priors[key], value[variable.free])
    persons = np.hstack(
        [
            draw[trait]
            - (
                covariates[:, : len(draw[f"beta_{trait}"])] @ draw[f"beta_{trait}"]
                if trait in model.regressions
                else 0
            )
            for trait in (side.role.trait for side in model.sides)
        ]
    )
    persons -= draw.get("mu_person", np.zeros(order)).reshape(-1, order)[group.astype(int)]
    for at, covariance in enumerate(draw["Sigma_person"].reshape(-1, order, order)):
        total += stats.multivariate_normal(cov=covariance).logpdf(persons[group == at]).sum()
        total += log_prior_of(model.priors["Sigma_person"], covariance)
    if model.hierarchy:
        items = draw["hierarchy"].T - np.column_stack(
            [design.item_means(draw, key) for key in model.hierarchy]
        )
        total += stats.multivariate_normal(cov=draw["Sigma_item"]).logpdf(items).sum()
        total += log_prior_of(model.priors["Sigma_item"], draw["Sigma_item"])
    return total


@pytest.mark.parametrize("name", quick("groups", "covariates", "anchored"))
@pytest.mark.telling
def test_the_nuts_density_is_the_models_after_a_change_of_variables(name, monkeypatch):
    check_density(name, monkeypatch)


def test_so_is_that_in_the_coordinates_for_few_persons(monkeypatch):
    check_density("covariates", monkeypatch, few_persons=True)


@pytest.mark.slow
@pytest.mark.telling
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_free_slopes_mix_with_a_dozen_persons():
    keys = {"engine": "nuts", "chains": 1, "draws": 1000, "seed": 1, "progress": False}
    result = bugsgen.fit(*case("covariates", persons=12), **keys)
    assert bugsgen.summary(result)["ess_bulk"].min() > 200


def check_density(name, monkeypatch, few_persons=False):
    design = design_for(*case(name, persons=12, missing=0.05))

    def log_joint(draw):
        frame = table(name, persons=12, missing=0.05)
        return log_likelihood(name, frame, as_reported(design, draw)).sum() + log_prior(design, draw)

    assert np.ptp(density_gaps(design, log_joint, monkeypatch, few_persons)) < 1e-3


_TELLING = ("poisson", "many_trials", "graded", "anchored")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.telling] * (name in _TELLING)) for name in CASES]
)
def test_the_engines_agree_on_data_that_the_model_does_not_fit(name):
    model, data = case(name, persons=200 if name in ("twopl", "groups") else 60, misfit=True)
    if name == "noncompensatory":  # one by one, Gibbs steps take hours over a variance near 0
        model = bugsgen.parse(f"{model.source}\nprior Sigma_person ~ inv_wishart(2, df=7)")
    assert_same_posterior(*(bugsgen.fit(model, data, **keys) for keys in LONG.values()))


TRUE_VALUES = {
    "a": "lognormal(0.2, sd=0.2)",
    "phi": "lognormal(0, sd=0.2)",
    "c": "beta(5, 17)",
    "u": "beta(19, 2)",
    "gap": "lognormal(0.2, sd=0.2)",
    "position": "normal(0.5, sd=0.2)",
    "omega": "lognormal(0.6, sd=0.2)",
    "shape": "lognormal(1, sd=0.2)",
    "mu_xi": "4",
}


def experiment(name, persons):
    """The case's settled model, with a true value for everything that it has."""
    settled = design_for(*case(name))
    model, layout = settled.model, settled.layout
    lines = [f"{key} = {TRUE_VALUES.get(key, 'normal(0.3, sd=0.4)')}" for key in layout.independent]
    lines += [f"var({key}) = {0.8 if key in ('theta', 'd') else 0.2}" for key in model.hierarchy]
    lines += ["cor(d, xi) = -0.3"] * (len(model.hierarchy) == 2)
    spreads = [1 if "theta" in trait else 0.5 for trait in model.population.labels]
    lines.append(true_covariance(settled, spreads))
    columns = {"ses": "normal(10, sd=1)", "sex": "F, M", "words": "3, 1, 2, 5, 4", "kind": "u, v"}
    lines += [f"covariate({key}) = {value}" for key, value in columns.items() if key in CASES[name][0]]
    return bugsgen.parse(standalone(model) + f"simulate {{ persons = {persons}; {'; '.join(lines)} }}")


@every_case
def test_simulated_data_are_read_back_and_suit_the_model(name, tmp_path):
    drawn = bugsgen.simulate(experiment(name, 50), seed=1, output=tmp_path / "s.csv")
    read = design_for(bugsgen.load(tmp_path / "s.model.irt"), None).data
    for side, cells in read.cells.items():
        np.testing.assert_allclose(cells.value, drawn.data.cells[side].value)


@pytest.mark.slow
@every_case
def test_a_study_recovers_the_true_values(name, tmp_path):
    model, seed = experiment(name, 600), list(CASES).index(name)
    # With many trials, the items' errors are nearly all the sample's mean ability, so they miss together.
    replications = 24 if name == "many_trials" else 4
    unidentified = ["theta[b]"] if name == "one_item" else []  # its variance is the prior's, as `check` warns
    coverage, correlations = recovered(
        model, tmp_path, unidentified, replications=replications, draws=300, seed=seed
    )
    assert coverage["person"] == pytest.approx(0.95, abs=0.02)
    assert coverage.min() >= 0.8
    assert (correlations > 0.4).all()
