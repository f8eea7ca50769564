"""The one pool of threads that runs kernels side by side."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import torch

T = TypeVar("T")

_local = threading.local()


def cores() -> int:
    """$TORCHIDENT_THREADS, or the cores that this process may use. One inside the pool."""
    if getattr(_local, "pooled", False):
        return 1
    if chosen := os.environ.get("TORCHIDENT_THREADS"):
        return max(1, int(chosen))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(workers, "torchident", lambda: setattr(_local, "pooled", True))


def in_order(jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The jobs' results in order, so that their sum does not depend on the number of cores.

    Jobs are drawn only as workers come free, which bounds the memory that they hold.
    """
    workers = cores()
    if workers == 1:
        yield from (job() for job in jobs)
        return
    running: deque[Future[T]] = deque()
    for job in jobs:
        running.append(_pool(workers, os.getpid()).submit(job))
        if len(running) > workers:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def all_of(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The results of long jobs, each on one core."""
    workers = cores()
    if workers == 1 or len(jobs) == 1:
        return [job() for job in jobs]
    return list(_pool(workers, os.getpid()).map(lambda job: job(), jobs))


def side_by_side(jobs: list[Callable[[], T]]) -> list[T]:
    """The results of a few jobs. The caller takes the first, which spares a thread's wake-up."""
    workers = cores()
    if workers == 1 or len(jobs) == 1:
        return [job() for job in jobs]
    pool = _pool(workers, os.getpid())
    futures = [pool.submit(job) for job in jobs[1:]]
    first = jobs[0]()
    pairs = zip(jobs[1:], futures, strict=True)
    return [first, *[job() if future.cancel() else future.result() for job, future in pairs]]


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextlib.contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold BLAS and torch to one thread: theirs spin between calls and starve the pool's."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)
