"""Options and output that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bugsgen.errors import EngineError
from bugsgen.model.keys import ENGINES

if TYPE_CHECKING:
    from pandas import DataFrame
    from xarray import DataTree

NOT_CONVERGED = 3
PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


seed_option = click.option("--seed", type=click.IntRange(min=0), help="The same seed gives the same draws.")
length_options = options(
    click.option("--chains", type=COUNT, help="Number of chains."),
    click.option("--burnin", type=click.IntRange(min=0), help="Iterations to discard, a chain."),
    click.option("--draws", type=COUNT, help="Draws to keep, a chain."),
    click.option("--thin", type=COUNT, help="Keep one iteration in this many."),
    seed_option,
)
run_options = options(
    length_options,
    click.option("--ess", type=COUNT, help="The ESS to reach.  [default: 100 for jags, else 400]"),
    click.option("--max-minutes", type=click.FloatRange(min=0, min_open=True), help="[default: 60]"),
)
sample_options = options(
    click.option("--engine", type=click.Choice(ENGINES), help="The sampler.  [default: jags]"), run_options
)
format_options = options(
    click.option("--csv", "form", flag_value="csv", help="Print CSV, with every digit."),
    click.option("--latex", "form", flag_value="latex", help="Print a LaTeX table."),
)


def say(message: str) -> None:
    click.echo(message, err=True)


def show(table: DataFrame, form: str | None = None) -> None:
    from bugsgen.reporting.formats import as_csv, as_latex, as_plain

    click.echo({"csv": as_csv, "latex": as_latex}.get(form or "", as_plain)(table), nl=False)


def heading(result: DataTree) -> str:
    facts, sizes = result.attrs, result["posterior"].sizes
    name = facts["name"] + " (edited)" * int(facts.get("edited", 0))
    return f"{name}: {sizes['chain']} chains of {sizes['draw']} draws, seed {facts['seed']}"


def deliver(result: DataTree, path: Path) -> None:
    """Save a result, and print a screenful of it."""
    from bugsgen.analysis.summaries import headline
    from bugsgen.saving import keep

    saved = keep(result, path)
    click.echo(heading(result))
    table, count = headline(result)
    show(table)
    if count > len(table):
        say(f"`bugsgen summary` prints all {count:,} rows.")
    say(result.attrs["diagnosis"])
    say(saved)


@contextmanager
def keeping_partial(path: Path) -> Iterator[None]:
    """Save the draws that an engine made before it failed."""
    from bugsgen.saving import keep

    try:
        yield
    except EngineError as error:
        if error.partial is not None:
            say(f"{keep(error.partial, path)}. It holds the draws made so far.")
        raise
