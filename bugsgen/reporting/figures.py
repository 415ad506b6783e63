"""The report's pictures of the estimates."""

import itertools

import numpy as np
import pandas as pd

from bugsgen.analysis.curves import item_curves
from bugsgen.analysis.parameters import free_parameters
from bugsgen.analysis.posterior import Posterior
from bugsgen.model.family import ACCURACY, TIME
from bugsgen.reporting.drawing import Picture, drawing, in_seconds, mean_and_interval, short

_MOST_PLOTS, _MOST_NAMED, _MOST_ROWS, _MOST_POINTS, _PATHS = 12, 10, 24, 5000, 30


def ability_against_speed(posterior: Posterior, persons: pd.DataFrame) -> list[Picture]:
    model, pictures = posterior.design.model, list[Picture]()
    if not (accuracy := model.side(ACCURACY)) or not (time := model.side(TIME)):
        return pictures
    abilities, speeds = accuracy.dimensions, time.dimensions
    pairs = (
        [(each, each) for each in abilities]
        if set(abilities) == set(speeds)
        else itertools.product(abilities, speeds)
    )
    first = "".join(f"{label}, " for label in model.population.occasion_labels[:1])
    labels = [(f"{ACCURACY.trait}[{first}{ability}]", f"tau[{first}{speed}]") for ability, speed in pairs]
    shown = persons[:: -(-len(persons) // _MOST_POINTS)]
    for ability, speed in labels[:_MOST_PLOTS]:
        by_group = np.ravel(
            posterior.variables["Cor_person"].loc[..., ability, speed].mean(("chain", "draw"))
        )
        with drawing(pictures, f"{ability}\npopulation correlation {by_group[0]:.2f}") as plot:
            plot.scatter(
                shown[f"{ability}_mean"], shown[f"{speed}_mean"], s=5, alpha=0.35, lw=0, rasterized=True
            )
            plot.set(xlabel="ability", ylabel="speed" if abilities == speeds else short(speed))
    return pictures


def curves_and_information(posterior: Posterior) -> list[Picture]:
    """The items' curves are drawn only where they are few enough to be named."""
    design, pictures = posterior.design, list[Picture]()
    if not (side := design.model.side(ACCURACY)) or design.model.profiles:
        return pictures
    population, q = design.population, design.layout.loadings[ACCURACY]
    variances = np.diag(population.covariance(population.of_group(posterior.means, 0)))[
        population.positions(side)
    ]
    for k, dimension in enumerate(side.measured[:_MOST_PLOTS]):
        abilities, items = np.linspace(-3, 3, 61) * np.sqrt(variances[k]), np.flatnonzero(q[:, k])
        expected, information = (each[items].T for each in item_curves(posterior, k, abilities))
        with drawing(pictures, f"{dimension}\nall items together") as plot:
            plot.plot(abilities, information.sum(axis=1), color="black")
            plot.set(xlabel="ability", ylabel="information", ylim=0)
        if len(items) <= _MOST_NAMED:
            with drawing(pictures, f"{dimension}\neach item") as plot:
                lines = plot.plot(abilities, expected, linewidth=1)
                plot.legend(lines, [short(design.data.items[at], 14) for at in items], fontsize=7)
                plot.set(xlabel="ability", ylabel="expected score")
    return pictures


def _intervals(pictures: list[Picture], title: str, labels: list[str], draws: np.ndarray) -> None:
    """Of draws as (chain, draw, row). Where the rows are many, those furthest from 0 in their SDs."""
    clearest = np.argsort(-abs(draws.mean(axis=(0, 1))) / (draws.std(axis=(0, 1)) + 1e-12), kind="stable")
    rows = np.sort(clearest[:_MOST_ROWS])
    title += f"\nthe {len(rows)} clearest of {len(labels)}" * (len(rows) < len(labels))
    with drawing(pictures, title, [labels[at] for at in rows]) as plot:
        mean, reach = mean_and_interval(draws[..., rows])
        plot.errorbar(mean, range(len(rows)), xerr=reach, fmt="o", markersize=3, linewidth=1)
        plot.axvline(0, color="0.6", linewidth=0.6)


def _of_variables(posterior: Posterior, titles: dict[str, str]) -> list[Picture]:
    """Each variable's free entries, with their intervals."""
    pictures: list[Picture] = []
    layout = posterior.design.layout
    for name, title in titles.items():
        variable, free = posterior.variables[name], (layout.item_variables | layout.independent)[name].free
        coords = [variable[dim].values for dim in variable.dims[2:]]
        labels = [
            ", ".join(own[at] for own, at in zip(coords, index, strict=True)) for index in np.argwhere(free)
        ]
        if labels:
            _intervals(pictures, title, labels, variable.values[:, :, free])
    return pictures


def dif(posterior: Posterior) -> list[Picture]:
    located = posterior.design.model.located
    meanings = {name: located[name].parameters[name].meaning for name in posterior.design.model.dif}
    return _of_variables(
        posterior, {f"dif_{name}": f"Shift in {meaning}" for name, meaning in meanings.items()}
    )


def dependence(posterior: Posterior) -> list[Picture]:
    titles = {"dependence": "What a slower attempt adds to the logit"}
    return _of_variables(posterior, titles if posterior.design.model.dependence else {})


def structure(posterior: Posterior) -> list[Picture]:
    words = {"loading": "Loadings of {}", "sigma": "SD of what is specific to each {}", "mu": "Mean of {}"}
    names = {name: name.split("_", 1) for name in posterior.design.population.parameters}
    return _of_variables(posterior, {name: words[kind].format(of) for name, (kind, of) in names.items()})


def profiles(posterior: Posterior, persons: pd.DataFrame) -> list[Picture]:
    """How sure the decisions are, and the variables of the profiles' distribution."""
    if not (own := posterior.design.model.profiles):
        return []
    pictures = _of_variables(posterior, {name: name for name in own.parameters})
    for column in own.columns:
        with drawing(pictures, f"{own.dim} {column}") as plot:
            plot.hist(persons[f"{own.name}[{column}]_p"], 20, range=(0, 1))
            plot.set(xlabel="a person's probability", ylabel="persons")
    return pictures


def groups(posterior: Posterior) -> list[Picture]:
    """Each trait's mean in each group, on the first occasion."""
    design, pictures = posterior.design, list[Picture]()
    for trait in design.population.trait_labels[:_MOST_PLOTS] if design.model.groups else ():
        means = posterior.variables["mu_person"].sel(trait=trait).isel(occasion=0, missing_dims="ignore")
        _intervals(pictures, f"Mean of {trait}", design.coords["group"], means.values)
    return pictures


def growth(posterior: Posterior, persons: pd.DataFrame) -> list[Picture]:
    """Each trait's mean over the occasions, before the courses of some persons."""
    design, pictures = posterior.design, list[Picture]()
    population, occasions = design.population, design.data.occasions
    times = np.array(list(population.times.values()))
    times = times if np.isfinite(times).all() else np.arange(float(len(times)))
    shown = persons[:: -(-len(persons) // _PATHS)]
    for at, trait in enumerate(population.trait_labels[:_MOST_PLOTS] if occasions else ()):
        labels = population.labels[at : population.trait_count : len(population.trait_labels)]
        draws = posterior.variables["mu_person"].sel(trait=trait).values
        with drawing(pictures, f"Course of {trait}") as plot:
            plot.plot(times, shown[[f"{label}_mean" for label in labels]].to_numpy().T, color="0.8", lw=0.5)
            names, bars = design.coords.get("group", ["mean"]), []
            for own in np.moveaxis(draws.reshape(*draws.shape[:2], len(names), -1), 2, 0):
                bars.append(plot.errorbar(times, *mean_and_interval(own), marker="o", markersize=3))
            plot.legend(bars[:_MOST_NAMED], [short(name, 14) for name in names[:_MOST_NAMED]])
            plot.set_xticks(times, [short(label, 8) for label in occasions])
            plot.set(xlabel="occasion")
    return pictures


def engagement(cells: pd.DataFrame) -> list[Picture]:
    pictures: list[Picture] = []
    timed = cells.dropna(subset="time")
    with drawing(pictures, "Times of guesses and of engaged answers") as plot:
        edges = np.geomspace(timed["time"].min(), timed["time"].max(), 50)
        for label, weights in (("engaged", 1 - timed["p_rapid"]), ("guesses", timed["p_rapid"])):
            plot.stairs(
                np.histogram(timed["time"], edges, weights=weights)[0],
                edges,
                label=label,
                fill=True,
                alpha=0.6,
            )
        in_seconds(plot)
        plot.set(ylabel="cells")
        plot.legend()
    shares = 100 * cells["p_rapid"].groupby("item").mean().nlargest(_MOST_ROWS)
    with drawing(pictures, "The items that are guessed most", list(shares.index)) as plot:
        plot.barh(range(len(shares)), shares)
        plot.set(xlabel="percent of cells")
    return pictures


def traces(posterior: Posterior, estimates: pd.DataFrame) -> list[Picture]:
    """Of the parameters with the highest R-hat and the lowest ESS."""
    (labels, draws), pictures = free_parameters(posterior.result), list[Picture]()
    free = estimates.loc[labels].reset_index()
    for at in list(dict.fromkeys([*free.nlargest(1, "r_hat").index, *free.sort_values("ess_bulk").index]))[
        :3
    ]:
        with drawing(
            pictures, f"{labels[at]}\nR-hat {free['r_hat'][at]:.3f}, ESS {free['ess_bulk'][at]:.0f}"
        ) as plot:
            plot.plot(draws[at].T, linewidth=0.5, alpha=0.8, rasterized=True)
            plot.set(xlabel="draw")
    return pictures
