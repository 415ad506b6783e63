"""The command line: a thin layer over the functions of the same names.

Heavy modules are imported inside the commands that need them, so that `generate` and `--help` are quick.
"""

import io
import sys
import warnings
from typing import Any

import click

from bugsgen.cli import experiments, models, results, written
from bugsgen.cli.common import say
from bugsgen.errors import BugsgenError, ConvergenceWarning


class _Commands(click.Group):
    """This is the group of all commands."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # on Windows a redirected one cannot hold every name
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            warnings.simplefilter("ignore", ConvergenceWarning)  # the verdict follows the table
            try:
                return super().invoke(ctx)
            except BugsgenError as error:
                say(str(error))
            except MemoryError:
                say("there is not enough memory for this")
            ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[*models.COMMANDS, *written.COMMANDS, *results.COMMANDS, *experiments.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="bugsgen")
def main() -> None:
    """Joint Bayesian models of response accuracy and response time.

    Exit status: 0 done, 1 bad input or engine failure, 2 wrong usage, 3 saved but not converged.
    """
