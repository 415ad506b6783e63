"""Seconds for every command and its Python function, and the command's peak memory, on simulated data.

A size is PERSONSxITEMS, or PERSONSxITEMSxMISSING for a long file. The model has four abilities and four
speeds. Fits have a fixed length, so that sizes can be compared. The functions are timed after their imports.
"""

import subprocess
import tempfile
import time
import warnings
from contextlib import chdir

import click
import pandas as pd
from scaling import command

import bugsgen

NUTS = {"engine": "nuts", "chains": 2, "burnin": 150, "draws": 250, "seed": 1}
JAGS = {"chains": 1, "burnin": 5, "draws": 20, "seed": 1}
TRUTH = """mu_d = 0; mu_xi = 4; omega = 2; Sigma_item = [[1, -0.2], [-0.2, 0.25]]; var(theta) = 1
var(tau) = 0.25; cor(theta, theta) = 0.8; cor(tau, tau) = 0.6; cor(theta, tau) = -0.4"""


def write_model(persons, items, missing=0):
    lists = "; ".join(f"k{k}: i{k * int(items) // 4 + 1} .. i{(k + 1) * int(items) // 4}" for k in range(4))
    layout = "; person = id; item = item" if missing else ""
    with open("m.irt", "w") as file:
        file.write(f"""qmatrix Q {{ {lists} }}; accuracy ~ rasch(Q); time ~ lognormal(Q)
            data {{ file = "data.csv"; time_unit = seconds{layout} }}
            simulate {{ persons = {persons}; missing = {missing}; {TRUTH} }}""")


def options(keys):
    return " ".join(f"--{key} {value}" for key, value in keys.items())


def tasks(with_jags):
    """Each task's name, its command line, and the same in Python."""
    model, b = bugsgen.load("m.irt"), bugsgen
    yield (
        "simulate",
        "simulate m.irt -o data.csv --seed 1",
        lambda: b.simulate(model, seed=1, output="data.csv"),
    )
    yield "check", "check m.irt", lambda: b.check(model)
    generate = f"generate m.irt --tuned -o run {options(JAGS)}"
    yield "generate", generate, lambda: b.generate(model, tuned=True, output="run", **JAGS)
    if with_jags:
        subprocess.run(["jags", "script.jags"], cwd="run", check=True, capture_output=True)
        yield "collect", "collect run -o run.nc", lambda: b.collect("run")
        yield "fit, jags", f"fit m.irt -o jags {options(JAGS)}", lambda: b.fit(model, **JAGS, progress=False)
    yield "fit, nuts", f"fit m.irt -o . {options(NUTS)}", lambda: b.fit(model, **NUTS, progress=False)
    yield "summary", "summary m.nc", lambda: b.summary("m.nc")
    yield "compare", "compare m.nc", lambda: b.compare("m.nc")
    yield "report", "report m.nc -o m.html", lambda: b.report("m.nc")
    yield "score", "score m.nc data.csv", lambda: b.score("m.nc", "data.csv")


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, required=True)
@click.option(
    "--jags", is_flag=True, help="Add the rows that need JAGS, whose start-up is slow on large data."
)
def main(sizes, jags):
    warnings.simplefilter("ignore")
    for name in bugsgen.__all__:
        getattr(bugsgen, name)
    for size in sizes:
        rows = {}
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_model(*size.split("x"))
            for name, line, function in tasks(jags):
                status, seconds, megabytes = command(*line.split())
                if status not in (0, 3):  # so short a fit need not converge
                    raise SystemExit(f"{line} failed")
                began = time.monotonic()
                function()
                rows[name] = {"command s": seconds, "function s": time.monotonic() - began, "MB": megabytes}
        click.echo(f"{size}\n{pd.DataFrame(rows).T.to_string(float_format='{:.1f}'.format)}")


if __name__ == "__main__":
    main()
