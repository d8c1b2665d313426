"""Finds plugins: installed ones by entry point, local ones by file."""

import functools
import importlib.metadata
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from harness.api import hookspecs
from harness.api.plugin import Metric, Plugin, Problem, title_of
from harness.api.sampler import Sampler
from harness.base.code_hashes import fingerprint, version_of
from harness.base.errors import PLUGIN_FAULTS, InputError, describe, suggest
from harness.base.keys import digest

KINDS: dict[str, type[Plugin]] = {"problems": Problem, "samplers": Sampler, "metrics": Metric}
LOCAL_PREFIX = "harness_local_"


@dataclass(frozen=True)
class Entry:
    kind: str
    cls: Any
    origin: str


def _import_file(path: Path) -> ModuleType:
    """Run a local plugin file. Its source, with what it imports, is its version, and it travels to workers by value."""
    import cloudpickle

    version = digest(path)[:12]
    if LOCAL_PREFIX + version in sys.modules:
        return sys.modules[LOCAL_PREFIX + version]
    module = sys.modules[LOCAL_PREFIX + version] = ModuleType(LOCAL_PREFIX + version)
    module.__file__ = str(path)
    try:
        # Not through importlib, whose bytecode cache misses an edit made within a second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[module.__name__]
        raise
    version = fingerprint([module])[:12]
    for value in vars(module).values():
        if isinstance(value, type) and issubclass(value, Plugin) and value.__module__ == module.__name__:
            value.version = f"{value.version}+{version}"
    cloudpickle.register_pickle_by_value(module)
    return module


def new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("harness")
    manager.add_hookspecs(hookspecs)
    return manager


class Registry:
    """The plugins of one run. An installed one that fails to load is set aside in `broken`."""

    def __init__(self, extra: Iterable[Any] = ()) -> None:
        self.manager = new_manager()
        self.entries: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        self.broken: dict[str, str] = {}
        for point in importlib.metadata.entry_points(group="harness"):
            origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.name
            try:
                self.add(point.load(), origin)
            except PLUGIN_FAULTS as error:
                self.broken[f"{point.name} ({origin})"] = describe(error)
        for plugin in extra:
            self.add(plugin, "the caller")

    def add(self, plugin: Any, origin: str) -> int:
        """Register a module or object that implements hooks; returns how many it does."""
        if not self.manager.is_registered(plugin):
            self.manager.register(plugin, f"{origin} {id(plugin)}")
            try:
                self.manager.check_pending()
                entries = [entry for kind in KINDS for entry in self._offered(plugin, kind, origin)]
            except BaseException:
                self.manager.unregister(plugin)
                raise
            for entry in entries:
                self.entries[entry.kind, entry.cls.name].append(entry)
        return len(self.manager.get_hookcallers(plugin) or ())

    def _offered(self, plugin: Any, kind: str, origin: str) -> Iterable[Entry]:
        others = self.manager.get_plugins() - {plugin}
        for classes in self.manager.subset_hook_caller(f"harness_{kind}", others)():
            for cls in classes:
                base = KINDS[kind]
                if not (isinstance(cls, type) and issubclass(cls, base) and isinstance(getattr(cls, "name", 0), str)):
                    raise InputError(f"harness_{kind} gave {cls!r}, not a harness.{base.__name__} class with a name")
                yield Entry(kind, cls, origin)

    def add_file(self, path: Path) -> None:
        try:
            hooks = self.add(_import_file(path), str(path))
        except PLUGIN_FAULTS as error:
            raise InputError(f"{path} cannot be loaded: {describe(error)}") from error
        if not hooks:
            raise InputError(f"{path} has no hook: add one such as harness_samplers, with @harness.hookimpl")

    def find(self, kind: str, name: str) -> Any:
        """The class of that kind and name, in any letter case."""
        names = [known for its_kind, known in self.entries if its_kind == kind]
        matches = [name] if name in names else [known for known in names if known.lower() == name.lower()]
        entries = [entry for known in matches for entry in self.entries[kind, known]]
        if len(entries) > 1:
            raise InputError(f"the plugin '{name}' comes from both {entries[0].origin} and {entries[1].origin}")
        if not entries:
            broken = "".join(f" The plugin package {what} failed to load: {why}." for what, why in self.broken.items())
            raise InputError(f"there is no {kind[:-1]} plugin '{name}'; {suggest(name, names)}{broken}")
        return entries[0].cls


@functools.cache
def installed_versions() -> dict[str, str]:
    """The version of the harness, and of each installed plugin by its title."""
    plugins = {title_of(entry.cls): entry.cls.version for found in Registry().entries.values() for entry in found}
    return plugins | {"sampler-harness": version_of("sampler-harness")}
