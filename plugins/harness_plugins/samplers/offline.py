"""Keeps a foreign dimod sampler from reaching D-Wave's cloud, where it would spend outside the budget."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from harness import InputError

SPENDS = "would spend QPU time outside qpu_budget; use plugin = 'dwave'"
_CLOUD = ("dwave.system.samplers", "dwave.cloud", "hybrid.")
_LOCAL = ("dimod.reference.samplers", "dwave.samplers", "harness_plugins.", "harness.")
_guards: list[object] = []
_installing = threading.Lock()


def refuse_cloud_class(cls: type) -> None:
    if any(base.__module__.startswith(_CLOUD) for base in cls.__mro__):
        raise InputError(f"{cls.__name__} {SPENDS}")


def refuse_cloud_sampler(sampler: Any) -> None:
    refuse_cloud_class(type(sampler))
    for child in getattr(sampler, "children", None) or ():
        refuse_cloud_sampler(child)


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def guarded(*args: Any, **keywords: Any) -> Any:
        if _guards:
            raise InputError(f"it {SPENDS}")
        return method(*args, **keywords)

    return guarded


@functools.cache
def _install() -> None:
    """Ocean's client is imported here, since the sampler could otherwise import it after the guard is up."""
    from dwave.cloud.client.base import Client

    for name in ("__init__", "_submit", "upload_problem_encoded"):
        setattr(Client, name, _guarded(getattr(Client, name)))


@contextlib.contextmanager
def offline(cls: type) -> Iterator[None]:
    """While a sampler of this class runs, no thread of the process can build a client or submit a problem."""
    if cls.__module__.startswith(_LOCAL):
        yield
        return
    with _installing:
        _install()
    _guards.append(cls)
    try:
        yield
    finally:
        _guards.remove(cls)
