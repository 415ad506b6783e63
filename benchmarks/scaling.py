"""How a NUTS fit and its gradient grow with the persons, on simulated data with 60 items and 4 dimensions."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pandas as pd
import psutil
from designs import simulate
from loky import ProcessPoolExecutor

from bugsgen.engines.processes import WORKER_ENVIRONMENT


def gradient_ms(path):
    import jax

    import bugsgen
    from bugsgen.engines.nuts.compiling import for_one_fit
    from bugsgen.engines.nuts.density import Density
    from bugsgen.likelihood.preparation import design_for
    from bugsgen.likelihood.starts import starts

    design = design_for(bugsgen.load(path), None)
    (start,) = starts(design, 1, seed=1)
    density = Density(design, start)
    position = density.position(start)
    gradient = for_one_fit(jax.value_and_grad(density.log_density), position)
    began = time.process_time()
    for _ in range(200):
        float(gradient(position)[0])
    return 1000 * (time.process_time() - began) / 200


def command(*arguments):
    """Exit status, seconds, and the peak of the summed resident memory of all its processes in MB."""
    began, peak = time.monotonic(), 0
    run = psutil.Popen([sys.executable, "-m", "bugsgen", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while run.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [run, *run.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    return run.returncode, time.monotonic() - began, peak / 1e6


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int, required=True)
def main(sizes):
    rows = {}
    for persons in sizes:
        with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, env=WORKER_ENVIRONMENT) as pool:
            folder, (text, frame) = Path(name), simulate(persons, items=60, dimensions=4)
            frame.to_csv(folder / "data.csv", index=False)
            (path := folder / "m.irt").write_text(text + '; data { file = "data.csv" }')
            fit = command("fit", path, "-o", folder, "--engine", "nuts", "--seed", 1)
            row = {"cells": frame.size, **dict(zip(["status", "seconds", "MB"], fit, strict=True))}
            rows[persons] = row | {"gradient ms": pool.submit(gradient_ms, path).result()}
    click.echo(pd.DataFrame(rows).to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
