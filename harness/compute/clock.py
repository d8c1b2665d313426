"""The one clock for every sampler: elapsed time, less the delays that are not the sampler's doing.

Those are numba's compiler, waits for a free core, and waits for the interpreter lock while another
worker holds it. Sleeping, and waiting for threads of its own, are charged.
"""

import contextlib
import functools
import os
import platform
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba.core import event

R = TypeVar("R")

_SCHEDULER = Path("/proc/thread-self/schedstat")
CLOCK = "active" if _SCHEDULER.exists() else "wall"
"""Only Linux says how long a thread waited for a core. Elsewhere, compilation alone is left out."""


@functools.cache
def machine() -> str:
    """What tells timings of unlike machines apart. It holds no host name, since reports are shared."""
    from llvmlite import binding

    return f"{binding.get_host_cpu_name()}, {os.cpu_count()} cores, {platform.system()}"


class _Reading(NamedTuple):
    """Seconds so far, for this thread unless a field says otherwise."""

    wall: float
    computing: float = 0
    queued: float = 0
    pauses: float = 0
    """How often it has blocked."""
    other_workers: float = 0
    """The CPU time of the process's other threads that run samplers."""
    process: float = 0


_workers: dict[int, float] = {}  # the last CPU time seen on each such thread's clock


def _read() -> _Reading:
    if CLOCK == "wall":
        return _Reading(time.perf_counter())
    import resource

    queued = int(_SCHEDULER.read_bytes().split()[1]) * 1e-9
    own = time.pthread_getcpuclockid(threading.get_ident())
    for clock in {own, *_workers}:
        with contextlib.suppress(OSError):  # its thread has ended
            _workers[clock] = time.clock_gettime(clock)
    others = sum(_workers.values()) - _workers[own]
    pauses = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    return _Reading(time.perf_counter(), _workers[own], queued, pauses, others, time.process_time())


class _Stopwatch(event.Listener, threading.local):
    """Each thread's readings, which stand still while it is in the compiler."""

    depth = 0
    stopped = lost = np.zeros(len(_Reading._fields))

    def now(self) -> Any:
        return np.array(_read()) - self.lost

    def on_start(self, _event: Any) -> None:
        if not self.depth:
            self.stopped = self.now()
        self.depth += 1

    def on_end(self, _event: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.lost = np.array(_read()) - self.stopped
        self.depth = max(0, self.depth)  # it may have been compiling when this module loaded


_stopwatch = _Stopwatch()
event.register("numba:compiler_lock", _stopwatch)


def _charge(spent: _Reading) -> float:
    blocked = max(0, spent.wall - spent.computing - spent.queued)
    # A thread that wants the interpreter lock wakes once in every switch interval, which a sleeping one does not.
    locked_out = min(blocked, 1.1 * spent.pauses * sys.getswitchinterval(), 4 * spent.other_workers)
    helpers = spent.process - spent.computing - spent.other_workers
    return spent.computing + max(blocked - locked_out, min(blocked, helpers))


def timed(call: Callable[[], R]) -> tuple[R, float]:
    """The result, and the seconds that it is charged."""
    start = _stopwatch.now()
    result = call()
    return result, _charge(_Reading(*(_stopwatch.now() - start).tolist()))
