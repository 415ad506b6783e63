"""The command line: a thin layer over the functions of the same names.

Heavy modules are imported inside the commands that need them, so that `generate` and `--help` are quick.
"""

import gc
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bugsgen
from bugsgen.errors import BugsgenError, ConvergenceWarning, EngineError
from bugsgen.files import prepare_folder
from bugsgen.model.keys import ENGINES
from bugsgen.targets.tools import TARGETS

if TYPE_CHECKING:
    from xarray import DataTree

NOT_CONVERGED = 3
_PATH = click.Path(path_type=Path)
_COUNT = click.IntRange(min=1)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            warnings.simplefilter("ignore", ConvergenceWarning)  # the verdict follows the table
            try:
                return super().invoke(ctx)
            except BugsgenError as error:
                _say(str(error))
                ctx.exit(1)


def _say(message: str) -> None:
    click.echo(message, err=True)


def _options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_model_options = _options(
    click.argument("file", type=_PATH),
    click.option("--model", "name", metavar="NAME", help="Take one model of the file."),
)
_data_option = click.option("--data", type=_PATH, help="A data file in place of the model's own.")
_length_options = _options(
    click.option("--chains", type=_COUNT, help="Number of chains."),
    click.option("--burnin", type=click.IntRange(min=0), help="Iterations to discard, a chain."),
    click.option("--draws", type=_COUNT, help="Draws to keep, a chain."),
    click.option("--thin", type=_COUNT, help="Keep one iteration in this many."),
    click.option("--seed", type=click.IntRange(min=0), help="The same seed gives the same draws."),
)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bugsgen")
def main() -> None:
    """Joint Bayesian models of response accuracy and response time.

    Exit status: 0 done, 1 bad input or engine failure, 2 wrong usage, 3 saved but not converged.
    """


def _models(file: Path, name: str | None) -> "list[bugsgen.Model]":
    from bugsgen.language.loader import load_all

    return [bugsgen.load(file, name)] if name else list(load_all(file).values())


@main.command()
@_model_options
@_data_option
def check(file: Path, name: str | None, data: Path | None) -> None:
    """Validate a model file and its data, and describe them."""
    click.echo("\n\n".join(bugsgen.check(model, data) for model in _models(file, name)))


@main.command()
@_model_options
@click.option("--to", type=click.Choice(list(TARGETS)), default="jags", show_default=True)
@click.option("--tuned", is_flag=True, help="The JAGS code that fit runs, not the paper's.")
@click.option("-o", "--output", type=_PATH, metavar="DIR", help="Write a folder that runs as it is.")
@_data_option
@_length_options
def generate(file: Path, name: str | None, to: str, output: Path | None, **options: Any) -> None:
    """Print a model's code, or write a folder for another tool."""
    code = bugsgen.generate(bugsgen.load(file, name), to, output=output, **options)
    if output is None:
        click.echo(code, nl=False)
    else:
        _say(f"Wrote {output}. In that folder, run: {TARGETS[to].command}")


@main.command()
@click.argument("folder", type=_PATH)
@click.option("-o", "--output", type=_PATH, required=True, metavar="FIT.nc")
def collect(folder: Path, output: Path) -> None:
    """Turn another tool's run of a generated folder into a result."""
    prepare_folder(output.parent)
    result = bugsgen.collect(folder)
    _deliver(result, output)
    raise SystemExit(0 if result.attrs["converged"] else NOT_CONVERGED)


@main.command()
@_model_options
@click.option("-o", "--output", type=_PATH, required=True, metavar="DIR", help="Gets <model>.nc.")
@_data_option
@click.option("--engine", type=click.Choice(ENGINES), help="The sampler.  [default: jags]")
@click.option("--literal", is_flag=True, help="Run the paper's code as it stands (slow).")
@_length_options
@click.option("--ess", type=_COUNT, help="The bulk ESS that every parameter must reach.  [default: 200]")
@click.option("--max-minutes", type=click.FloatRange(min=0, min_open=True), help="[default: 60]")
def fit(file: Path, name: str | None, output: Path, data: Path | None, **keys: Any) -> None:
    """Sample each model of a file; without --draws, until it converges."""
    from bugsgen.saving import keep

    # Every mistake is found before the first model spends its minutes.
    fits = [(model, bugsgen.read_data(data, model)) for model in _models(file, name)]
    prepare_folder(output)
    status = 0
    for model, dataset in fits:
        path = output / f"{model.name}.nc"
        try:
            result = bugsgen.fit(model, dataset, **keys)
        except EngineError as error:
            if error.partial is not None:
                _say(f"Saved the draws made so far as {keep(error.partial, path)}")
            raise
        _deliver(result, path)
        if result.attrs["stopped"] == "interrupted":
            raise SystemExit(NOT_CONVERGED)
        status = status if result.attrs["converged"] else NOT_CONVERGED
        del result
        gc.collect()  # a tree is cyclic, so its draws would stay in memory through the next fit
    raise SystemExit(status)


@main.command()
@click.argument("file", type=_PATH)
@click.option("--csv", is_flag=True, help="Print CSV, with every digit.")
def summary(file: Path, csv: bool) -> None:
    """Print the estimates of a saved result."""
    from bugsgen.results import open_result

    with open_result(file) as result:
        if csv:
            click.echo(bugsgen.summary(result).to_csv(lineterminator="\n"), nl=False)
        else:
            _print_summary(result)
        _say(result.attrs["diagnosis"])


def _deliver(result: "DataTree", path: Path) -> None:
    from bugsgen.saving import keep

    saved = keep(result, path)
    _print_summary(result)
    _say(result.attrs["diagnosis"])
    _say(f"Saved {saved}" + (f"; {path} is left as it was" if saved != path and path.exists() else ""))


def _print_summary(result: "DataTree") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    facts, sizes, estimates = result.attrs, result["posterior"].sizes, bugsgen.summary(result)
    title = f"{facts['name']}: {sizes['chain']} chains of {sizes['draw']} draws, seed {facts['seed']}"
    table = Table("parameter", title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in estimates.columns:
        table.add_column(column, justify="right")
    for label, row in estimates.iterrows():
        table.add_row(
            str(label), *(f"{value:.{0 if key == 'ess_bulk' else 3}f}" for key, value in row.items())
        )
    # Wide enough never to cut a name or a number short, and names are never read as markup.
    Console(width=1000, markup=False, emoji=False, highlight=False).print(table)
