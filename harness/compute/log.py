"""What a run tells its user: notes, progress, failures, and what is taking long."""

import contextlib
import logging
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict  # pydantic cannot check typing's before Python 3.12

from harness.base.errors import HarnessError, describe

PATIENCE = 30.0
"""Seconds after which a piece of work is named. It is named again whenever its time has grown fourfold."""


class Failure(TypedDict):
    what: str
    error: str
    traceback: str | None
    """Only for an unexpected error."""


@dataclass(eq=False)
class _Work:
    what: str
    started: float
    patience: float


class Log:
    """Any thread may call it. `hook` relays to the `harness_note` and `harness_progress` hooks."""

    def __init__(self, hook: Any) -> None:
        self.notes: list[str] = []
        self.failures: list[Failure] = []
        self._hook = hook
        self._progress: dict[str, tuple[int, int]] = defaultdict(lambda: (0, 0))
        self._running: set[_Work] = set()
        self._guard = threading.RLock()

    def say(self, text: str) -> None:
        """Tell the user something that does not belong in the results."""
        self._hook.harness_note(text=text)

    def note(self, text: str) -> None:
        with self._guard:
            if text not in self.notes:
                self.notes.append(text)
                self.say(text)

    def progress(self, stage: str, done: int = 0, more: int = 0) -> None:
        with self._guard:
            before, total = self._progress[stage]
            self._progress[stage] = before + done, total + more
            self._hook.harness_progress(stage=stage, done=before + done, total=total + more)

    def fail(self, what: str, error: BaseException) -> None:
        trace = None if isinstance(error, HarnessError) else "".join(traceback.format_exception(error))
        self.failures.append(Failure(what=what, error=describe(error), traceback=trace))

    @contextlib.contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Mark a piece of work, so that it is named if it hangs."""
        work = _Work(what, time.monotonic(), PATIENCE)
        self._running.add(work)
        try:
            yield
        finally:
            self._running.discard(work)

    def name_slow_work(self) -> None:
        for work in self._running.copy():
            if time.monotonic() - work.started > work.patience:
                logging.getLogger("harness").warning("Still running after %.0f s: %s", work.patience, work.what)
                work.patience *= 4
