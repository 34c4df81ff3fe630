"""One pool of threads for serial kernels that release the GIL, and the limits on BLAS around them."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from itertools import count, pairwise
from typing import Any

import numpy as np

from penchant.arrays import Longs
from penchant.errors import SettingError

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return _limit.get() or available_cores()


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Run a block on at most this many threads of ours, each with one BLAS thread. None keeps the present limit."""
    if threads is not None and threads < 1:
        raise SettingError(f"threads must be at least 1, not {threads}.")
    token = _limit.set(min(threads, available_cores()) if threads else _limit.get())
    try:
        with _blas(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield
    finally:
        _limit.reset(token)


@contextmanager
def threaded_blas() -> Iterator[None]:
    """Lend our threads to BLAS and OpenMP, for one large dense job."""
    with _blas(len(sys.modules)).limit(limits=thread_count()):
        yield


def parallel_map[T, R](work: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """Results in the order of the tasks. Work that nests inside a task stays on that task's thread."""
    helpers = min(thread_count(), len(tasks)) - 1 if len(tasks) > 1 else 0
    if helpers < 1:
        return [work(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    tickets, failed = count(), threading.Event()

    def take_tasks() -> None:
        _limit.set(1)
        try:
            while not failed.is_set() and (ticket := next(tickets)) < len(tasks):
                results[ticket] = work(tasks[ticket])
        except BaseException:
            failed.set()
            raise

    futures = [_pool(os.getpid()).submit(copy_context().run, take_tasks) for _ in range(helpers)]
    try:
        copy_context().run(take_tasks)
    finally:
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results


def overlapped_map[T, R](work: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
    """Results in order. A helper works on one task at a time, while this thread makes the next."""
    if thread_count() == 1:
        return [work(task) for task in tasks]
    context, futures = copy_context(), list[Future[R]]()
    context.run(_limit.set, 1)
    with ThreadPoolExecutor(1, thread_name_prefix="penchant") as helper:
        for task in tasks:
            if futures:
                futures[-1].result()
            futures.append(helper.submit(context.run, work, task))
    return [future.result() for future in futures]


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Consecutive ranges of at most `size`."""
    return [(first, min(first + size, total)) for first in range(0, total, size)]


def row_spans(starts: Longs, entries: int = 1 << 16) -> list[tuple[int, int]]:
    """Ranges of rows with about `entries` entries each. They depend on the data alone, never on the threads."""
    rows = len(starts) - 1
    if starts[-1] <= entries:
        return [(0, rows)]
    cuts = np.searchsorted(starts, np.arange(entries, starts[-1], entries))
    return list(pairwise(sorted({0, *cuts.tolist(), rows})))


def over_spans[R](kernel: Callable[..., R], ranges: Sequence[tuple[int, int]], *arguments: Any) -> list[R]:
    """Call `kernel(first, last, *arguments)` for each range, on all threads."""
    return parallel_map(lambda span: kernel(*span, *arguments), ranges)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # Keyed by process: a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(available_cores(), thread_name_prefix="penchant")


@lru_cache(maxsize=1)
def _blas(modules_loaded: int) -> Any:
    # Finding the libraries takes a millisecond, so look again only after an import.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
