"""Times a sampler without the time that numba takes to compile or load its kernels."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import event

R = TypeVar("R")


class _Clock(event.Listener, threading.local):
    """Each thread's CPU and wall time, which stand still while it is in the compiler."""

    depth = 0
    stopped = (0.0, 0.0)
    lost = (0.0, 0.0)

    def now(self) -> tuple[float, float]:
        return time.thread_time() - self.lost[0], time.perf_counter() - self.lost[1]

    def on_start(self, _event: Any) -> None:
        if not self.depth:
            self.stopped = self.now()
        self.depth += 1

    def on_end(self, _event: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.lost = time.thread_time() - self.stopped[0], time.perf_counter() - self.stopped[1]
        self.depth = max(0, self.depth)  # it may have been compiling when this module loaded


_clock = _Clock()
event.register("numba:compiler_lock", _clock)


def timed(call: Callable[[], R], cpu: bool) -> tuple[R, float]:
    """The result, and the seconds it took: this thread's CPU time, or else wall time."""
    start = _clock.now()
    result = call()
    end = _clock.now()
    return result, end[0] - start[0] if cpu else end[1] - start[1]
