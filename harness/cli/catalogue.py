"""`harness plugins` and `harness check-plugin`."""

import inspect
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.api.registry import KINDS, Entry, Registry
from harness.base.errors import InputError, suggest
from harness.cli.terminal import print_table, say
from harness.suite import overrides
from harness.suite.validation import validate


def _registry(files: Sequence[Path]) -> Registry:
    registry = Registry()
    for file in files:
        registry.add_file(file)
    return registry


def _named(registry: Registry, name: str) -> list[Entry]:
    found = [
        entry for (_, known), entries in registry.entries.items() if known.lower() == name.lower() for entry in entries
    ]
    if not found:
        broken = "".join(f"\n{what} failed to load: {why}" for what, why in registry.broken.items())
        raise InputError(
            f"there is no plugin '{name}'; {suggest(name, [known for _, known in registry.entries])}{broken}"
        )
    return found


def _about(entry: Entry) -> str:
    return inspect.cleandoc(vars(entry.cls).get("__doc__") or "")


def _keys(cls: Any, prefix: str = "") -> list[list[str]]:
    rows = []
    for name, field in cls.model_fields.items():
        key, meaning = prefix + (field.alias or name), " ".join((field.description or "").split())
        if hasattr(field.annotation, "model_fields"):
            rows += _keys(field.annotation, f"{key}.")
        elif field.is_required():
            rows.append([key, "required", meaning])
        else:
            default = field.get_default(call_default_factory=True)
            rows.append([key, "" if default is None else json.dumps(default, default=str), meaning])
    return rows


def show(name: str | None, files: Sequence[Path]) -> None:
    registry = _registry(files)
    if name is not None:
        for entry in _named(registry, name):
            title = f"{entry.cls.name}: a {entry.kind[:-1]} from {entry.origin}, version {entry.cls.version}"
            print_table(f"{title}\n{_about(entry)}", ["key", "default", "meaning"], _keys(entry.cls))
        return
    for kind in KINDS:
        entries = [entry for (its_kind, _), found in registry.entries.items() if its_kind == kind for entry in found]
        rows = [[entry.cls.name, entry.origin, _about(entry).partition("\n")[0]] for entry in entries]
        print_table(kind.capitalize(), ["name", "from", "what it does"], rows)
    for what, why in registry.broken.items():
        say(f"\n{what} failed to load: {why}", "red")


def check(name: str, changes: Sequence[str], files: Sequence[Path]) -> bool:
    """Print each check's outcome; true if all pass."""
    from harness.testing import outcomes

    settings: dict[str, Any] = {}
    for key, value in map(overrides.parse, changes):
        overrides.assign(settings, key.split("."), value)
    passed = True
    for entry in _named(_registry(files), name):
        try:
            plugin = validate(entry.cls, entry.cls.example | settings, Path(), [])
        except InputError as error:
            raise InputError(f"{name}: {error} (give keys with --set KEY=VALUE)") from None
        for title, fault in outcomes(plugin):
            say(f"FAIL  {title}: {fault}" if fault else f"ok    {title}", "red" if fault else "")
            passed &= fault is None
    return passed
