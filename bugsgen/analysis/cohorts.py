"""Work on the persons in cohorts that fit the processor's cache, on every core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain

import numpy as np
from threadpoolctl import ThreadpoolController

from bugsgen.likelihood.design import Cohort, Design

type Seeded = tuple[Cohort, np.random.Generator]

_NUMBERS_IN_CACHE = 2**20
_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


def on_every_core[Task, Found](work: Callable[[Task], Found], tasks: Sequence[Task]) -> Iterator[Found]:
    """In order, on as many threads as BLAS may use."""

    def quietly(task: Task) -> Found:
        with np.errstate(all="ignore"):  # far nodes overflow, and get no weight
            return work(task)

    threads = min(len(tasks), max((each["num_threads"] for each in _libraries().info()), default=1))
    with _libraries().limit(limits=1), ThreadPoolExecutor(max(threads, 1)) as pool:  # idle ones would spin
        yield from (pool.map if threads > 1 else map)(quietly, tasks)


def cohorts_of(design: Design, nodes: int, seed: int) -> list[Seeded]:
    """The persons in cohorts of a size for so many nodes, each with a generator of its own."""
    cohorts = design.cut(nodes, _NUMBERS_IN_CACHE)
    return list(zip(cohorts, np.random.default_rng([seed, 8]).spawn(len(cohorts)), strict=True))


def joined(cohorts: list[Seeded], parts: Iterator[np.ndarray]) -> np.ndarray:
    """An array from each cohort, joined along the last axis, which is the persons'."""
    first = next(parts)
    found = np.empty((*first.shape[:-1], len(cohorts[0][0].design.group)), first.dtype)
    for (cohort, _), part in zip(cohorts, chain([first], parts), strict=True):
        found[..., cohort.persons] = part
    return found


def over_cohorts(
    design: Design, nodes: int, work: Callable[[Cohort, np.random.Generator], np.ndarray], seed: int = 0
) -> np.ndarray:
    cohorts = cohorts_of(design, nodes, seed)
    return joined(cohorts, on_every_core(lambda each: work(*each), cohorts))
