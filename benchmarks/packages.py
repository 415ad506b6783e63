"""Omissions, attributes and scores, beside R's mirt and CDM. Both must be there for Rscript."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd

import bugsgen

OMISSIONS = """library(mirt); I <- ncol(y); both <- cbind(replace(y, y == 9, NA), 1 * (y == 9))
colnames(both) <- paste0("x", 1:(2 * I))
model <- sprintf("A = 1-%d\\nO = %d-%d\\nCOV = A*O", I, I + 1, 2 * I)
wide <- list(theta_lim = c(-10, 10))  # the default, 6, cuts off a trait whose SD is over 2
fit <- mirt(both, mirt.model(model), "Rasch", quadpts = 41, technical = wide, verbose = FALSE)
found <- coef(fit, simplify = TRUE)
answer <- c(found$items[, "d"], found$cov[c(1, 2, 4)])"""
DINA = """library(CDM)
seconds <- system.time(fit <- din(y, read.csv("q.csv"), progress = FALSE, conv.crit = 1e-4))
digits <- strsplit(rownames(fit$attribute.patt), "")
place <- order(sapply(digits, function(x) sum(as.integer(x) * 2^seq_along(x))))
answer <- c(fit$guess$est, fit$slip$est, fit$attribute.patt$class.prob[place], sum(seconds[1:2]))"""
SCORES = """library(mirt); q <- read.csv("q.csv"); values <- mirt(y, 1, "2PL", pars = "values")
values$value[values$name == "a1"] <- q$a; values$value[values$name == "d"] <- q$d; values$est <- FALSE
answer <- c(fscores(mirt(y, 1, "2PL", pars = values, verbose = FALSE), full.scores.SE = TRUE))"""


def in_r(script, responses, other=None):
    """The script's `answer`, for the responses `y` and any other table in q.csv."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("y", responses), ("q", other)):
            pd.DataFrame(table).to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "run.R").write_text(
            f'y <- as.matrix(read.csv("y.csv"))\n{script}\nwrite(answer, "answer", 1)'
        )
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, capture_output=True)
        return np.loadtxt(Path(folder, "answer"))


def fit(model, data, engine="nuts"):
    result = bugsgen.fit(model, data, engine=engine, seed=1, progress=False)
    click.echo(f"{engine}: {result.attrs['cpu_seconds']:.1f} CPU s. {result.attrs['diagnosis']}")
    return result


def show_gaps(result, names, theirs):
    table = bugsgen.summary(result)
    table = pd.concat([table[table.index.str.startswith(f"{name}[")] for name in names])
    gaps = abs(table["mean"] - theirs) / table["sd"]
    by_name = gaps.groupby(gaps.index.str.partition("[").get_level_values(0))
    click.echo(f"Gaps in posterior SDs:\n{by_name.agg(['median', 'max', 'idxmax']).round(2)}")


@click.group(help=__doc__)
def main():
    warnings.simplefilter("ignore")


@main.command()
@click.argument("data")
@click.option("--columns", default="^R31", help="A pattern for the items' names.")
def omission(data, columns):
    """Right or wrong items with 9 for an omission, against mirt's two-dimensional Rasch model."""
    frame = pd.read_csv(data).filter(regex=columns)
    result = fit(bugsgen.parse("accuracy ~ rasch; omission ~ rasch; data { omitted = 9 }"), frame, "marginal")
    show_gaps(result, ["d", "o", "Sigma_person"], in_r(OMISSIONS, frame))


@main.command()
@click.argument("data")
@click.argument("qmatrix")
def diagnosis(data, qmatrix):
    """The LCDM's profile shares, and the DINA against CDM's. The Q-matrix names the items first."""
    q = pd.read_csv(qmatrix, index_col=0)
    frame = pd.read_csv(data)[q.index]
    lcdm, dina = (bugsgen.parse(f"accuracy ~ {name}(Q)", qmatrices={"Q": q}) for name in ("lcdm", "dina"))
    click.echo(
        bugsgen.summary(fit(lcdm, frame)).filter(like="profile_share", axis=0)[["mean", "sd"]].round(3)
    )
    *theirs, seconds = in_r(DINA, frame, q)
    for engine in ("nuts", "marginal"):
        show_gaps(fit(dina, frame, engine), ["guess", "slip", "profile_share"], theirs)
    click.echo(f"CDM: {seconds:.2f} CPU s")


@main.command()
@click.argument("data")
def scores(data):
    """Scores from accuracy alone under a joint 2PL, against mirt's EAP. The file is as the tutorial's."""
    model = bugsgen.parse("accuracy ~ twopl; time ~ lognormal; data { person = id; time_unit = seconds }")
    items = bugsgen.summary(result := fit(model, frame := pd.read_csv(data)), "items")
    ours = bugsgen.score(result, using="accuracy")[["theta[general]_mean", "theta[general]_sd"]]
    theirs = in_r(SCORES, frame[items.index], {"a": items["a[general]"], "d": items["d"]})
    click.echo(f"Largest gaps:\n{abs(ours - theirs.reshape(2, -1).T).max().round(3)}")


if __name__ == "__main__":
    main()
