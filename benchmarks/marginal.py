"""The marginal engine beside `nuts` and the programs that give point estimates, in CPU seconds.

Each is a function on simulated data in memory, in a new process, with compilation but not imports. The peers
need Rscript with mirt and TAM, and a Python with theta-irt.
"""

import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from designs import simulate
from loky import ProcessPoolExecutor
from scaling import children_cpu

R = """suppressMessages(library(%s)); y <- read.csv("y.csv"); Q <- diag(4)[rep(1:4, each = 15), ]
cat(sum(system.time(%s)[1:2]))"""
THETA = """import time, numpy, theta; y = numpy.loadtxt("y.csv", delimiter=",", skiprows=1)
began = time.process_time(); theta.fit(y, "2PL").score(y, method="EAP"); print(time.process_time() - began)"""
MHRM = """mirt(y, mirt.model(`colnames<-`(Q, paste0("F", 1:4)), COV = 1 - diag(4) > 0), "Rasch",
method = "MHRM", verbose = FALSE)"""


def _fit(text, frame, keys):
    import bugsgen.engines.marginal.target

    warnings.simplefilter("ignore")
    model, fit = bugsgen.parse(text), bugsgen.fit
    began = time.process_time()
    result = fit(model, frame, seed=1, progress=False, **keys)
    # The chains of `nuts` run in another process, which the result accounts for.
    seconds = max(time.process_time() - began, result.attrs["cpu_seconds"])
    return seconds, "" if result.attrs["converged"] else " (not converged, so a lower bound)"


def ours(text, frame, **keys):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_fit, text, frame, keys).result()


def theirs(responses, minutes, *command):
    with tempfile.TemporaryDirectory() as folder:
        responses.to_csv(Path(folder, "y.csv"), index=False)
        before = children_cpu()
        try:
            ran = subprocess.run(
                command, cwd=folder, check=True, stdout=subprocess.PIPE, timeout=60 * minutes
            )
        except subprocess.TimeoutExpired:
            return children_cpu() - before, " (stopped, so a lower bound)"
    return float(ran.stdout.split()[-1]), ""


def two_parameters(persons=50_000, items=100):
    rng = np.random.default_rng(1)
    linear = rng.normal(size=(persons, 1)) * rng.lognormal(0, 0.3, items) + rng.normal(size=items)
    return pd.DataFrame((rng.logistic(linear) > 0).astype(int)).add_prefix("i")


def rows(job, python, minutes):
    """The marginal engine's comes first."""
    if job == "2pl":
        frame = two_parameters()
        yield "marginal", ours("accuracy ~ twopl", frame, engine="marginal")
        yield "theta-irt", theirs(frame, minutes, python, "-c", THETA)
        yield "TAM", theirs(frame, minutes, "Rscript", "-e", R % ("TAM", "tam.mml.2pl(y, verbose = FALSE)"))
        yield (
            "mirt",
            theirs(frame, minutes, "Rscript", "-e", R % ("mirt", "fscores(mirt(y, 1, verbose = FALSE))")),
        )
        return
    text, frame = simulate(persons=20_000, items=60, dimensions=4)
    if job == "joint":
        yield "marginal", ours(text, frame, engine="marginal")
        yield "nuts", ours(text, frame, engine="nuts", max_minutes=minutes)
    else:
        text = text.replace("time ~ lognormal(Q)\n", "").replace("data { time_unit = seconds }\n", "")
        yield "marginal", ours(text, frame := frame.iloc[:, :60], engine="marginal")
        yield "mirt's MH-RM", theirs(frame, minutes, "Rscript", "-e", R % ("mirt", MHRM))


@click.command(help=__doc__)
@click.argument("jobs", nargs=-1, required=True, type=click.Choice(["2pl", "accuracy", "joint"]))
@click.option("--python", default="python", help="One that has theta-irt.")
@click.option("--minutes", default=60, help="`nuts` and the peers stop after these.")
def main(jobs, python, minutes):
    for job in jobs:
        first = None
        for name, (seconds, remark) in rows(job, python, minutes):
            first = first or seconds
            click.echo(f"{job}, {name}: {seconds:.1f} CPU s{remark}, {seconds / first:.2f} times marginal's")


if __name__ == "__main__":
    main()
