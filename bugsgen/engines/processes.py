"""A process for each sampler, all moving in step."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Future, wait
from contextlib import ExitStack
from multiprocessing import resource_tracker
from typing import Any

from loky import ProcessPoolExecutor

from bugsgen.engines.engine import Sampler
from bugsgen.errors import EngineError
from bugsgen.signals import STOPS, handling, interrupt, postponing_stops

WORKER_ENVIRONMENT = {
    # One thread for each chain, in BLAS and in JAX.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PJRT_NPROC": "1",
    "JAX_PLATFORMS": "cpu",
    # loky would replace a worker that grows by 300 MB, and its chains with it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
    # glibc would map and fault in a large gradient's scratch space anew on every call.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "1000000000",
    # JAGS chases pointers through its whole graph; huge pages save a sixth of the time.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
_sampler: Sampler  # in a worker, the one that it owns


class _Pool(ProcessPoolExecutor):
    """This pool's workers are deaf to Ctrl-C and SIGTERM from their birth, not only once loaded."""

    def submit(self, *arguments: Any, **keys: Any) -> Future:
        if os.name != "posix":
            return super().submit(*arguments, **keys)
        resource_tracker.ensure_running()  # starting it later would lift the mask
        with postponing_stops():
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)  # a new process inherits this
            try:
                return super().submit(*arguments, **keys)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def worker_pool(size: int) -> ProcessPoolExecutor:
    """loky, unlike multiprocessing, neither forks the caller nor runs the caller's script again."""
    return _Pool(size, initializer=_follow, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT)


class ChainProcesses:
    """This runs a process for each sampler. While they run, SIGTERM interrupts the fit as Ctrl-C does."""

    def __init__(self, count: int) -> None:
        self.cpu_seconds = 0.0
        self._pools = [worker_pool(1) for _ in range(count)]
        self._signals = ExitStack()

    def __enter__(self) -> ChainProcesses:
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # a caller's own handler stays
            self._signals.enter_context(handling(signal.SIGTERM, interrupt))
        return self

    def __exit__(self, *_: object) -> None:
        with self._signals:
            for pool in self._pools:
                pool.shutdown(kill_workers=True)

    def start(self, builders: list[Callable[[], Sampler]]) -> None:
        self._gather((_build, builder) for builder in builders)

    def call(self, method: str, *arguments: int) -> list[Any]:
        """Call a method of every sampler, and wait for all."""
        return self._gather((_call, method, *arguments) for _ in self._pools)

    def _gather(self, tasks: Iterable[tuple[Any, ...]]) -> list[Any]:
        try:
            futures = [pool.submit(_timed, *task) for pool, task in zip(self._pools, tasks, strict=True)]
            for finished in wait(futures, return_when=FIRST_EXCEPTION).done:
                finished.result()
            values, seconds = zip(*(future.result() for future in futures), strict=True)
        except BrokenExecutor:
            raise EngineError("a chain's process died; it was killed, crashed or ran out of memory") from None
        self.cpu_seconds = sum(seconds)
        return list(values)


class InProcess:
    """This runs the samplers in the caller's own process, for a worker that fits model after model."""

    def __init__(self, count: int) -> None:
        self._samplers: list[Sampler] = []
        self._began = time.process_time()

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._began

    def __enter__(self) -> InProcess:
        return self

    def __exit__(self, *_: object) -> None:
        for sampler in self._samplers:
            sampler.close()

    def start(self, builders: list[Callable[[], Sampler]]) -> None:
        self._samplers.extend(_timed(builder)[0] for builder in builders)

    def call(self, method: str, *arguments: int) -> list[Any]:
        return [_timed(getattr(sampler, method), *arguments)[0] for sampler in self._samplers]


def _follow(parent: int) -> None:
    """Leave Ctrl-C and SIGTERM to the parent, and end when it does, however it ends."""
    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=watch, daemon=True).start()


def _timed(task: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    try:
        return task(*arguments), time.process_time()
    except Exception as error:  # an engine's own errors cannot be pickled
        raise EngineError(f"the engine failed: {str(error).strip() or repr(error)}") from None


def _build(builder: Callable[[], Sampler]) -> None:
    global _sampler
    _sampler = builder()


def _call(method: str, *arguments: int) -> Any:
    return getattr(_sampler, method)(*arguments)
