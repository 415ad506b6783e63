"""OpenBUGS's own examples through `run`, against the real OpenBUGS, which must be on PATH as OpenBUGSCli.

FOLDER is its doc/Examples. Both run two chains. Each node of up to 60 entries is compared, as normal
scores of joint ranks. `z` is the largest gap between means, in Monte Carlo errors, and `sd` the same for
spreads. A model agrees if both are under 4.5.
"""

import subprocess
import tempfile
import warnings
from pathlib import Path

import click
import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

import bugsgen
from bugsgen.targets.outputs import read_coda

_LARGEST, _MOST_ERRORS = 60, 4.5


def files(folder, name):
    model = folder / f"{name}model.txt"
    data = sorted([*folder.glob(f"{name}data.txt"), *folder.glob(f"{name}data[0-9].txt")])
    data += [folder / "RCdata.txt"] * ("calBP" in model.read_text())
    return model, data, sorted(folder.glob(f"{name}inits*.txt"))[:2]


def by_openbugs(model, data, inits, nodes, burnin, draws):
    """The draws of each scalar, as (chain, draw)."""
    script = [f"modelCheck('{model}')", *(f"modelData('{each}')" for each in data), "modelCompile(2)"]
    script += [f"modelInits('{each}', {chain})" for chain, each in enumerate((inits * 2)[:2], 1)]
    script += ["modelGenInits()", f"modelUpdate({burnin})", *(f"samplesSet('{node}')" for node in nodes)]
    script += [f"modelUpdate({draws})", "modelPrecision(8)", "samplesCoda('*', './')", "modelQuit()", ""]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run("OpenBUGSCli", input="\n".join(script), cwd=folder, text=True, capture_output=True)
        first, second = (read_coda(Path(folder), chain) for chain in (1, 2))
    return {key: np.stack([first[key], second[key]]) for key in first}


def gaps(ours, theirs):
    """Between the means and between the spreads, in Monte Carlo errors."""
    pooled = np.concatenate([ours.ravel(), theirs.ravel()]).astype(np.float32)  # as OpenBUGS keeps them
    scores = np.split(stats.norm.ppf(stats.rankdata(pooled) / (len(pooled) + 1)), [ours.size])
    scores = scores[0].reshape(ours.shape), scores[1].reshape(theirs.shape)
    found = []
    for first, second in (scores, [abs(each - np.mean(scores[1])) for each in scores]):
        variance = np.concatenate([first.ravel(), second.ravel()]).var()
        error = np.sqrt(sum(variance / array_stats.ess(each, method="mean") for each in (first, second)))
        found.append(abs(first.mean() - second.mean()) / error if variance > 1e-12 else 0)
    return found


def outcome(folder, name, burnin, draws, minutes):
    model, data, inits = files(folder, name)
    try:
        result = bugsgen.run(
            model, data, inits, chains=2, ess=300, max_minutes=minutes, seed=1, progress=False
        )
    except bugsgen.ModelError as error:
        return f"refused, at line {getattr(error.place, 'line', None)}: {error.cause}"
    nodes = {key: each.values for key, each in result["posterior"].items() if each[0, 0].size <= _LARGEST}
    rows = {}
    for (node, index), theirs in by_openbugs(model, data, inits, nodes, burnin, draws).items():
        rows[f"{node}{list(index) or ''}"] = gaps(nodes[node][:, :, *(at - 1 for at in index)], theirs)
    z, sd = np.max(list(rows.values()), axis=0)
    verdict = "agrees" if max(z, sd) < _MOST_ERRORS else "DIFFERS"
    worst, converged = max(rows, key=lambda label: max(rows[label])), bool(result.attrs["converged"])
    return f"{verdict} on {len(rows)} scalars: z {z:.1f}, sd {sd:.1f}, worst {worst}, {converged=}"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.argument("names", nargs=-1)
@click.option("--burnin", default=4100, help="Of OpenBUGS, which writes nothing while it adapts.")
@click.option("--draws", default=5000, help="Of each OpenBUGS chain.")
@click.option("--minutes", default=2.0, help="`run` stops after these.")
def main(folder, names, burnin, draws, minutes):
    warnings.simplefilter("ignore")
    for name in names or sorted(path.name.removesuffix("model.txt") for path in folder.glob("*model.txt")):
        click.echo(f"{name}: {outcome(folder, name, burnin, draws, minutes)}")


if __name__ == "__main__":
    main()
