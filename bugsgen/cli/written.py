"""Commands that take BUGS code which people wrote or edited."""

from pathlib import Path
from typing import Any

import click

import bugsgen
from bugsgen.cli.common import NOT_CONVERGED, PATH, deliver, keeping_partial, options, run_options, say
from bugsgen.files import prepare_output

_inputs = options(
    click.argument("model", type=PATH),
    click.option(
        "--data", type=PATH, multiple=True, help="An S-Plus list, a table or an R dump; repeat it for more."
    ),
    click.option("--inits", type=PATH, multiple=True, help="One chain's initial values; repeat it for more."),
)


@click.command()
@_inputs
@click.option("-o", "--output", type=PATH, required=True, metavar="FIT.nc")
@click.option("--monitor", metavar="A,B", help="The nodes to keep.  [default: the unobserved ones that fit]")
@run_options
def run(model: Path, data: tuple[Path, ...], inits: tuple[Path, ...], output: Path, **keys: Any) -> None:
    """Sample a file of OpenBUGS or JAGS code, or a generated folder."""
    prepare_output(output, ".nc")
    with keeping_partial(output):
        result = bugsgen.run(model, data or None, inits or None, **keys)
    deliver(result, output)
    is_done = result.attrs["converged"] and result.attrs["stopped"] != "interrupted"
    raise SystemExit(0 if is_done else NOT_CONVERGED)


@click.command()
@_inputs
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Write a folder that JAGS runs as it is.")
def translate(model: Path, data: tuple[Path, ...], inits: tuple[Path, ...], output: Path | None) -> None:
    """Print OpenBUGS code as JAGS code, or write a folder for JAGS."""
    code = bugsgen.translate(model, data, inits or None, output=output)
    if output is None:
        click.echo(code, nl=False)
    else:
        say(f"Wrote {output}. In that folder, run: jags script.jags")


COMMANDS = [run, translate]
