"""How often 95% intervals cover fixed truths, under the default priors and under the paper's.

Both sets of priors are fitted to the same simulated data sets, those of coverage.irt. A broken run resumes.
"""

import re
from pathlib import Path

import click
import pandas as pd

import bugsgen

DESIGN = Path(__file__).with_suffix(".irt")
KEYS = {"engine": "nuts", "chains": 2, "burnin": 150, "ess": 100}


def kind(parameter):
    """Such as cor(tau, tau) for Cor_person[tau[a], tau[b]]; None for a covariance."""
    name, _, subscript = parameter.partition("[")
    if not name.startswith(("Sigma", "Cor")):
        return name
    first, second = subscript.removesuffix("]").split(", ")
    names = [re.sub(r"\[.*", "", each) for each in (first, second)]
    if name.startswith("Cor"):
        return f"cor({names[0]}, {names[1]})"
    return f"var({names[0]})" if first == second else None


def coverage(study):
    """For each kind of parameter: over all fits, and at each level of each factor."""
    rows = study.recovery.assign(kind=study.recovery["parameter"].map(kind))
    columns = {"all": rows.groupby("kind", sort=False)["coverage"].mean()}
    for factor in study.varied:
        for level, own in rows.groupby(factor, sort=False):
            columns[f"{factor} = {level}"] = own.groupby("kind")["coverage"].mean()
    return pd.DataFrame(columns)


@click.command(help=__doc__)
@click.option("-o", "--output", type=Path, required=True)
@click.option(
    "--priors", type=click.Choice(["default", "paper"]), multiple=True, default=["default", "paper"]
)
@click.option("--replications", type=int, help="Of each condition.  [default: 1]")
@click.option("--workers", type=int)
def main(output, priors, **keys):
    for name in priors:
        model = bugsgen.parse(f"{DESIGN.read_text()}prior {name}")
        study = bugsgen.study(model, output / name, **KEYS, **keys)
        table = coverage(study)
        levels = table.drop(columns="all")
        table = table.assign(lowest=levels.min(axis=1), at=levels.idxmin(axis=1))
        diverged = study.replications["message"].str.contains("divergence").sum()
        click.echo(f"prior {name}: {len(study.replications)} fits, {diverged} with a divergence")
        click.echo(table.to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
