"""Keeps a suite's models in the store, so that memory follows the landscapes in use."""

import functools
import threading

from harness.api.context import Services
from harness.base.keys import digest
from harness.compute.tasks import Task
from harness.models.model import Model

_HELD = 1 << 23  # couplings, of all models together, that stay in memory: 128 MB


def store_model(model: Model, services: Services) -> str:
    """Returns its name in the store."""
    cache, key = services.cache, digest("model", model.full_key)
    if cache.name(key) not in cache.used:
        cache.run(Task(key, model.to_record, on_driver=True))
    return cache.name(key)


class ModelShelf:
    def __init__(self, services: Services) -> None:
        self._services, self._held, self._guard = services, 0, threading.Lock()
        self._kept: dict[str, Model] = {}
        store = services.store
        self._load = functools.lru_cache(services.workers.count + 2)(
            lambda name: Model.from_record(store.require(name))
        )

    def keep(self, model: Model) -> Model:
        """The model itself or, once memory is filling, one that loads its couplings when they are used."""
        if model.full_key not in self._kept:
            with self._guard:
                self._held += len(model.couplings)
            if self._held > _HELD and self._kept:
                model = model.shelved(functools.partial(self._load, store_model(model, self._services)))
            self._kept[model.full_key] = model
        return self._kept[model.full_key]
