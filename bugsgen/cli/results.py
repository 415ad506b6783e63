"""Commands that work on saved results."""

from pathlib import Path
from typing import Any

import click

import bugsgen
from bugsgen.cli.common import PATH, format_options, heading, say, show
from bugsgen.files import prepare_own, write_own
from bugsgen.model.keys import TIME_UNITS

_level_option = click.option("--level", type=float, help="The false-alarm rate of a flag.  [default: 0.05]")


@click.command()
@click.argument("file", type=PATH)
@click.option(
    "--table",
    default="parameters",
    metavar="NAME",
    help="parameters (the default), items, person_covariance, item_covariance, criteria, ppp, item_fit, "
    "item_pairs, person_fit, cells, persons, reliability or classification.",
)
@_level_option
@format_options
def summary(file: Path, table: str, level: float | None, form: str | None) -> None:
    """Print the estimates of a saved result, or another of its tables."""
    from bugsgen.results import open_result

    with open_result(file) as result:
        found = bugsgen.summary(result, table, level=level)
        if not form:
            click.echo(heading(result))
        show(found, form)
        say(result.attrs["diagnosis"])


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("--conditional", is_flag=True, help="Add the paper's AIC, BIC and DIC.")
@format_options
def compare(files: tuple[Path, ...], conditional: bool, form: str | None) -> None:
    """Rank fits of the same data by how well they predict a new person."""
    table = bugsgen.compare(*files, conditional=conditional)
    if form:
        return show(table, form)
    click.echo("PSIS-LOO over persons, with their traits integrated out; best first")
    show(table.loc[:, :"converged"])
    if conditional:
        click.echo("\nThe paper's indices, given each person's traits; lower is better")
        show(table.loc[:, "conditional_aic":])


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="PAGE.html")
@click.option("--tables", type=PATH, metavar="DIR", help="Also gets every table, as CSV and LaTeX.")
@_level_option
def report(files: tuple[Path, ...], output: Path, **keys: Any) -> None:
    """Write one self-contained page of checks, tables and figures."""
    bugsgen.report(*files, output=output, **keys)
    say(f"Wrote {output}")


def _cuts(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> float | dict[str, float] | None:
    cuts = {name: click.FLOAT(value) for name, _, value in (each.rpartition("=") for each in given)}
    if len(cuts) < len(given) or ("" in cuts and len(cuts) > 1):
        raise click.BadParameter("give one number, or one for each ability, as in --cut algebra=0.5")
    return cuts.get("", cuts or None)


@click.command()
@click.argument("file", type=PATH)
@click.argument("data", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, metavar="SCORES.csv", help="[default: print the CSV]")
@click.option("--plausible", type=click.IntRange(min=0), default=0, help="Add this many plausible values.")
@click.option(
    "--using", type=click.Choice(["all", "accuracy"]), default="all", help="accuracy ignores the times."
)
@click.option(
    "--cut",
    multiple=True,
    metavar="[NAME=]VALUE",
    callback=_cuts,
    help="Add the probability of an ability over this.",
)
@click.option("--time-file", type=PATH, help="The new persons' times, if they are kept apart.")
@click.option("--person-file", type=PATH, help="Their covariates, if they are kept apart.")
@click.option("--time-unit", type=click.Choice(list(TIME_UNITS)), help="[default: that of the fit's data]")
@click.option("--sheet", metavar="NAME", help="The sheet of DATA, or its R object.")
@click.option("--skip", type=click.IntRange(min=0), help="Rows of DATA to pass over, below its header.")
@click.option("--skip-last", type=click.IntRange(min=0), help="Rows of DATA to pass over, at its foot.")
def score(file: Path, data: Path | None, output: Path | None, **keys: Any) -> None:
    """Score new persons; without DATA, those of the fit."""
    from bugsgen.reporting.formats import as_csv

    if output is None:
        return show(bugsgen.score(file, data, **keys), "csv")
    prepare_own([output])
    write_own({output: as_csv(bugsgen.score(file, data, **keys))})
    say(f"Wrote {output}")


COMMANDS = [summary, compare, report, score]
