"""Commands that take a model file to code or to a result."""

import gc
from pathlib import Path
from typing import Any

import click

import bugsgen
from bugsgen.cli.common import (
    NOT_CONVERGED,
    PATH,
    deliver,
    keeping_partial,
    length_options,
    options,
    sample_options,
    say,
)
from bugsgen.errors import listing
from bugsgen.files import prepare_folder, prepare_output
from bugsgen.targets.tools import TARGETS

_model_options = options(
    click.argument("file", type=PATH),
    click.option("--model", "name", metavar="NAME", help="Take one model of the file."),
)
_data_option = click.option("--data", type=PATH, help="A data file in place of the model's own.")


def _models(file: Path, name: str | None) -> list[bugsgen.Model]:
    from bugsgen.language.loader import load_all

    return [bugsgen.load(file, name)] if name else list(load_all(file).values())


@click.command()
@_model_options
@_data_option
def check(file: Path, name: str | None, data: Path | None) -> None:
    """Validate a model file and its data, and describe them."""
    from bugsgen.language.loader import has_experiment

    models = _models(file, name)
    descriptions = [bugsgen.check(model, data) for model in models]
    if has_experiment(models[0].source):
        from bugsgen.studies.plan import Plan

        descriptions.append(str(Plan(models[0] if name else file)))
    click.echo("\n\n".join(descriptions))


@click.command()
def families() -> None:
    """List the measurement models, with their parameters and default priors."""
    click.echo(bugsgen.catalogue(), nl=False)


@click.command()
@_model_options
@click.option("--to", type=click.Choice(list(TARGETS)), default="jags", show_default=True)
@click.option("--tuned", is_flag=True, help="The JAGS code that fit runs, not the paper's.")
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Write a folder that runs as it is.")
@_data_option
@length_options
def generate(file: Path, name: str | None, to: str, output: Path | None, **keys: Any) -> None:
    """Print a model's code, or write a folder for another tool."""
    code = bugsgen.generate(bugsgen.load(file, name), to, output=output, **keys)
    if output is None:
        click.echo(code, nl=False)
    else:
        say(f"Wrote {output}. In that folder, run: {TARGETS[to].command}")


@click.command()
@click.argument("folder", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="FIT.nc")
def collect(folder: Path, output: Path) -> None:
    """Turn another tool's run of a generated folder into a result."""
    prepare_output(output, ".nc")
    result = bugsgen.collect(folder)
    deliver(result, output)
    raise SystemExit(0 if result.attrs["converged"] else NOT_CONVERGED)


@click.command()
@_model_options
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="Gets <model>.nc.")
@_data_option
@click.option("--literal", is_flag=True, help="Run the paper's code as it stands (slow).")
@sample_options
def fit(file: Path, name: str | None, output: Path, data: Path | None, **keys: Any) -> None:
    """Sample each model of a file; without --draws, until it converges."""
    from bugsgen.likelihood.preparation import design_for

    # Every mistake is found before the first model spends its minutes.
    fits = [(model, design_for(model, data).data) for model in _models(file, name)]
    prepare_folder(output)
    status = 0
    for model, dataset in fits:
        path = output / f"{model.name}.nc"
        _introduce(model.name, dataset)
        with keeping_partial(path):
            result = bugsgen.fit(model, dataset, **keys)
        deliver(result, path)
        if result.attrs["stopped"] == "interrupted":
            raise SystemExit(NOT_CONVERGED)
        status = status if result.attrs["converged"] else NOT_CONVERGED
        del result
        gc.collect()  # a tree is cyclic, so its draws would stay in memory through the next fit
    raise SystemExit(status)


def _introduce(name: str, data: bugsgen.Data) -> None:
    """Say what reading decided, for those who fit without `check`."""
    if data.reading.inferred:
        count, names = len(data.items), listing(data.items, 40)
        say(f"{name} declares no items, and takes these {count:,} from the data: {names}")
    for note in data.reading.notes:
        say(f"Note: {note}")


COMMANDS = [check, families, generate, fit, collect]
