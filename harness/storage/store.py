"""The store: one ZIP file for each result, written atomically and checked on reading."""

import contextlib
import io
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness.base.arrays import Array, frozen
from harness.base.errors import HarnessError, InputError
from harness.storage.files import Scratchpad, locked, write_atomically

FORMAT = 2
"""Format 2 adds a way of filing paid calls. A store is of format 1 until it has such a call."""
Record = dict[str, Any]
"""A stored result: names for arrays and for JSON values."""

_JSON = "record.json"


class DamagedError(HarnessError):
    """A stored file is cut short or fails its checksum."""


def _split(record: Record) -> tuple[str, dict[str, Array]]:
    """The text of `record.json`, and the arrays."""
    if not isinstance(record, dict):
        raise HarnessError(f"a task must return a dict of arrays and JSON values, not a {type(record).__name__}")
    plain = {name: value for name, value in record.items() if not isinstance(value, np.ndarray)}
    arrays = {str(name): np.asarray(value, order="C") for name, value in record.items() if name not in plain}
    for name, array in arrays.items():
        if array.dtype.kind in "OV" or name == _JSON:
            raise HarnessError(f"the store cannot keep the array '{name}' of {array.dtype}")
    shapes = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    return json.dumps({"values": plain, "arrays": shapes}, default=lambda item: item.tolist()), arrays


def _encode(contents: str, arrays: dict[str, Array]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_JSON), contents)
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(name), array.tobytes())
    return buffer.getvalue()


def _decode(data: bytes) -> Record:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        contents = json.loads(archive.read(_JSON))
        arrays = contents["arrays"].items()
        record: Record = contents["values"]
        return record | {
            name: np.frombuffer(archive.read(name), dtype).reshape(shape) for name, (dtype, shape) in arrays
        }


class Store:
    """Records by name, such as `free/3f/3f09…`. With `writable=False`, writes last only as long as it does."""

    def __init__(self, root: Path, writable: bool = True) -> None:
        self.root = root
        self._memory = None if writable else Scratchpad()
        self._marker, self._format = root / "format.json", 0
        if self._marker.exists():
            try:
                self._format = found = int(json.loads(self._marker.read_bytes())["format"])
            except (OSError, ValueError, TypeError, KeyError):
                raise InputError(
                    f'{self._marker} is damaged. If this release made the store, write {{"format": {FORMAT}}} into it'
                ) from None
            if found > FORMAT:
                raise InputError(
                    f"{root} is a store of format {found}, but this release reads formats up to {FORMAT}; "
                    "upgrade sampler-harness, or choose another --out"
                )

    def require_format(self, least: int) -> None:
        """Mark the store, so that a release that would overlook what is about to be written refuses it."""
        if self._memory is None and self._format < least and Store(self.root)._format < least:
            write_atomically(self._marker, json.dumps({"format": least}).encode(), durable=True)
        self._format = max(self._format, least)

    def path(self, name: str) -> Path:
        return self.root / f"{name}.zip"

    def has(self, name: str) -> bool:
        return name in (self._memory or ()) or os.path.exists(f"{self.root}/{name}.zip")

    def read(self, name: str) -> Record | None:
        """The record, None if there is none, or `DamagedError`."""
        if not self.has(name):
            return None
        data = self._memory[name] if self._memory and name in self._memory else self.path(name).read_bytes()
        try:
            return _decode(data)
        except Exception as error:  # zipfile raises many kinds for bytes that it cannot follow
            raise DamagedError(f"{self.path(name)} is damaged ({error})") from None

    def require(self, name: str) -> Record:
        record = self.read(name)
        if record is None:
            raise HarnessError(f"{self.path(name)} is missing from the store; run the suite again")
        return record

    def write(self, name: str, record: Record) -> Record:
        """Returns the record as `read` will. Paid records are flushed to the disk first."""
        contents, arrays = _split(record)
        if self._memory is not None:
            self._memory[name] = _encode(contents, arrays)
        else:
            write_atomically(self.path(name), _encode(contents, arrays), durable=name.startswith("paid/"))
        values: Record = json.loads(contents)["values"]
        return values | {name: frozen(array).reshape(array.shape) for name, array in arrays.items()}

    def inside(self, folder: str) -> list[str]:
        """The names of the records and folders that are directly in this one, on disk."""
        path = self.root / folder
        return sorted(name.removesuffix(".zip") for name in os.listdir(path) if name[0] != ".") if path.is_dir() else []

    def names(self) -> list[str]:
        paths = (path for area in ("free", "paid") for path in (self.root / area).rglob("*.zip"))
        return sorted(path.relative_to(self.root).with_suffix("").as_posix() for path in paths)

    @property
    def writable(self) -> bool:
        return self._memory is None

    def lock(self, name: str, waiting: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
        return locked(self.root / "locks" / f"{name}.lock", waiting) if self.writable else contextlib.nullcontext()
