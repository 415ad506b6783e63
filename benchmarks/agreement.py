"""The marginal engine against `nuts`, over every row that `summary` prints, and over the persons.

A name is a model file, a family, a structure, or PERSONSxITEMS for four abilities and four speeds. All but
files are simulated. `shift` is the largest gap between means in SDs, and `stretch` the largest between SDs as
a share, each less three of its Monte Carlo errors. `persons` is the root mean square gap of means, in SDs.
"""

import warnings
from pathlib import Path

import click
import designs
import families
import numpy as np
import pandas as pd
import structures
from arviz_stats.base import array_stats

import bugsgen
from bugsgen.analysis.parameters import scalar_parameters


def problem(name, persons):
    if name in families.NAMED:
        return families.problem(name, persons)
    if name in structures.MODELS:
        return structures.problem(*structures.MODELS[name], persons)
    if name.endswith(".irt"):
        return bugsgen.load(name), None
    text, frame = designs.simulate(*map(int, name.split("x")), dimensions=4)
    return bugsgen.parse(text), frame


def fitted(path, name, persons, engine):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        result = bugsgen.fit(*problem(name, persons), engine=engine, seed=1, progress=False)
        bugsgen.save_result(result, path)
    return bugsgen.load_result(path)


def moments(result):
    """Each row's mean and SD, with their Monte Carlo errors."""
    labels, draws = scalar_parameters(result)
    sd_error = array_stats.mcse(draws, chain_axis=1, draw_axis=2, method="sd")
    return bugsgen.summary(result).assign(sd_error=pd.Series(sd_error, labels)).dropna(subset="ess_bulk")


def gaps(marginal, nuts):
    own, other = moments(marginal), moments(nuts)
    shifts, stretches = (
        (abs(own[moment] - other[moment]) - 3 * np.hypot(own[error], other[error])) / other["sd"]
        for moment, error in (("mean", "mcse"), ("sd", "sd_error"))
    )
    own, other = bugsgen.score(marginal), bugsgen.score(nuts)
    means, sds = (other.filter(regex=f"_{moment}$") for moment in ("mean", "sd"))
    apart = (own[means.columns] - means).to_numpy() / sds.to_numpy()
    return {
        "shift": max(shifts.max(), 0),
        "stretch": max(stretches.max(), 0),
        "worst": pd.concat([shifts / 2, stretches]).idxmax(),
        "persons": np.sqrt(np.mean(apart**2)),
    }


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True)
@click.option("-o", "--output", type=Path, required=True, help="Keeps each fit, so that a run resumes.")
@click.option("--persons", default=3000, help="For a family or a structure.")
def main(names, output, persons):
    warnings.simplefilter("ignore")
    for name in names:
        fits = {
            engine: fitted(output / engine / f"{Path(name).stem}.nc", name, persons, engine)
            for engine in ("marginal", "nuts")
        }
        costs = ", ".join(
            f"{engine} {fit.attrs['cpu_seconds']:.0f} CPU s"
            + " (not converged)" * (not fit.attrs["converged"])
            for engine, fit in fits.items()
        )
        found = "shift {shift:.2f}, stretch {stretch:.0%}, worst {worst}, persons {persons:.2f}"
        form = fits["marginal"].attrs["form"]
        click.echo(f"{Path(name).stem}: {form}, {costs}, {found.format(**gaps(*fits.values()))}")


if __name__ == "__main__":
    main()
