"""Each family on each engine: the smallest bulk ESS per CPU second, on data simulated from that family.

An accuracy family goes with lognormal times, and a time family with Rasch responses.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor

import click
import pandas as pd
from loky import cpu_count

import bugsgen
from bugsgen.analysis.convergence import PAPER, diagnose
from bugsgen.families import FAMILIES
from bugsgen.model.layout import Layout

METHODS = {"literal": {"literal": True}, "tuned": {}, "nuts": {"engine": "nuts"}}
NAMED = {
    name if role == "accuracy" or ("accuracy", name) not in FAMILIES else f"{role}_{name}": family
    for (role, name), family in FAMILIES.items()
    if role in ("accuracy", "time") and not family.has_attributes
}
OPTIONS = {"categories": 4, "trials": 3, "centre": 50}
TRUE_VALUES = {
    "mu_d": "0",
    "mu_xi": "4",
    "a": "lognormal(0.2, sd=0.3)",
    "c": "beta(5, 17)",
    "u": "beta(19, 2)",
    "omega": "2",
    "shape": "3",
    "power": "0.25",
    "xi_part": "normal(3.5, sd=0.4)",
    "gap": "1.2",
    "position": "0.3, 0.7",
}


def problem(name, persons):
    family = NAMED[name]
    options = "".join(f", {key}={value}" for key, value in OPTIONS.items() if key in family.arguments)
    sides = {"accuracy": "rasch(Q)", "time": "lognormal(Q)", family.role.name: f"{family.name}(Q{options})"}
    text = "qmatrix Q { a: i1 .. i7; b: i6 .. i12 }\n" + "".join(f"{k} ~ {v}\n" for k, v in sides.items())
    layout = Layout(bugsgen.parse(text))
    lines = [f"{key} = {TRUE_VALUES.get(key, 'normal(0.7, sd=0.5)')}" for key in layout.independent]
    lines += ["var(theta) = 1; var(tau) = 0.25; cor(theta, theta) = 0.6; cor(tau, tau) = 0.6"]
    lines += ["cor(theta, tau) = -0.3", *(f"var({key}) = 0.5" for key in layout.model.hierarchy)]
    lines += ["cor(d, xi) = -0.3"] * (len(layout.model.hierarchy) == 2)
    model = bugsgen.parse(f"{text}simulate {{ persons = {persons}; {'; '.join(lines)} }}")
    return model, bugsgen.simulate(model, seed=1).data


def compared(problems, seconds, methods):
    """A table of each problem on each engine. A chain stops at its engine's standard, or after `seconds`."""
    warnings.simplefilter("ignore")

    def measure(name, method):
        keys = {"chains": 1, "burnin": 300, "max_minutes": seconds / 60, "seed": 1, "progress": False}
        result = bugsgen.fit(*problems[name], **keys, **METHODS[method])
        ess = diagnose(result, PAPER).bulk.min()
        return {"model": name, "method": method, "ess": ess, "rate": ess / result.attrs["cpu_seconds"]}

    with ThreadPoolExecutor(cpu_count()) as pool:
        futures = [pool.submit(measure, name, method) for name in problems for method in methods]
    table = pd.DataFrame([each.result() for each in futures]).pivot(index="model", columns="method")
    for method in set(methods) - {"literal"} if "literal" in methods else ():
        table["ratio to literal", method] = table["rate", method] / table["rate", "literal"]
    return table.to_string(float_format="{:.3g}".format)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(NAMED)))
@click.option("--persons", default=300)
@click.option("--seconds", default=40, help="A chain that has not converged stops after these.")
@click.option("--method", "methods", type=click.Choice(list(METHODS)), multiple=True, default=list(METHODS))
def main(names, persons, seconds, methods):
    click.echo(compared({name: problem(name, persons) for name in names or NAMED}, seconds, methods))


if __name__ == "__main__":
    main()
