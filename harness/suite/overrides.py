"""`--set KEY=VALUE`: edits to a suite before it is checked."""

import copy
import fnmatch
import re
import tomllib
from typing import Any

from harness.base.errors import InputError


def parse(text: str) -> tuple[str, Any]:
    """Split `KEY=VALUE`. A value that is not TOML is a string, so words need no quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write KEY=VALUE, such as samplers.gibbs.reads=1000")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()


def _path(key: str) -> list[str]:
    try:
        tree = tomllib.loads(re.sub(r"(?<=\.)([\w-]*\*[\w*-]*)(?=\.)", r'"\1"', key) + " = 0")
    except tomllib.TOMLDecodeError:
        raise InputError(f"--set {key}: not a dotted key such as samplers.gibbs.reads") from None
    path = []
    while isinstance(tree, dict) and tree:
        ((name, tree),) = tree.items()
        path.append(name)
    return path


def _discard(table: Any, path: list[str]) -> None:
    if isinstance(table, dict) and path:
        table.pop(".".join(path), None)
        _discard(table.get(path[0]), path[1:])


def _matching(table: dict[str, Any], name: str) -> list[Any]:
    if "*" not in name:
        return [table.setdefault(name, {})]
    if not (names := fnmatch.filter(table, name)):
        raise InputError(f"no table matches '{name}'")
    return [table[name] for name in names]


def assign(table: dict[str, Any], path: list[str], value: Any) -> None:
    """Set a nested key, making tables on the way; `*` in a table's name stands for any text."""
    name, *rest = path
    if not rest:
        table[name] = copy.deepcopy(value)
        return
    for inner in _matching(table, name):
        if not isinstance(inner, dict):
            raise InputError(f"'{name}' is not a table, so it has no key '{rest[0]}'")
        assign(inner, rest, value)


def apply(suite: dict[str, Any], key: str, value: Any) -> None:
    """Set a key. A fixed value replaces a grid over that key, and a grid a fixed value."""
    path = _path(key)
    try:
        assign(suite, path, value)
    except InputError as error:
        raise InputError(f"--set {key}: {error}") from None
    if len(path) > 2:
        for table in _matching(suite[path[0]], path[1]):
            if path[2] == "grid":
                _discard(table, path[3:])
            else:
                _discard(table.get("grid"), path[2:])
