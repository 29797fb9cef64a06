"""Spreading pure work over the cores, in processes that do not outlive their parent."""

import collections
import gc
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import TypeVar

from gauged.core.errors import GaugedError

Job = TypeVar("Job")
Done = TypeVar("Done")

_MEMORY_MB, _PARENT_GROWS_BY_MB, _OF_A_WORKER_MB = 300, 45, 55
_JOBS_PER_BATCH, _BYTES_PER_BATCH = 32, 4 << 20
# Enough to keep them busy while this process waits for the disk.
_BATCHES_AHEAD = 6
_WORTH_BYTES = 48 << 20
# Reading makes millions of objects and next to no cycles.
_GC_THRESHOLD = 200_000
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _KEPT_BYTES = -1, -3, 16 << 20


class Workers:
    def __init__(self) -> None:
        self._count = os.cpu_count() or 1
        self._pool: Executor | None = None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def are_worth(self, total_bytes: float) -> bool:
        return self._count > 1 and total_bytes > _WORTH_BYTES

    def map(
        self,
        work: Callable[[Job], Done],
        jobs: Iterable[Job],
        *,
        total_bytes: float,
        bytes_of: Callable[[Job], float] = lambda _: _BYTES_PER_BATCH / 8,
        per_batch: int = _JOBS_PER_BATCH,
    ) -> Iterator[Done]:
        """Yield results in order, holding few at a time. Small work stays in this process."""
        if not self.are_worth(total_bytes):
            yield from map(work, jobs)
            return
        pool = self._started()
        running: collections.deque[Future[list[Done]]] = collections.deque()
        try:
            for batch in _batches(jobs, bytes_of, per_batch):
                running.append(pool.submit(_each, work, batch))
                if len(running) > _BATCHES_AHEAD * self._count:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        except BrokenExecutor as error:
            raise GaugedError(
                "A worker process was killed, perhaps for lack of memory. Nothing is lost. "
                "Run the command again to carry on."
            ) from error

    def _started(self) -> Executor:
        if self._pool is None:
            import multiprocessing
            from concurrent.futures import ProcessPoolExecutor

            used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            used_mb = used >> (20 if sys.platform == "darwin" else 10)
            room = (_MEMORY_MB - _PARENT_GROWS_BY_MB - used_mb) // _OF_A_WORKER_MB
            self._count = min(self._count, max(2, room))
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._count, context, _follow_parent)
        return self._pool


def _batches(
    jobs: Iterable[Job], bytes_of: Callable[[Job], float], most: int
) -> Iterator[list[Job]]:
    batch, size = [], 0.0
    for job in jobs:
        batch.append(job)
        size += bytes_of(job)
        if len(batch) == most or size >= _BYTES_PER_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _each(work: Callable[[Job], Done], jobs: list[Job]) -> list[Done]:
    return [work(job) for job in jobs]


def _follow_parent() -> None:
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(_GC_THRESHOLD)
    _keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _keep_freed_memory() -> None:
    """glibc gives each large buffer back at once, and getting it again is a third of a scan."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            mallopt(option, _KEPT_BYTES)
