"""The task: the one unit of cached, parallel, resumable work."""

from __future__ import annotations

import copy
import threading
import traceback
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.errors import HarnessError, describe
from harness.keys import digest, seed_from
from harness.plugin import Plugin
from harness.store import DamagedError, Record, Store
from harness.workers import Workers


@dataclass(frozen=True)
class Task:
    """`function(*args)` returns a record: a dict of arrays and JSON values."""

    key: str
    """A `digest` of all that decides the result, except the plugin's version."""
    function: Callable[..., Record]
    args: tuple[Any, ...] = ()
    on_driver: bool = False
    """Run it in the driver's process, where the suite's files are."""
    alone: bool = False
    """Run it in a process of its own, as for a plugin that is not thread-safe: it holds the GIL."""


class Context:
    """What a plugin gets for running tasks, deriving seeds and telling the user things."""

    def __init__(self, store: Store, workers: Workers, hook: Any, seed: int) -> None:
        self.store, self.workers, self.suite_seed = store, workers, seed
        self.notes: list[str] = []
        self.failures: list[dict[str, Any]] = []
        self.used: set[str] = set()
        self.computed: set[str] = set()
        self._hook = hook
        self._plugin: Plugin | None = None
        self._own: dict[str, str] = {}
        self._progress: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        self._guard = threading.RLock()
        self._busy: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    def for_plugin(self, plugin: Plugin) -> Context:
        """A view whose tasks carry this plugin's version and respect its thread safety."""
        view = copy.copy(self)
        view._plugin, view._own = plugin, {}
        return view

    def seed(self, *parts: Any) -> int:
        """A 63-bit seed from the suite's seed and whatever `digest` takes."""
        return seed_from(self.suite_seed, *parts)

    def note(self, text: str) -> None:
        """Tell the user something, once. It also goes into the manifest and the report."""
        with self._guard:
            if text not in self.notes:
                self.notes.append(text)
                self._hook.harness_note(text=text)

    def progress(self, stage: str, done: int = 0, more: int = 0) -> None:
        """Count `done` pieces of a stage as finished, and `more` as coming."""
        with self._guard:
            counts = self._progress[stage]
            counts[:] = counts[0] + done, counts[1] + more
            self._hook.harness_progress(stage=stage, done=counts[0], total=counts[1])

    def fail(self, what: str, error: Exception) -> None:
        trace = None if isinstance(error, HarnessError) else "".join(traceback.format_exception(error))
        self.failures.append({"what": what, "error": describe(error), "traceback": trace})

    def name(self, key: str) -> str:
        """Where the store keeps the result of the task with this key."""
        stored = key if self._plugin is None else digest(key, *self._plugin.code())
        return f"free/{stored[:2]}/{stored}"

    def load(self, key: str) -> Record | None:
        """The stored result of the task with this key, if there is one."""
        name = f"paid/pinned/{key}"
        try:
            record = self.store.read(name)
        except DamagedError as error:
            raise HarnessError(
                f"{error}. Paid reads rest on it, so it is not made again: restore it from a backup"
            ) from None
        if record is None:
            name = self.name(key)
            try:
                record = self.store.read(name)
            except DamagedError as error:
                self.note(f"{error}; it is computed again.")
        if record is not None:
            self._keep(key, name)
        return record

    def _keep(self, key: str, name: str) -> None:
        self.used.add(name)
        if self._plugin is not None:
            self._own[key] = name

    def run(self, task: Task) -> Record:
        """The task's result: from the store, or computed and then stored."""
        with self._guard:
            lock = self._busy.setdefault(task.key, threading.RLock())
        with lock:
            record = self.load(task.key)
            if record is not None:
                return record
            if task.on_driver:
                record = task.function(*task.args)
            else:
                alone = task.alone or (self._plugin is not None and not self._plugin.thread_safe)
                record = self.workers.call(task.function, task.args, self._plugin, alone)
            name = self.name(task.key)
            if self.store.has(name) and (first := self.load(task.key)) is not None:
                return first  # another run finished it meanwhile, and may rest on its result
            self.store.write(name, record)
            self._keep(task.key, name)
            self.computed.add(name)
            return record

    def map(self, tasks: Iterable[Task], stage: str = "Tasks") -> Sequence[Record]:
        """Run tasks in parallel, under a progress bar named `stage`."""
        tasks = list(tasks)
        self.progress(stage, more=len(tasks))

        def step(task: Task) -> Record:
            record = self.run(task)
            self.progress(stage, done=1)
            return record

        if len(tasks) < 2:
            return [step(task) for task in tasks]
        return self.workers.each(step, tasks, min(len(tasks), self.workers.width))

    def pin(self) -> None:
        """Keep this view's results for good, whatever the version: paid reads will rest on them."""
        for key, name in self._own.items():
            pinned = f"paid/pinned/{key}"
            if name != pinned and not self.store.has(pinned):
                record = self.store.read(name)
                if record is None:
                    raise HarnessError(f"{self.store.path(name)} vanished during the run; run the suite again")
                self.store.write(pinned, record)
            self._own[key] = pinned
