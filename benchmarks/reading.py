"""CPU seconds and peak memory of `check` on simulated wide files, beside pandas' own read of each.

A size is PERSONSxITEMS; the file has an id, and a response and a time for each item. Start-up is `check` of
a file of 100 persons. Each figure is the least of --repeats runs. It needs a POSIX system.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

READ = """import pandas, sys, time
began = time.process_time()
pandas.read_csv(sys.argv[1])
print(time.process_time() - began)"""


def write(folder, persons, items, missing):
    import numpy as np
    from designs import simulate

    text, frame = simulate(persons, items, 4)
    if missing:
        frame = frame.convert_dtypes().mask(np.random.default_rng(1).random(frame.shape) < missing)
    frame.rename(index="p{}".format).to_csv(folder / "data.csv", index_label="id")
    (folder / "m.irt").write_text(text + 'data { file = "data.csv"; person = id }')


def check(folder):
    """CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", "bugsgen", "check", folder / "m.irt"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("check failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def read(folder):
    command = [sys.executable, "-c", READ, folder / "data.csv"]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, required=True)
@click.option("--missing", default=0.0, help="The share of cells left empty.")
@click.option("--repeats", default=3)
def main(sizes, missing, repeats):
    click.echo("size, check s, less start-up, pandas s, ratio, MB")
    for size in ("100x60", *sizes):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # In a process of its own, since a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write, folder, *map(int, size.split("x")), missing).result()
            seconds, megabytes = min(check(folder) for _ in range(repeats))
            if size == "100x60":
                start_up = seconds
                click.echo(f"start-up, {seconds:.2f}, , , , {megabytes:.0f}")
                continue
            own, pandas = seconds - start_up, min(read(folder) for _ in range(repeats))
            click.echo(f"{size}, {seconds:.2f}, {own:.2f}, {pandas:.2f}, {own / pandas:.1f}, {megabytes:.0f}")


if __name__ == "__main__":
    main()
