"""Builds settings, and words pydantic's faults for someone who is editing a suite."""

import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from harness.base.errors import InputError, describe, suggest

S = TypeVar("S", bound=BaseModel)


def _keys_at(cls: type[BaseModel], path: tuple[Any, ...]) -> list[str]:
    for name in path:
        annotation = cls.model_fields[name].annotation if name in cls.model_fields else None
        options = (annotation, *typing.get_args(annotation))
        cls = next((kind for kind in options if isinstance(kind, type) and issubclass(kind, BaseModel)), cls)
    return [field.alias or name for name, field in cls.model_fields.items()]


def _explain(cls: type[BaseModel], error: ValidationError, also: list[str]) -> Iterator[str]:
    reported = set()
    for fault in error.errors():
        path, given, kind = fault["loc"], fault["input"], fault["type"]
        # Deeper parts of a path may name a branch of a union, which means nothing to a user.
        key = ".".join(str(part) for i, part in enumerate(path) if part in _keys_at(cls, path[:i]))
        message = fault["msg"].removeprefix("Value error, ")
        if kind == "extra_forbidden":
            key, message = (
                ".".join(map(str, path)),
                f"unknown key; {suggest(path[-1], _keys_at(cls, path[:-1]) + also)}",
            )
        elif kind == "missing" and isinstance(given, dict):
            message = "this key is required"
        elif kind == "dict_type":
            key, message = ".".join(map(str, path)), f"this must be a table, not {given!r:.60}"
        elif kind != "value_error":
            message += f", not {given!r:.60}"
            if isinstance(given, list) and len(path) == 1 and kind.endswith(("_type", "literal_error")) and also:
                message += f"; to vary it, write grid = {{ {key} = [...] }}"
        if key not in reported:
            reported.add(key)
            yield f"{key}: {message}" if key else message


def validate(cls: type[S], values: dict[str, Any], folder: Path, also: list[str]) -> S:
    """Build settings, or raise one line for each fault. `also` are further keys to suggest."""
    try:
        return cls.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        raise InputError("\n".join(_explain(cls, error, also))) from None
    except SystemExit as error:
        raise InputError(describe(error)) from None
