"""`study`: every replication that a folder still lacks, on local cores or on a cluster."""

import json
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from loky import cpu_count
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from bugsgen.engines.fitting import rehearse
from bugsgen.engines.processes import worker_pool
from bugsgen.errors import EngineError, ModelError, warn
from bugsgen.files import prepare_folder, set_edited_aside, write_own, write_text
from bugsgen.language.experiments import MOST_REPLICATIONS
from bugsgen.language.keys import override
from bugsgen.likelihood.starts import seed_for
from bugsgen.model.keys import SampleKeys
from bugsgen.reporting.formats import as_csv
from bugsgen.results import save_result
from bugsgen.studies.folder import StudyFolder, describe, load_study
from bugsgen.studies.page import study_page
from bugsgen.studies.plan import Plan, Subject
from bugsgen.studies.replication import replicate
from bugsgen.studies.tabulation import Study

_KEPT_PRIORS = (
    "this study was begun when the default priors were the paper's, and keeps them, as with `prior paper`; "
    "today's defaults need a new folder"
)


def study(
    model: Subject,
    output: str | PathLike[str],
    *,
    replications: int | None = None,
    only: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    keep_draws: bool = False,
    progress: bool = True,
    seed: int | None = None,
    **keys: Any,
) -> Study:
    """Run the `study` block of a model or file into the folder `output`, or resume it there.

    `replications` and `seed` override the block's, and other keyword arguments are the `sample` keys. `only`
    runs the one replication of that number. `scheduler` is the address of a Dask cluster.
    """
    plan, folder = Plan(model), StudyFolder(Path(output))
    plan.paper = folder.has_paper_defaults
    conditions = list(plan.conditions())
    if plan.paper:
        warn(_KEPT_PRIORS)
    count = replications or plan.experiment.replications or only
    if count is None:
        raise ModelError(
            "state the number of replications, as in study { replications = 30 }", plan.source.at(1, 1)
        )
    if not 0 < count * len(conditions) <= MOST_REPLICATIONS or (only is not None and only < 1):
        raise ModelError(f"a study has from 1 to {MOST_REPLICATIONS:,} replications over all its conditions")
    stated = folder.stored["seed"] if plan.experiment.seed is None and folder.stored else plan.experiment.seed
    seed = seed_for(override(SampleKeys(seed=stated), {"seed": seed}))
    settings = {
        name: replace(override(each.sample, keys), seed=None) for name, each in conditions[0].models.items()
    }
    settings = {name: replace(each, ess=each.ess or folder.ess(name)) for name, each in settings.items()}
    for name, each in conditions[0].models.items():
        rehearse(each, conditions[0].scenario.sample_data(), settings[name])
    numbers = [only] if only else range(1, count + 1)
    wanted = [(at, number) for number in numbers for at in range(len(conditions))]
    pending = [task for task in wanted if not folder.file(*task).exists()]
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), disable=not progress, speed_estimate_period=86_400)
    with _executor(scheduler, workers) as executor:
        folder.claim(seed, [describe(condition, settings) for condition in conditions])
        with bar:
            task = bar.add_task("replications", total=len(wanted), completed=len(wanted) - len(pending))
            futures = {
                executor.submit(replicate, conditions[at], number, seed, settings, keep_draws): (at, number)
                for at, number in pending
            }
            for future in as_completed(futures):
                _keep(folder.file(*futures.pop(future)), *future.result())
                bar.advance(task)
    return _tabulated(folder, plan)


def _tabulated(folder: StudyFolder, plan: Plan) -> Study:
    """The tables of what the folder holds, which are written into it with their page."""
    tables = load_study(folder.path)
    heading = f"# Note: {_KEPT_PRIORS}.\n" if plan.paper else ""
    texts = {folder.path / f"{name}.csv": as_csv(table) for name, table in vars(tables).items()}
    texts[folder.path / "report.html"] = study_page(tables, heading + plan.source.text)
    set_edited_aside(texts)
    write_own(texts)
    return tables


def _keep(path: Path, record: dict[str, Any], results: dict[str, Any]) -> None:
    for name, result in results.items():
        prepare_folder(draws := path.parent.with_name("draws"))
        save_result(result, draws / f"{path.stem}-{name}.nc")
    write_text(path, json.dumps(record))


@contextmanager
def _executor(scheduler: str | None, workers: int | None) -> Iterator[Executor]:
    if scheduler is None:
        pool = worker_pool(workers or cpu_count())
        try:
            yield pool
        except BrokenExecutor:
            cause = "a worker died; it was killed, crashed or ran out of memory"
            raise EngineError(f"{cause}. The finished replications are kept: run the command again") from None
        finally:
            pool.shutdown(kill_workers=True)
        return
    if workers:
        raise ModelError("workers would have no effect: a cluster has its own")
    if not find_spec("distributed"):
        raise EngineError(
            'a cluster needs the extra bugsgen[cluster]. In a clone run `pip install ".[cluster]"`'
        )
    distributed = import_module("distributed")
    try:
        with distributed.Client(scheduler, timeout=10, set_as_default=False) as client:
            yield client.get_executor(pure=False)
    except (OSError, ValueError, distributed.KilledWorker, CancelledError) as error:
        raise EngineError(f"the cluster at {scheduler} failed: {error}") from None
