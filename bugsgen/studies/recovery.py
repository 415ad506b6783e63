"""How close one fit came to the truth."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bugsgen.analysis.parameters import varying
from bugsgen.analysis.posterior import Posterior
from bugsgen.analysis.scores import fitted_persons
from bugsgen.likelihood.derived import reported_dims
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.labels import relabelled
from bugsgen.studies.scenario import Draw

type Row = dict[str, Any]

_ONE = "general"


def recovery(posterior: Posterior, true: Design, truth: Draw) -> list[Row]:
    """A row for each trait, for each kind of item parameter, and for each population parameter."""
    dims = reported_dims(true.layout)
    if true.coords.get("class") != posterior.design.coords.get("class"):
        truth = {
            name: each for name, each in truth.items() if "class" not in dims[name] or "person" in dims[name]
        }
    elif true.model.classes:  # the fit has numbered them by their estimated shares
        batch = relabelled({name: each[None, None] for name, each in truth.items()}, dims, posterior.means)
        truth = {name: each[0, 0] for name, each in batch.items()}
    return [*_persons(posterior, true, truth), *_parameters(posterior, true, truth)]


def _row(level: str, name: str, true_name: str, estimates: np.ndarray, truth: np.ndarray) -> Row:
    """`estimates` holds the means, and the ends of the 95% intervals."""
    means, lower, upper = estimates
    varies = means.size > 2 and min(np.ptp(truth), np.ptp(means)) > 1e-9
    return {
        "level": level,
        "parameter": name if name == true_name else f"{name} against {true_name}",
        "bias": float(np.mean(means - truth)),
        "mse": float(np.mean((means - truth) ** 2)),
        "correlation": float(np.corrcoef(means, truth)[0, 1]) if varies else None,
        "coverage": float(np.mean((lower <= truth) & (truth <= upper))),
    }


def _counterparts(label: str, true_labels: list[str]) -> list[str]:
    """The true label of the same name. One dimension stands against each of several, and they against it."""
    if label in true_labels:
        return [label]
    stem = label.partition("[")[0] if "[" in label else None
    kin = [each for each in true_labels if (each.partition("[")[0] if "[" in each else None) == stem]
    is_one = [each in (_ONE, f"{each.partition('[')[0]}[{_ONE}]") for each in (label, *kin)]
    return kin if any(is_one) else []


def _persons(posterior: Posterior, true: Design, truth: Draw) -> Iterator[Row]:
    table = fitted_persons(posterior)
    if (profiles := true.model.profiles) and true.coords[profiles.dim] == posterior.design.coords.get(
        profiles.dim
    ):
        for column, own in zip(profiles.columns, truth[profiles.name].T, strict=True):
            chances = table[f"{(label := f'{profiles.name}[{column}]')}_p"].to_numpy()
            yield _row("person", label, label, np.array([chances, chances > 0.975, chances > 0.025]), own)
    traits = true.population.joined(truth) if true.population.labels else np.empty(0)
    for trait in posterior.design.model.population.labels:
        estimates = table[[f"{trait}_{column}" for column in ("mean", "q2.5", "q97.5")]].to_numpy().T
        for other in _counterparts(trait, true.model.population.labels):
            yield _row(
                "person", trait, other, estimates, traits[:, true.model.population.labels.index(other)]
            )


def _parameters(posterior: Posterior, true: Design, truth: Draw) -> Iterator[Row]:
    fitted, true_dims = posterior.design, reported_dims(true.layout)
    for name, dims in reported_dims(fitted.layout).items():
        if "person" in dims or name not in truth or true_dims[name] != dims:
            continue
        draws = posterior.variables[name].values
        estimates: Any = np.array([draws.mean(axis=(0, 1)), *np.quantile(draws, [0.025, 0.975], axis=(0, 1))])
        pooled = []
        for index in np.argwhere(varying(fitted.layout, name, draws)).tolist():
            labels = [fitted.coords[dim][at] for dim, at in zip(dims, index, strict=True)]
            choices = (
                _counterparts(label, true.coords[dim]) for dim, label in zip(dims, labels, strict=True)
            )
            for others in itertools.product(*choices):
                value = truth[name][
                    tuple(true.coords[dim].index(each) for dim, each in zip(dims, others, strict=True))
                ]
                # A variance stands against variances, and a covariance against covariances.
                alike = (
                    not name.endswith(("_person", "_factor"))
                    or name == "mu_person"
                    or (labels[-2] == labels[-1]) == (others[-2] == others[-1])
                )
                if np.isnan(value) or not alike:
                    continue
                if dims[:1] == ("item",):
                    pooled.append([*estimates[:, *index], value])
                else:
                    names = (f"{name}[{', '.join(each)}]" if dims else name for each in (labels, others))
                    yield _row(
                        "population", next(names), next(names), estimates[:, *index, None], np.array([value])
                    )
        if pooled:
            yield _row("item", name, name, np.array(pooled).T[:3], np.array(pooled).T[3])
