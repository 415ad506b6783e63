"""The joint DINA beside the hand-written JAGS code of github.com/liangLKJ/JRTT-DINA, on its own data.

FOLDER is a clone of that. Each run has two chains, and stops at its standard or after --minutes. The rate is
the smallest bulk ESS, per CPU second, among the parameters that both models have.
"""

import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd

import bugsgen
from bugsgen.analysis.convergence import mixing

MODEL = """qmatrix Q from "{0}/Q matrix.csv"; accuracy ~ dina(Q); time ~ lognormal
data {{ file = "{0}/response.csv"; time_file = "{0}/RTs.csv"; time = in_order; time_unit = ms }}"""
# Theirs hold each loading and intercept to an SD of 0.5. These come as near to that as ours can.
PRIORS = """prior intercept_alpha ~ normal(0, sd=0.5); prior relative(loading_alpha) ~ normal(1, sd=0.2)
prior Sigma_person ~ huang_wand([0.25, 1], nu=50)"""
THEIRS = "g,s,zeta,den_epsilon,gamma,lambda,sigma_theta"


def by_hand(folder, **keys):
    files = ("Q matrix", "response", "RTs")
    q, responses, times = (pd.read_csv(folder / f"{name}.csv").to_numpy(float) for name in files)
    data = {
        "N": len(times),
        "I": len(q),
        "K": q.shape[1],
        "Q": q,
        "Y": responses,
        "Timelog": np.log(times / 1000),
    }
    result = bugsgen.run(folder / "2  JRT-DINA.txt", data, monitor=THEIRS.split(","), **keys)
    g, s, zeta, precision, gamma, threshold, sigma = (
        result["posterior"][name].values for name in THEIRS.split(",")
    )
    return result, [g, s, zeta, np.sqrt(precision), gamma, -threshold, sigma[..., 1, :]]


def ours(text, **keys):
    result = bugsgen.fit(bugsgen.parse(text), **keys)
    names = "guess", "slip", "xi", "omega", "loading_alpha", "intercept_alpha", "Sigma_person"
    *vectors, sigma = (result["posterior"][name].values for name in names)
    return result, [*vectors, sigma[..., 1, :]]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.option("--minutes", default=3.0)
@click.option("--default-priors", is_flag=True, help="For our runs, in place of priors like theirs.")
def main(folder, minutes, default_priors):
    warnings.simplefilter("ignore")
    keys = {"chains": 2, "max_minutes": minutes, "seed": 1, "progress": False}
    text = MODEL.format(folder) + ("" if default_priors else f"\n{PRIORS}")
    runs = {
        "by hand": by_hand(folder, **keys),
        "tuned": ours(text, **keys),
        "nuts": ours(text, engine="nuts", **keys),
    }
    for name, (result, arrays) in runs.items():
        ess, seconds = mixing(np.moveaxis(np.dstack(arrays), 2, 0))[1].min(), result.attrs["cpu_seconds"]
        click.echo(f"{name}: ESS {ess:.0f} in {seconds:.0f} CPU s, {ess / seconds:.3g} a second")
    labels = "guess", "slip", "xi", "omega", "loading", "intercept", "cov(theta, tau) and var(tau)"
    for label, theirs, own in zip(labels, runs["by hand"][1], runs["nuts"][1], strict=True):
        means = [each.mean(axis=(0, 1)) for each in (theirs, own)]
        gap = abs(means[0] - means[1]) / own.std(axis=(0, 1))
        found = f"gaps of {np.median(gap):.1f} SD, at most {gap.max():.1f}"
        click.echo(f"{label}: {found}; means {np.mean(means, axis=1).round(3)}")


if __name__ == "__main__":
    main()
