"""Probit slopes and time slopes, by `nuts` and by R's LNIRT: their item estimates, and their speed.

DATA is a long CSV with the columns ID, item, y and RT (seconds). Both runs get ArviZ's bulk ESS.
"""

import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import bugsgen
from bugsgen.analysis.convergence import mixing

# The prior is LNIRT's own, which adds 10 to each item's sum of squared time residuals.
MODEL = """accuracy ~ twopl(link=probit); time ~ lognormal(slopes=true); prior omega^-2 ~ inv_gamma(0.001, 5)
data { person = ID; item = item; response = y; time = RT; time_unit = seconds }"""
SCRIPT = """library(LNIRT); set.seed(1); read <- function(file) as.matrix(read.csv(file))
seconds <- system.time(fit <- LNIRT(RT = read("logT.csv"), Y = read("Y.csv"), XG = %d))
with(fit$MCMC.Samples, write.csv(row.names = FALSE, file = "draws.csv", cbind(
  Item.Discrimination, Item.Difficulty, Time.Discrimination, Time.Intensity, Sigma2,
  Mu.Person.Ability, Mu.Person.Speed, Var.Person.Ability, Var.Person.Speed, Cov.Person.Ability.Speed)))
writeLines(format(sum(seconds[1:2])), "seconds.txt")"""


def lnirt(table, iterations):
    """Its draws as (parameter, draw) in our order and on our scale, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder, wide = Path(name), table.pivot(index="ID", columns="item")
        wide["y"].to_csv(folder / "Y.csv", index=False)
        np.log(wide["RT"].where(wide["RT"] > 0)).to_csv(folder / "logT.csv", index=False)
        subprocess.run(["Rscript", "-e", SCRIPT % iterations], cwd=folder, check=True, capture_output=True)
        draws = pd.read_csv(folder / "draws.csv").to_numpy()[iterations // 10 :].T
        seconds = float((folder / "seconds.txt").read_text())
    a, b, phi, intensity, variance = np.split(draws[:-5], 5)
    ability, speed, ability_sd, speed_sd, covariance = *draws[-5:-3], *np.sqrt(draws[-3:-1]), draws[-1]
    items = [a * ability_sd, a * ability - b, phi * speed_sd, intensity - phi * speed, variance**-0.5]
    return np.vstack([*items, covariance / (ability_sd * speed_sd)]), seconds


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.option("--iterations", default=10_000, help="Of LNIRT's one chain; a tenth is burn-in.")
@click.option("--draws", default=2000, help="Of each of two NUTS chains.")
def main(data, iterations, draws):
    table = pd.read_csv(data).sort_values("item", kind="stable")
    result = bugsgen.fit(bugsgen.parse(MODEL), table, engine="nuts", chains=2, draws=draws, seed=1)
    posterior, names = result["posterior"], ["a", "d", "phi", "xi", "omega"]
    items = [posterior[name].values.reshape(2, draws, -1) for name in names]
    ours = np.moveaxis(np.dstack([*items, posterior["Cor_person"].values[..., 0, 1]]), -1, 0)
    theirs, seconds = lnirt(table, iterations)
    gaps = (ours.mean(axis=(1, 2)) - theirs.mean(axis=1)) / ours.std(axis=(1, 2))
    labels = [*np.repeat(names, posterior.sizes["item"]), "correlation"]
    click.echo(f"Largest gap, in posterior SDs\n{pd.Series(abs(gaps)).groupby(labels).max().round(2)}")
    runs = {"nuts": (ours, result.attrs["cpu_seconds"]), "LNIRT": (theirs[:, None], seconds)}
    for name, (values, cpu) in runs.items():
        ess = mixing(values)[1].min()
        click.echo(f"{name}: smallest ESS {ess:.0f} in {cpu:.0f} CPU s, {ess / cpu:.1f} a second")


if __name__ == "__main__":
    main()
