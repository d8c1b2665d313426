"""The store: one ZIP file for each result, written atomically and checked on reading."""

import contextlib
import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from harness.base.arrays import Array, frozen
from harness.base.errors import HarnessError, InputError
from harness.storage.files import write_atomically

FORMAT = 1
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
    """Records by name, such as `free/3f/3f09…`. With `writable=False`, writes stay in memory."""

    def __init__(self, root: Path, writable: bool = True) -> None:
        self.root = root
        self._memory: dict[str, bytes] | None = None if writable else {}
        self._marker = root / "format.json"
        if self._marker.exists():
            try:
                found = int(json.loads(self._marker.read_bytes())["format"])
            except (OSError, ValueError, TypeError, KeyError):
                raise InputError(
                    f'{self._marker} is damaged. If this release made the store, write {{"format": {FORMAT}}} into it'
                ) from None
            if found != FORMAT:
                raise InputError(
                    f"{root} is a store of format {found}, but this release reads format {FORMAT}; "
                    "upgrade sampler-harness, or choose another --out"
                )

    def create(self) -> None:
        if self._memory is None and not self._marker.exists():
            write_atomically(self._marker, json.dumps({"format": FORMAT}).encode(), durable=True)

    def path(self, name: str) -> Path:
        return self.root / f"{name}.zip"

    def has(self, name: str) -> bool:
        return name in (self._memory or ()) or os.path.exists(f"{self.root}/{name}.zip")

    def read(self, name: str) -> Record | None:
        """The record, None if there is none, or `DamagedError`."""
        if not self.has(name):
            return None
        data = (self._memory or {}).get(name) or self.path(name).read_bytes()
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

    def names(self) -> list[str]:
        paths = (path for area in ("free", "paid") for path in (self.root / area).rglob("*.zip"))
        return sorted(path.relative_to(self.root).with_suffix("").as_posix() for path in paths)

    @contextlib.contextmanager
    def lock(self, name: str, waiting: Callable[[], None]) -> Iterator[None]:
        """Exclude other processes. The system frees the lock if its holder dies."""
        if self._memory is not None:
            yield
            return
        lock = filelock.FileLock(self.root / "locks" / f"{name}.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            waiting()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
