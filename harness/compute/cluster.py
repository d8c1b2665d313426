"""Runs tasks on dask.distributed. Workers need no shared file system: only the driver stores."""

import contextlib
import io
import math
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import cloudpickle

from harness.base.errors import HarnessError, InputError, describe
from harness.compute.workers import TICK, Workers, without_exit
from harness.models.model import Model

R = TypeVar("R")
Installed = Callable[[], dict[str, str]]
"""Gives the versions of the harness and its plugins in the process that calls it."""
_ONE_AT_A_TIME = threading.Lock()


def _execute(installed: Installed, needs: dict[str, str], alone: bool, payload: bytes, *models: Any) -> Any:
    """On a worker: check versions before unpickling, which would fail obscurely without them."""
    from distributed import get_worker

    for name, wanted in needs.items():
        found = installed().get(name)
        if found != wanted:
            state = f"lacks {name}" if found is None else f"has version {found} of {name}"
            raise HarnessError(f"the Dask worker {get_worker().address} {state}; install version {wanted} there")
    function, args = _unpickle(payload, models)
    with _ONE_AT_A_TIME if alone else contextlib.nullcontext():
        return without_exit(function, *args)


def _unpickle(payload: bytes, models: tuple[Any, ...]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return models[index]

    return Unpickler(io.BytesIO(payload)).load()


class Cluster(Workers):
    """Workers behind a Dask scheduler's address or a client."""

    def __init__(
        self, scheduler: Any, count: int | None, while_waiting: Callable[[], None], installed: Installed
    ) -> None:
        super().__init__(count, while_waiting)
        self._installed = installed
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

    def call(
        self,
        function: Callable[..., R],
        args: tuple[Any, ...],
        needs: dict[str, str],
        alone: bool,
        timeout: float | None,
    ) -> R:
        self.check()
        here = self._installed()  # a plugin that is not installed here travels by value
        needs = {name: version for name, version in needs.items() if name in here}
        needs["sampler-harness"] = here["sampler-harness"]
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
        future = self._client.submit(_execute, self._installed, needs, alone, buffer.getvalue(), *models, pure=False)
        finished = threading.Event()
        future.add_done_callback(lambda _: finished.set())
        deadline = time.monotonic() + (timeout or math.inf)
        try:
            while not finished.wait(TICK):
                self.check()
                if time.monotonic() > deadline:
                    raise TimeoutError
            result: R = future.result()
        except ModuleNotFoundError as error:
            raise HarnessError(f"a Dask worker lacks the module '{error.name}'; install it there") from None
        except CancelledError:
            self.check()
            raise HarnessError("the Dask scheduler dropped the task; run the suite again to go on") from None
        finally:
            future.release()
        return result

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self._models.clear()
        if self._owned:
            self._client.close()
