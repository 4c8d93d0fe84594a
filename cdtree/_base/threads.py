"""The threads of one fit. A pool that outlived its call would hang in a forked child."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from cdtree._core.base.cancel import Signal

T = TypeVar("T")

# Below this many cells, starting threads costs more than it saves. The kernels then look for Ctrl-C themselves.
MIN_THREADED_CELLS = 100_000
LONG_FIT = 20  # times that many: even one thread is then another than the caller's
# Each thread has its own scratch space, so `n_jobs` starts no more than this many, or than there are cores.
MAX_THREADS = 64
ROOM_TO_START = 1 << 25  # bytes: more than a thread's stack and first frames


def count_threads(n_jobs: int | None) -> int:
    if n_jobs is not None and n_jobs > MAX_THREADS:
        return min(n_jobs, max(MAX_THREADS, int(joblib.cpu_count())))
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, int(joblib.cpu_count()) + 1 + n_jobs)
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = int(joblib.cpu_count())
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


class Threads:
    """Runs a fit's tasks. For a large fit the calling thread only waits, so it is free to take Ctrl-C."""

    def __init__(self, n_jobs: int | None, n_cells: int, signal: Signal | None = None) -> None:
        self.count = count_threads(n_jobs) if n_cells >= MIN_THREADED_CELLS else 1
        is_large = self.count > 1 or n_cells >= LONG_FIT * MIN_THREADED_CELLS
        self.signal = signal or Signal()
        self._pool = ThreadPoolExecutor(self.count, "cdtree") if is_large else None

    def __enter__(self) -> Self:
        if self._pool:
            try:
                self._start(self._pool)
            except BaseException:
                self.__exit__()
                raise
        return self

    def _start(self, pool: ThreadPoolExecutor) -> None:
        """Python waits for ever for a thread that gets its stack and then runs out of memory. So each is started
        only if there is room, and before any task can take that room."""
        all_started = threading.Event()
        try:
            for _ in range(self.count):
                np.empty(ROOM_TO_START, np.uint8)  # never touched
                pool.submit(all_started.wait)
        except (MemoryError, RuntimeError) as error:
            raise MemoryError("A thread could not be started. Free some memory, or lower n_jobs.") from error
        finally:
            all_started.set()

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self.signal.cancel()
            self._pool.shutdown(cancel_futures=True)

    def start(self, task: Callable[[], Any]) -> None:
        """Run a task beside the caller, which must see to it that the task ends. `count` is more than 1."""
        assert self._pool
        self._pool.submit(task)

    def inside_task(self) -> Threads:
        """Runs tasks on the thread that asks, and is cancelled along with this."""
        return Threads(1, 0, self.signal)

    def run(
        self,
        task: Callable[[T], Iterable[T] | None],
        items: Iterable[T],
        on_wait: Callable[[], Any] | None = None,
    ) -> None:
        """Call `task` on each item, and on each further item that a call returns."""
        if self._pool is None:
            queue = deque(items)
            while queue:
                queue.extend(task(queue.popleft()) or ())
            return
        # Not `concurrent.futures.wait`: Ctrl-C can catch it between two locks, and come out as a RuntimeError.
        finished: SimpleQueue[Future[Iterable[T] | None]] = SimpleQueue()
        n_running = 0
        while True:
            for item in items:
                self._pool.submit(task, item).add_done_callback(finished.put)
                n_running += 1
            if not n_running:
                return
            try:
                # Without a time-out, Windows would hold Ctrl-C back until a task ends.
                done = finished.get(timeout=0.1)
            except Empty:
                items = ()
            else:
                items, n_running = done.result() or (), n_running - 1
            if on_wait:
                on_wait()
