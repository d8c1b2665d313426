"""Typed keys of a suite's section."""

import glob
import typing
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, field_validator
from pydantic_core import to_jsonable_python

from harness.base import limits
from harness.base.labels import natural


def _plain(value: Any) -> Any:
    return to_jsonable_python(value, fallback=repr)


def _find_files(value: Any, info: ValidationInfo) -> tuple[Path, ...]:
    folder = Path((info.context or {}).get("folder", "."))
    found: set[Path] = set()
    for pattern in value if isinstance(value, list | tuple) and value else [value]:
        if not isinstance(pattern, str | Path):
            raise ValueError("give a path, a glob or a list of them")
        path = Path(pattern).expanduser()
        names = [path] if (folder / path).is_file() else glob.glob(str(path), root_dir=folder, recursive=True)
        matches = {(folder / name).absolute() for name in names if (folder / name).is_file()}
        if not matches:
            raise ValueError(f"no file matches {folder / path}")
        found |= matches
    for path in found:
        limits.check(path.stat().st_size, limits.FILE_BYTES, f"bytes in {path}")
    return tuple(sorted(found, key=natural))


Files = Annotated[tuple[Path, ...], BeforeValidator(_find_files)]
"""A field for a path, a glob or a list of them, relative to the suite. Keys hash the content."""


def _leaves(annotation: Any) -> list[Any]:
    inner = typing.get_args(annotation)
    return [leaf for part in inner for leaf in _leaves(part)] if inner else [annotation]


class Settings(BaseModel):
    """A set of keys. Unknown keys are refused, and choices match in any letter case.

    >>> class Cooling(Settings):
    ...     steps: int = 10
    ...     rate: float = 1
    >>> Cooling(steps=5, rate=1.0).changed()
    {'steps': 5}
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        leaves = _leaves(cls.model_fields[info.field_name or ""].annotation)
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, bool) for item in items) and bool not in leaves and Any not in leaves:
            raise ValueError("true or false is not a value for this key")
        if isinstance(value, str):
            return next((leaf for leaf in leaves if isinstance(leaf, str) and leaf.lower() == value.lower()), value)
        return value

    def defaults(self) -> dict[str, Any]:
        """The default of each key that has one, as JSON values."""
        return {
            name: _plain(field.get_default(call_default_factory=True, validated_data=vars(self)))
            for name, field in type(self).model_fields.items()
            if not field.is_required()
        }

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults, so that writing one out, or adding a key, changes nothing."""
        defaults, changed = self.defaults(), {}
        for name, dumped in self.model_dump().items():
            value = getattr(self, name)
            if name not in defaults or _plain(value) != defaults[name]:
                changed[name] = value.changed() if isinstance(value, Settings) else dumped
        return changed
