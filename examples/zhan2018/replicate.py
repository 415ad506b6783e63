"""Fit the models of Zhan, Jiao, Wang & Man (2018), and print our estimates beside the published ones."""

import warnings
from pathlib import Path

import click

import bugsgen

MODELS = Path(__file__).with_name("pisa2012.irt")
JOINT, TIMES_ONLY = ["ua_us", "ma_us", "ma_ms"], ["ulrtm", "mlrtm"]
# The simulate block holds the rest. Its covariances among the abilities are not published values.
FURTHER_PUBLISHED = {"Cor_item[d, xi]": -0.43}
PUBLISHED_PPP = {"accuracy": 0.789, "time": 0.616}
PUBLISHED = r"^(d|xi|omega|mu_\w+|Sigma_person\[.*tau.*|Cor_item\[d, xi)\b"


@click.command(help=__doc__)
@click.option("--data", type=Path, help="The real responses and times; see README.md.  [default: simulated]")
@click.option(
    "-o", "--output", type=Path, default="zhan2018", show_default=True, help="Gets the fits and report."
)
@click.option("--engine", help="jags or nuts.  [default: nuts]")
@click.option("--burnin", type=int, help="[default: the paper's 5,000]")
@click.option("--draws", type=int, help="[default: the paper's 5,000]")
def main(data: Path | None, output: Path, **keys: int | str | None) -> None:
    origin = f"data from {data}" if data else "SIMULATED data, drawn from the published estimates"
    simulated = bugsgen.simulate(MODELS, seed=2018)

    def show(title, table):
        click.echo(f"\n{title} ({origin})\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}")

    output.mkdir(parents=True, exist_ok=True)
    files = {name: output / f"{name}{'' if data else '_simulated'}.nc" for name in JOINT + TIMES_ONLY}
    for name, file in files.items():
        result = bugsgen.fit(bugsgen.load(MODELS, name), data or simulated.data, **keys)
        result.attrs["name"] = file.stem
        bugsgen.save_result(result, file)
        click.echo(f"{name} ({origin}): {result.attrs['diagnosis']}")
    table = bugsgen.summary(files["ma_ms"])[["mean", "sd", "q2.5", "q97.5", "psrf"]].filter(
        regex=PUBLISHED, axis=0
    )
    table.insert(0, "published", table.index.map(simulated.truth.to_dict() | FURTHER_PUBLISHED))
    show("MA-MS estimates", table)
    covered = table["published"].between(table["q2.5"], table["q97.5"])
    click.echo(f"{covered.sum()} of {len(table)} published values lie in our 95% intervals ({origin})")
    show(
        "MA-MS posterior predictive p",
        bugsgen.summary(files["ma_ms"], "ppp")[["ppp"]].assign(published=PUBLISHED_PPP),
    )
    show(
        "Structures; the paper ranks MA-MS first and UA-US last",
        bugsgen.compare([files[name] for name in JOINT], conditional=True).T,
    )
    show("Times alone", bugsgen.compare([files[name] for name in TIMES_ONLY], conditional=True).T)
    page = files["ma_ms"].with_suffix(".html")
    bugsgen.report(files["ma_ms"], output=page)
    click.echo(f"\nThe paper's other tables and its figure are in {page} ({origin})")


if __name__ == "__main__":
    warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
    try:
        main()
    except bugsgen.BugsgenError as error:
        raise SystemExit(str(error)) from None
