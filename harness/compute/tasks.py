"""The task: the one unit of cached, parallel, resumable work."""

import contextlib
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.base.errors import HarnessError
from harness.base.keys import digest
from harness.compute.log import Log
from harness.compute.workers import Workers
from harness.storage.store import DamagedError, Record, Store


@dataclass(frozen=True)
class Task:
    """`function(*args)` returns a record: a dict of arrays and JSON values.

    >>> task = Task(digest("square", 3), lambda x: {"square": x * x}, (3,))
    """

    key: str
    """A `digest` of all that decides the result, except the plugin's version."""
    function: Callable[..., Record]
    args: tuple[Any, ...] = ()
    on_driver: bool = False
    """Run it in the driver's process, where the suite's files are."""
    alone: bool = False
    """Run it in a process of its own, as for a plugin that is not thread-safe: it holds the GIL."""
    timeout: float | None = None
    """Seconds after which it is stopped with `TimeoutError`. It then runs alone."""


@dataclass(frozen=True)
class Owner:
    """Whose code a task runs; by default the core's."""

    code: tuple[str, ...] = ()
    """What joins the keys of its free results."""
    thread_safe: bool = True
    needs: dict[str, str] = field(default_factory=dict)
    """Its title and version, for a cluster's workers to check."""


CORE = Owner()


class NotStoredError(Exception):
    """A task would have to be computed, inside `Cache.stored_only`."""


class Cache:
    """Takes tasks' results from the store, or has them computed and stores them."""

    def __init__(self, store: Store, workers: Workers, log: Log) -> None:
        self._store, self._workers, self._log = store, workers, log
        self.used: set[str] = set()
        self.computed: set[str] = set()
        self._may_compute = True
        self._guard = threading.Lock()
        self._busy: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        self._turns: dict[tuple[str, ...], Any] = defaultdict(threading.RLock)

    @staticmethod
    def name(key: str, owner: Owner = CORE) -> str:
        """Where the store keeps the free result of the task with this key."""
        stored = digest(key, *owner.code) if owner.code else key
        return f"free/{stored[:2]}/{stored}"

    def has(self, key: str, owner: Owner) -> bool:
        return self._store.has(_pinned(key)) or self._store.has(self.name(key, owner))

    def _load(self, key: str, owner: Owner) -> tuple[Record | None, str]:
        name = _pinned(key)
        try:
            record = self._store.read(name)
        except DamagedError as error:
            raise HarnessError(
                f"{error}. Paid reads rest on it, so it is not made again: restore it from a backup"
            ) from None
        if record is None:
            name = self.name(key, owner)
            try:
                record = self._store.read(name)
            except DamagedError as error:
                self._log.note(f"{error}; it is computed again.")
        return record, name

    @contextlib.contextmanager
    def stored_only(self) -> Iterator[None]:
        self._may_compute = False
        try:
            yield
        finally:
            self._may_compute = True

    def compute(self, task: Task, owner: Owner) -> Record:
        """Run a task wherever it belongs, without the store."""
        if not self._may_compute:
            raise NotStoredError
        if not task.on_driver:
            alone = task.alone or task.timeout is not None or not owner.thread_safe
            return self._workers.call(task.function, task.args, owner.needs, alone, task.timeout)
        with self._guard:
            turn = contextlib.nullcontext() if owner.thread_safe else self._turns[tuple(owner.needs)]
        with turn:
            return task.function(*task.args)

    def run(self, task: Task, owner: Owner = CORE) -> tuple[Record, str]:
        """The task's result, and its name in the store."""
        with self._guard:
            lock = self._busy.setdefault(task.key, threading.RLock())
        with lock:
            record, name = self._load(task.key, owner)
            if record is None:
                computed = self.compute(task, owner)
                if self._store.has(name):  # another run may have finished it meanwhile, and rest on its result
                    record, name = self._load(task.key, owner)
                if record is None:
                    record = self._store.write(name, computed)
                    self.computed.add(name)
            self.used.add(name)
            return record, name

    def pin(self, results: dict[str, str]) -> None:
        """Keep results (names by key) for good, whatever the version: paid reads will rest on them."""
        for key, name in results.items():
            if not self._store.has(_pinned(key)):
                self._store.write(_pinned(key), self._store.require(name))


def _pinned(key: str) -> str:
    return f"paid/pinned/{key}"
