"""Commands that work on simulated data."""

from pathlib import Path
from typing import Any

import click

import bugsgen
from bugsgen.cli.common import COUNT, NOT_CONVERGED, PATH, sample_options, say, seed_option, show


@click.command()
@click.argument("file", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="DATA.csv")
@click.option("--model", "name", metavar="NAME", help="The model that generates, if `from` names none.")
@click.option(
    "--from-prior", is_flag=True, help="Draw the true values that the file leaves out from the priors."
)
@seed_option
def simulate(file: Path, output: Path, name: str | None, **keys: Any) -> None:
    """Draw one data set from the file's true values."""
    simulated = bugsgen.simulate(bugsgen.load(file, name) if name else file, output=output, **keys)
    say(
        f"Wrote simulated data to {output}, with seed {simulated.seed}. The true values are in "
        f"{output.with_suffix('.truth.csv')}, and {output.with_suffix('.model.irt')} fits them."
    )


@click.command()
@click.argument("file", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR")
@click.option("--replications", type=COUNT, help="In place of the file's number.")
@click.option("--only", type=COUNT, metavar="NUMBER", help="Run this one replication of each condition.")
@click.option("--workers", type=COUNT, help="Local processes.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--keep-draws", is_flag=True, help="Save each whole result too.")
@sample_options
def study(file: Path, output: Path, **keys: Any) -> None:
    """Run the file's experiment, or resume it."""
    tables = bugsgen.study(file, output, **keys)
    for title, table in (
        ("Recovery", tables.recovery),
        ("Model selection", tables.selection),
        ("Fits", tables.status),
    ):
        if len(table):
            click.echo(f"{title}, on simulated data")
            show(table)
            click.echo()
    say(f"The tables and report.html are in {output}")
    raise SystemExit(0 if (tables.replications["status"] == "converged").all() else NOT_CONVERGED)


COMMANDS = [simulate, study]
