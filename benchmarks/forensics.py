"""How many persons with pre-knowledge each statistic finds, on simulated data, beside R's LNIRT.

Of 2,000 persons, 5% know the same 4 of 16 items: they are right there, and one log unit quicker. `found` is
at the cut that flags 5% of the others. `flagged` and `false_alarms` are at the statistic's own 5% level.
"""

import subprocess
import tempfile
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd

import bugsgen

ITEMS = [f"i{at + 1}" for at in range(16)]
MODEL = "accuracy ~ rasch; time ~ lognormal; data { time_unit = seconds }"
SCRIPT = """library(LNIRT); set.seed(1); data <- as.matrix(read.csv("data.csv"))
fit <- LNIRT(RT = log(data[, 17:32]), Y = data[, 1:16], XG = 1200, residual = TRUE, XGresid = 200)
write.csv(data.frame(lZPT = fit$lZPT, p = fit$lZP), "fit.csv")"""


def preknowledge(seed, persons=2000):
    """A table, and who knew the items."""
    rng = np.random.default_rng(seed)
    ability, speed = rng.multivariate_normal([0, 0], [[1, -0.12], [-0.12, 0.16]], persons).T[..., None]
    right = rng.logistic(ability + rng.normal(0, 1, 16)) > 0
    log_times = rng.normal(rng.normal(4, 0.4, 16) - speed, 0.5)
    knew = np.arange(persons) < persons // 20
    right[knew, :4], log_times[knew, :4] = True, log_times[knew, :4] - 1
    return pd.DataFrame(
        np.c_[right, np.exp(log_times)], columns=ITEMS + [f"{item}_time" for item in ITEMS]
    ), knew


def by_lnirt(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "data.csv"), index=False)
        subprocess.run(["Rscript", "-e", SCRIPT], cwd=folder, check=True, capture_output=True)
        table = pd.read_csv(Path(folder, "fit.csv"))
    return table["lZPT"], table["p"]


@click.command(help=__doc__)
@click.option("--seeds", default=5)
@click.option("--lnirt", is_flag=True, help="It needs Rscript with LNIRT.")
def main(seeds, lnirt):
    warnings.simplefilter("ignore")
    rows = []
    for seed in range(1, seeds + 1):
        frame, knew = preknowledge(seed)
        result = bugsgen.fit(
            bugsgen.parse(MODEL), frame, engine="nuts", chains=2, draws=200, seed=seed, progress=False
        )
        table = bugsgen.summary(result, "person_fit")
        statistics = {name: (table[name], table[f"p{name[1:]}"]) for name in table.filter(regex="^z_")}
        for name, (values, p) in (statistics | ({"LNIRT's lZPT": by_lnirt(frame)} if lnirt else {})).items():
            found = (values[knew] > values[~knew].quantile(0.95)).mean()
            rows.append([name, found, (p[knew] < 0.05).mean(), (p[~knew] < 0.05).mean()])
    table = pd.DataFrame(rows, columns=["statistic", "found", "flagged", "false_alarms"]).groupby(
        "statistic", sort=False
    )
    click.echo(table.mean().join(table["found"].agg(["min", "max"])).to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
