"""Where tasks run: on threads, or in processes for plugins that are not thread-safe."""

import functools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from harness import kernels
from harness.errors import HarnessError
from harness.plugin import Plugin

T = TypeVar("T")
R = TypeVar("R")


class Cancelled(BaseException):
    """The run was interrupted; like `KeyboardInterrupt`, it is not a job's failure."""


def _serve_parent(parent: int) -> None:
    """Leave Ctrl-C to the driver, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.3)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@functools.cache
def _load_numba() -> None:
    """Two threads that start importing one package at once can each be handed half of it."""
    kernels.unique_rows(np.zeros((1, 1), np.uint64))


class Workers:
    """At most `count` tasks compute at once."""

    def __init__(self, count: int | None = None) -> None:
        import loky

        self.count: int = count or loky.cpu_count()
        self.width = self.count
        """How many tasks to keep in flight."""
        self._slots = threading.Semaphore(self.count)
        self._closed = threading.Event()
        self._idle: list[Any] = []
        self._processes: list[Any] = []

    def check(self) -> None:
        if self._closed.is_set():
            raise Cancelled

    def call(self, function: Callable[..., R], args: tuple[Any, ...], plugin: Plugin | None, alone: bool) -> R:
        """Run a task of `plugin`, or of the core, and wait for it. If `alone`, no other shares its process."""
        with self._slots:
            self.check()
            return self._in_process(function, args) if alone else function(*args)

    def _in_process(self, function: Callable[..., R], args: tuple[Any, ...]) -> R:
        import loky

        # Each process has a pool of its own, so that a crash takes no other job with it.
        try:
            pool: Executor = self._idle.pop()
        except IndexError:
            one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
            pool = loky.ProcessPoolExecutor(1, initializer=_serve_parent, initargs=(os.getpid(),), env=one_thread)
            self._processes.append(pool)
        future = pool.submit(function, *args)
        if isinstance(future.exception(), loky.BrokenProcessPool):
            self.check()
            raise HarnessError("its worker process died") from future.exception()
        self._idle.append(pool)
        return future.result()

    def each(self, function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
        """`map` on threads that take the next item as they come free. A failure stops them all."""
        if threads > 1:
            _load_numba()
        queue, lock = enumerate(items), threading.Lock()
        results: dict[int, R] = {}
        faults: list[BaseException] = []

        def work() -> None:
            try:
                while not faults:
                    self.check()
                    with lock:
                        entry = next(queue, None)
                    if entry is None:
                        return
                    results[entry[0]] = function(entry[1])
            except BaseException as error:
                faults.append(error)

        pool = ThreadPoolExecutor(threads)
        try:
            for future in [pool.submit(work) for _ in range(threads)]:
                future.result()
        finally:
            pool.shutdown(wait=False)  # Ctrl-C does not wait for a busy worker
        if faults:
            raise faults[0]
        return [results[index] for index in range(len(results))]

    def close(self) -> None:
        self._closed.set()
        for pool in self._processes:
            pool.shutdown(kill_workers=True)
