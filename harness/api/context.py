"""What a plugin gets for running tasks, deriving seeds, asking for reads and telling the user things."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harness.api.plugin import Plugin, title_of
from harness.base.keys import seed_from
from harness.compute.log import Log
from harness.compute.tasks import Cache, Owner, Task
from harness.compute.workers import Workers
from harness.models.landscape import Landscape
from harness.storage.store import Record, Store

if TYPE_CHECKING:
    from harness.api.jobs import Job
    from harness.api.streams import Stream


@dataclass
class Services:
    """What all the plugins of one run share."""

    seed: int
    store: Store
    workers: Workers
    log: Log
    cache: Cache
    fetch: Callable[[str, Landscape, int | None, int], Job]
    """The reads service."""
    stream: Callable[[Context, str], Stream]


class Context:
    """One plugin's way to the run's services. Its tasks carry the plugin's version, and respect its thread safety."""

    def __init__(self, services: Services, plugin: Plugin) -> None:
        self._services = services
        self.owner = Owner(tuple(plugin.code()), plugin.thread_safe, {title_of(type(plugin)): plugin.version})
        self.results: dict[str, str] = {}
        """The store's name for each task that it ran, by key. They are pinned if paid reads come to rest on them."""

    def seed(self, *parts: Any) -> int:
        """A 63-bit seed from the suite's seed and whatever `digest` takes."""
        return seed_from(self._services.seed, *parts)

    def note(self, text: str) -> None:
        """Tell the user something, once. It also goes into the manifest and the report."""
        self._services.log.note(text)

    def progress(self, stage: str, done: int = 0, more: int = 0) -> None:
        """Count `done` pieces of a stage as finished, and `more` as coming."""
        self._services.log.progress(stage, done, more)

    def run(self, task: Task) -> Record:
        """The task's result: from the store, or computed and then stored."""
        record, self.results[task.key] = self._services.cache.run(task, self.owner)
        return record

    def has(self, task: Task) -> bool:
        """Whether the store has the task's result."""
        return self._services.cache.has(task.key, self.owner)

    def map(self, tasks: Iterable[Task], stage: str = "Tasks") -> Sequence[Record]:
        """Run tasks in parallel, under a progress bar named `stage`."""
        tasks = list(tasks)
        self.progress(stage, more=len(tasks))

        def step(task: Task) -> Record:
            record = self.run(task)
            self.progress(stage, done=1)
            return record

        return self._services.workers.each(step, tasks) if len(tasks) > 1 else list(map(step, tasks))

    def sample(self, sampler: str, landscape: Landscape, reads: int | None = None, repeat: int = 0) -> Job:
        """A finished job of the suite's sampler with this label, on any landscape. Stored reads are reused."""
        return self._services.fetch(sampler, landscape, reads, repeat)

    def stream(self, key: str) -> Stream:
        """For a problem: the sampler that this key of its `references` names."""
        return self._services.stream(self, key)

    def keep_results(self) -> None:
        """Keep the results of its tasks so far for good, whatever the plugin's version. They cost money."""
        self._services.cache.pin(self.results)
        self.results.clear()
