"""Where work runs: on one pool of threads, and in processes for plugins that are not thread-safe."""

import functools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from harness import kernels
from harness.base.errors import HarnessError, describe

T = TypeVar("T")
R = TypeVar("R")
TICK = 0.2
"""Seconds between a waiting thread's looks at the rest of the run."""


class Cancelled(BaseException):
    """The run was interrupted; like `KeyboardInterrupt`, it is not a job's failure."""


def without_exit(function: Callable[..., R], *args: Any) -> R:
    """A plugin's `sys.exit` fails its task, and ends neither the run nor a worker."""
    try:
        return function(*args)
    except SystemExit as error:
        raise HarnessError(describe(error)) from None


def _serve_parent(parent: int) -> None:
    """Leave Ctrl-C to the driver, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(TICK)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@functools.cache
def _load_numba() -> None:
    """Two threads that start importing one package at once can each be handed half of it."""
    kernels.unique_rows(np.zeros((1, 1), np.uint64))


@dataclass(eq=False)
class _Batch:
    """One call of `each`."""

    function: Callable[[Any], Any]
    queue: Iterator[tuple[int, Any]]
    most_threads: int
    threads: int = 0
    results: dict[int, Any] = field(default_factory=dict)
    faults: list[BaseException] = field(default_factory=list)
    taking: threading.Lock = field(default_factory=threading.Lock)
    finished: threading.Event = field(default_factory=threading.Event)


class Workers:
    """`count` threads, all by default. They are daemons, so neither Ctrl-C nor the exit waits for a busy one.

    >>> with Workers(2) as workers:
    ...     workers.each(abs, [-1, 2, -3])
    [1, 2, 3]
    """

    def __init__(self, count: int | None = None, while_waiting: Callable[[], None] = lambda: None) -> None:
        if count is None:
            import loky

            count = loky.cpu_count()
        self.count = count
        self.width = count
        """How many tasks to keep in flight."""
        self._while_waiting = while_waiting
        self._driver = threading.current_thread()
        self._threads = 0
        self._open: list[_Batch] = []
        self._changed = threading.Condition()
        self._closed = False
        self._idle: list[Any] = []
        self._processes: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for pool in self._processes:
            pool.shutdown(kill_workers=True)

    def check(self) -> None:
        if self._closed:
            raise Cancelled

    def call(
        self,
        function: Callable[..., R],
        args: tuple[Any, ...],
        needs: dict[str, str],
        alone: bool,
        timeout: float | None,
    ) -> R:
        """Run a task and wait for it. If `alone`, no other shares its process. `needs` are its plugin's versions."""
        self.check()
        return self._in_process(function, args, timeout) if alone else function(*args)

    def _in_process(self, function: Callable[..., R], args: tuple[Any, ...], timeout: float | None) -> R:
        import loky

        # Each process has a pool of its own, so that a crash takes no other job with it.
        try:
            pool = self._idle.pop()
        except IndexError:
            one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
            pool = loky.ProcessPoolExecutor(1, initializer=_serve_parent, initargs=(os.getpid(),), env=one_thread)
            self._processes.append(pool)
        future = pool.submit(without_exit, function, *args)
        try:
            fault = future.exception(timeout)
        except TimeoutError:
            pool.shutdown(kill_workers=True)
            raise
        if isinstance(fault, loky.BrokenProcessPool):
            self.check()
            raise HarnessError("its worker process died") from fault
        self._idle.append(pool)
        return future.result()

    def each(self, function: Callable[[T], R], items: Iterable[T], most_threads: int | None = None) -> list[R]:
        """`map` on the pool; a failure stops it. A call from inside takes part itself, and idle threads help it."""
        if self.width > 1:
            _load_numba()
        takes_part = threading.current_thread() is not self._driver
        batch = _Batch(function, enumerate(items), most_threads or self.width, threads=int(takes_part))
        with self._changed:
            self.check()
            self._open.append(batch)
            self._changed.notify_all()
            while self._threads < self.width:
                self._threads += 1
                threading.Thread(target=self._serve, daemon=True).start()
        if takes_part:
            self._work_on(batch)
        while not batch.finished.wait(TICK):
            self.check()
            if not takes_part:
                self._while_waiting()
        if batch.faults:
            raise batch.faults[0]
        return [batch.results[index] for index in range(len(batch.results))]

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._short_of_threads())
                if self._closed:
                    return
                batch = self._short_of_threads()[-1]
                batch.threads += 1
            self._work_on(batch)
            del batch  # or an idle thread would keep its results

    def _short_of_threads(self) -> list[_Batch]:
        return [batch for batch in self._open if batch.threads < batch.most_threads]

    def _work_on(self, batch: _Batch) -> None:
        try:
            while not batch.faults:
                self.check()
                with batch.taking:
                    entry = next(batch.queue, None)
                if entry is None:
                    break
                batch.results[entry[0]] = batch.function(entry[1])
        except BaseException as error:
            batch.faults.append(error)
        with self._changed:
            if batch in self._open:
                self._open.remove(batch)
            batch.threads -= 1
            if not batch.threads:
                batch.finished.set()
