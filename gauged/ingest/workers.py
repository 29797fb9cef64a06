"""Spreading pure work over the cores, in processes that do not outlive their parent."""

import collections
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from gauged.errors import GaugedError

if TYPE_CHECKING:
    from concurrent.futures import Future

Job = TypeVar("Job")
Done = TypeVar("Done")

# More workers would pass the memory budget, and one process does all the writing anyway.
_MAX_WORKERS = 3
_JOBS_PER_TRIP = 4


def spread(work: Callable[[Job], Done], jobs: Iterable[Job], *, worthwhile: bool) -> Iterator[Done]:
    """Like `map`, holding only a few results at a time. Small work stays in this process."""
    count = min(_MAX_WORKERS, os.cpu_count() or 1)
    if count < 2 or not worthwhile:
        yield from map(work, jobs)
        return
    import itertools
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    waiting = iter(jobs)
    running: collections.deque[Future[list[Done]]] = collections.deque()
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        while trip := list(itertools.islice(waiting, _JOBS_PER_TRIP)):
            running.append(pool.submit(_each, work, trip))
            if len(running) > 4 * count:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    except BrokenProcessPool as error:
        raise GaugedError(
            "A worker process was killed, perhaps for lack of memory. Nothing is lost. "
            "Run the command again to carry on."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _each(work: Callable[[Job], Done], jobs: list[Job]) -> list[Done]:
    return [work(job) for job in jobs]


def _follow_parent() -> None:
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
