"""Speed that varies with position, by `nuts` and by LNIRTQ of R's LNIRT, on one scale.

That scale is what a person's speed takes off each item's log time. DATA is a long CSV with the columns ID,
item (numbered in order), y and RT (seconds). Without it the data are simulated so that both models hold:
LNIRTQ takes the three speed components as independent, and multiplies all by the item's time slope.
"""

import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import bugsgen

# The prior is LNIRT's own, which adds 10 to each item's sum of squared time residuals.
MODEL = """accuracy ~ twopl(link=probit); time ~ lognormal(slopes=true); prior omega^-2 ~ inv_gamma(0.001, 5)
regress time on varying(position), varying(square)
data { person = ID; item = item; response = y; time = RT; time_unit = seconds }"""
SCRIPT = """library(LNIRT); set.seed(1); read <- function(file) as.matrix(read.csv(file))
fit <- LNIRTQ(RT = read("logT.csv"), Y = read("Y.csv"), XG = 3000); kept <- 301:3000
write.csv(row.names = FALSE, file = "persons.csv", fit$Mtheta)
draws <- cbind(matrix(fit$MSP[kept, , ], 2700), fit$MAB[kept, , 3])
write.csv(row.names = FALSE, file = "draws.csv", draws)"""


def simulated(persons=260, items=40):
    rng, x = np.random.default_rng(1), np.arange(items) / items
    covariance = np.diag([0.42, 0.06, 0.11, 0.06])
    covariance[0, 1] = covariance[1, 0] = 0.115
    traits = rng.multivariate_normal(np.zeros(4), covariance, persons)
    right = rng.normal(traits[:, :1] + rng.normal(0, 0.7, items)) > 0
    seconds = np.exp(rng.normal(rng.normal(2.5, 0.3, items) - traits[:, 1:] @ [x**0, x, x**2], 0.4))
    person, item = np.indices(right.shape).reshape(2, -1) + 1
    return pd.DataFrame({"ID": person, "item": item, "y": right.ravel() * 1, "RT": seconds.ravel()})


def on_one_scale(weights, covariance, persons):
    """From draws of each item's weights on the three speeds, and of the covariance of all four traits."""
    sd = np.sqrt(np.einsum("sik,skl,sil->si", weights, covariance[:, 1:, 1:], weights))
    shared = np.einsum("sik,sk->si", weights, covariance[:, 0, 1:]) / np.sqrt(covariance[:, :1, 0])
    return {"SD of speed": sd, "its correlation with ability": shared / sd}, persons @ weights.mean(axis=0).T


def lnirtq(table, x):
    with tempfile.TemporaryDirectory() as name:
        folder, wide = Path(name), table.pivot(index="ID", columns="item")
        wide["y"].to_csv(folder / "Y.csv", index=False)
        np.log(wide["RT"].where(wide["RT"] > 0)).to_csv(folder / "logT.csv", index=False)
        subprocess.run(["Rscript", "-e", SCRIPT], cwd=folder, check=True, capture_output=True)
        draws, persons = (pd.read_csv(folder / f"{file}.csv").to_numpy() for file in ("draws", "persons"))
    weights = draws[:, 16:, None] * np.c_[x**0, x, x**2]
    return on_one_scale(weights, draws[:, :16].reshape(-1, 4, 4), persons[:, 1:])


def nuts(table, x):
    table = table.assign(position=x[table["item"] - 1], square=x[table["item"] - 1] ** 2)
    result = bugsgen.fit(bugsgen.parse(MODEL), table, engine="nuts", seed=1, progress=False)
    click.echo(f"nuts: {result.attrs['cpu_seconds']:.0f} CPU s. {result.attrs['diagnosis']}")
    posterior = result["posterior"]
    slopes = posterior["phi"].values[..., 0].reshape(-1, len(x))
    weights = np.stack(np.broadcast_arrays(slopes, x, x**2), axis=-1)
    persons = posterior["tau"].mean(("chain", "draw")).values
    return on_one_scale(weights, posterior["Sigma_person"].values.reshape(-1, 4, 4), persons)


@click.command(help=__doc__)
@click.argument("data", type=Path, required=False)
def main(data):
    table = (pd.read_csv(data) if data else simulated()).sort_values(["item", "ID"])
    x = np.arange(count := table["item"].max()) / count
    (ours, our_speeds), (theirs, their_speeds) = nuts(table, x), lnirtq(table, x)
    for name, draws in ours.items():
        gaps = abs(draws.mean(axis=0) - theirs[name].mean(axis=0))
        in_sds = gaps / draws.std(axis=0)
        typical = f"{np.median(gaps):.3f}, or {np.median(in_sds):.1f} SD"
        click.echo(f"{name}: the median gap is {typical}, and the largest {in_sds.max():.1f} SD")
    changes = (speeds - speeds.mean(axis=1, keepdims=True) for speeds in (our_speeds, their_speeds))
    for name, pair in (("speeds", (our_speeds, their_speeds)), ("changes of speed", changes)):
        click.echo(f"The persons' {name} correlate {np.corrcoef(*map(np.ravel, pair))[0, 1]:.3f}")


if __name__ == "__main__":
    main()
