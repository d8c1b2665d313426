"""A context for calling one plugin outside a run."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from harness.api.context import Context, Services
from harness.api.plugin import Plugin
from harness.api.registry import new_manager
from harness.base.errors import HarnessError
from harness.compute.log import Log
from harness.compute.tasks import Cache
from harness.compute.workers import Workers
from harness.storage.store import Store


def memory_store() -> Store:
    return Store(Path(os.devnull), writable=False)


def _no_suite(*_request: object) -> NoReturn:
    raise HarnessError("the reads of another sampler need a suite that has it")


@contextlib.contextmanager
def scratch(plugin: Plugin, store: Store | None = None, threads: int = 1) -> Iterator[tuple[Context, Workers]]:
    log, store = Log(new_manager().hook), store or memory_store()
    with Workers(threads) as workers:
        yield (
            Context(Services(0, store, workers, log, Cache(store, workers, log), _no_suite, _no_suite), plugin),
            workers,
        )
