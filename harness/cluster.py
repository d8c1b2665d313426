"""Runs tasks on dask.distributed. Workers need no shared file system: only the driver stores."""

import functools
import io
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import cloudpickle

from harness.code_hashes import version_of
from harness.errors import HarnessError, InputError, describe
from harness.model import Model
from harness.plugin import Plugin
from harness.registry import Registry
from harness.workers import Workers

R = TypeVar("R")
_ONE_AT_A_TIME = threading.Lock()
_PATIENCE = 0.2  # seconds between looks at whether the run was interrupted


@functools.cache
def _installed() -> dict[str, str]:
    entries = (entry for found in Registry().entries.values() for entry in found)
    return {_title(entry.cls): entry.cls.version for entry in entries} | {
        "sampler-harness": version_of("sampler-harness")
    }


def _title(cls: type[Plugin]) -> str:
    return f"the plugin '{cls.name}' ({cls.__module__})"


def _execute(needs: dict[str, str], alone: bool, payload: bytes, *models: Any) -> Any:
    """On a worker: check versions before unpickling, which would fail obscurely without them."""
    from distributed import get_worker

    for name, wanted in needs.items():
        found = _installed().get(name)
        if found != wanted:
            state = f"lacks {name}" if found is None else f"has version {found} of {name}"
            raise HarnessError(f"the Dask worker {get_worker().address} {state}; install version {wanted} there")
    function, args = _unpickle(payload, models)
    if not alone:
        return function(*args)
    with _ONE_AT_A_TIME:
        return function(*args)


def _unpickle(payload: bytes, models: tuple[Any, ...]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return models[index]

    return Unpickler(io.BytesIO(payload)).load()


class Cluster(Workers):
    """Workers behind a Dask scheduler's address or a client."""

    def __init__(self, scheduler: Any, count: int | None) -> None:
        super().__init__(count)
        try:
            import distributed
        except ImportError:
            raise InputError("a scheduler needs Dask: install sampler-harness with its 'cluster' extra") from None
        self._owned = isinstance(scheduler, str)
        try:
            self._client = distributed.Client(scheduler, timeout=10, set_as_default=False) if self._owned else scheduler
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {describe(error)}") from None
        self.width = max(count or 16, 3 * sum(self._client.nthreads().values()))
        self._models: dict[str, Any] = {}
        self._sending = threading.Lock()

    def _shared(self, model: Model) -> Any:
        """A future for the model: each worker fetches it once, and the scheduler can remake it."""
        with self._sending:
            if model.full_key not in self._models:
                key = f"model-{model.full_key}"
                self._models[model.full_key] = self._client.submit(pickle.loads, pickle.dumps(model), key=key)
            return self._models[model.full_key]

    def call(self, function: Callable[..., R], args: tuple[Any, ...], plugin: Plugin | None, alone: bool) -> R:
        self.check()
        needs = {"sampler-harness": _installed()["sampler-harness"]}
        if plugin is not None and _title(type(plugin)) in _installed():  # others travel by value
            needs[_title(type(plugin))] = plugin.version
        models: list[Any] = []
        share = self._shared

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                if not isinstance(value, Model):
                    return None
                models.append(share(value))
                return len(models) - 1

        buffer = io.BytesIO()
        Pickler(buffer).dump((function, args))
        future = self._client.submit(_execute, needs, alone, buffer.getvalue(), *models, pure=False)
        finished = threading.Event()
        future.add_done_callback(lambda _: finished.set())
        try:
            while not finished.wait(_PATIENCE):
                self.check()
            result: R = future.result()
        except ModuleNotFoundError as error:
            raise HarnessError(f"a Dask worker lacks the module '{error.name}'; install it there") from None
        except CancelledError:
            self.check()
            raise HarnessError("the Dask scheduler dropped the task; run the suite again to go on") from None
        finally:
            future.release()
        return result

    def close(self) -> None:
        super().close()
        self._models.clear()
        if self._owned:
            self._client.close()
