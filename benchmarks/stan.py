"""The exported Stan code at the lengths that the docs advise: its verdict, and its ESS per CPU second.

It needs the variable CMDSTAN. The time is that of warm-up and sampling, by Stan's clock, without compiling.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import click

import bugsgen
from bugsgen.analysis.convergence import ARVIZ, diagnose


@click.command(help=__doc__)
@click.argument("file")
@click.option("--burnin", default=300)
@click.option("--draws", default=3000)
def main(file, burnin, draws):
    with tempfile.TemporaryDirectory() as folder:
        bugsgen.generate(bugsgen.load(file), "stan", output=folder, burnin=burnin, draws=draws, seed=1)
        subprocess.run(["sh", "run.sh"], cwd=folder, check=True, capture_output=True)
        result, seconds = bugsgen.collect(folder), 0
        for path in Path(folder).glob("chain*.csv"):
            seconds += float(re.search(r"([\d.]+) seconds \(Total\)", path.read_text())[1])
    ess = diagnose(result, ARVIZ).bulk.min()
    click.echo(f"{result.attrs['diagnosis']}\nESS {ess:.0f} in {seconds:.0f} s, {ess / seconds:.2f} a second")


if __name__ == "__main__":
    main()
