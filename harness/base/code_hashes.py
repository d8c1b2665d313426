"""Hashes of code, so that results are computed again when the code behind them changes."""

import contextlib
import functools
import importlib.metadata
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from harness.base.keys import digest

_OURS = ("harness", "harness_plugins")  # their plugins carry versions


@functools.cache
def version_of(package: str) -> str:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return "not installed"


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def _release(module: ModuleType) -> list[str]:
    """The `__version__` of each package that holds the module."""
    parts = module.__name__.split(".")
    parents = (sys.modules.get(".".join(parts[:end])) for end in range(1, len(parts) + 1))
    return [str(vars(parent)["__version__"]) for parent in parents if parent and "__version__" in vars(parent)]


def fingerprint(modules: Iterable[ModuleType]) -> str:
    """Hash modules' files and releases. The user's own modules bring in those that they import at their top."""
    waiting, found = list(modules), {}
    while waiting:
        module = waiting.pop()
        file = vars(module).get("__file__")
        if module.__name__ in found or not file or not Path(file).is_file():
            continue
        found[module.__name__] = [digest(Path(file)), *_release(module)]
        if file.startswith(_installed_folders()) or module.__name__.partition(".")[0] in _OURS:
            continue
        for value in list(vars(module).values()):
            source = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", ""))
            if source and source.__name__.partition(".")[0] not in _OURS:
                waiting.append(source)
    return digest(sorted(found.values()))
