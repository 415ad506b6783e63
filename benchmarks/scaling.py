"""How the `fit` command grows with the persons, from a CSV to the saved result.

The data are simulated, with 60 items, four abilities and four speeds.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pandas as pd
import psutil
from designs import simulate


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


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int, required=True)
@click.option("--engine", default="marginal")
def main(sizes, engine):
    rows = {}
    for persons in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder, (text, frame) = Path(name), simulate(persons, items=60, dimensions=4)
            frame.to_csv(folder / "data.csv", index=False)
            (path := folder / "m.irt").write_text(text + '; data { file = "data.csv" }')
            before = children_cpu()
            fit = command("fit", path, "-o", folder, "--engine", engine, "--seed", 1)
            rows[persons] = dict(zip(["status", "seconds", "MB"], fit, strict=True))
            rows[persons]["CPU seconds"] = children_cpu() - before
    click.echo(pd.DataFrame(rows).to_string(float_format="{:.0f}".format))


if __name__ == "__main__":
    main()
