"""The smallest bulk ESS among item and population parameters, per CPU second, for each way to sample.

CPU time covers the sampling processes from their start: imports, compilation and burn-in included.
"""

import warnings
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from designs import simulate
from loky import ProcessPoolExecutor

import bugsgen
from bugsgen.analysis.convergence import PAPER, diagnose
from bugsgen.data.dataset import Cells
from bugsgen.engines.processes import WORKER_ENVIRONMENT
from bugsgen.likelihood.preparation import design_for
from bugsgen.results import build_result

NUTS_LENGTHS = {"chains": 2, "burnin": 300, "draws": 1000}
METHODS = ["literal", "tuned", "baseline", "nuts"]
RATIOS = [("tuned", "literal"), ("nuts", "baseline"), ("nuts", "tuned"), ("nuts", "literal")]


def by_hand(model, data):
    def work():
        from baseline import sample

        return sample(model, data, *NUTS_LENGTHS.values(), seed=1)

    with ProcessPoolExecutor(1, env=WORKER_ENVIRONMENT) as pool:
        draws, seconds = pool.submit(work).result()
    return build_result(design_for(model, data), draws, cpu_seconds=seconds)


def run(method, model, data, minutes):
    if method == "baseline":
        return by_hand(model, data)
    if method == "nuts":
        return bugsgen.fit(model, data, seed=1, engine="nuts", **NUTS_LENGTHS)
    return bugsgen.fit(
        model, data, seed=1, literal=method == "literal", chains=2, burnin=300, max_minutes=minutes
    )


def with_gaps(data, share):
    rng = np.random.default_rng(1)

    def thinned(cells):
        kept = rng.random(len(cells)) >= share
        return Cells(cells.person[kept], cells.item[kept], cells.value[kept])

    return replace(data, cells={side: thinned(cells) for side, cells in data.cells.items()})


def problems(files):
    for entry in files:
        path, _, name = entry.partition(":")
        model = bugsgen.load(path, name or None)
        yield model, bugsgen.read_data(None, model)
    if not files:
        text, frame = simulate(persons=1000, items=20, dimensions=4)
        yield (model := bugsgen.parse(text)), bugsgen.read_data(frame, model)


@click.command(help=__doc__)
@click.argument("files", nargs=-1, metavar="[FILE[:MODEL]]...")
@click.option(
    "-o", "--output", type=Path, required=True, help="Keeps each fit, so that a broken run resumes."
)
@click.option("--method", "methods", type=click.Choice(METHODS), multiple=True, default=METHODS)
@click.option("--missing", default=0.0, help="Remove this share of the cells at random.")
@click.option("--minutes", default=2.0, help="A JAGS run that has not converged stops after these.")
def main(files, output, methods, missing, minutes):
    warnings.simplefilter("ignore")
    rows = []
    for model, complete in problems(files):
        name = f"{model.name}, {missing:.0%} missing" if missing else model.name
        for method in methods:
            path = output / method / f"{name}.nc"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                bugsgen.save_result(run(method, model, with_gaps(complete, missing), minutes), path)
            result = bugsgen.load_result(path)
            ess, seconds = diagnose(result, PAPER).bulk.min(), result.attrs["cpu_seconds"]
            rows.append({"data": name, "method": method, "ess": ess, "cpu": seconds, "rate": ess / seconds})
    table = pd.DataFrame(rows)
    rates = table.pivot(index="data", columns="method", values="rate")
    ratios = pd.DataFrame({f"{a} / {b}": rates[a] / rates[b] for a, b in RATIOS if {a, b} <= set(methods)})
    if len(ratios) > 1:
        ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    click.echo(table.to_string(index=False, float_format="{:.4g}".format))
    click.echo(ratios.to_string(float_format="{:.1f}".format))


if __name__ == "__main__":
    main()
