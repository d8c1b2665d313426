"""Writing files so that no reader sees half of one, and locks."""

import contextlib
import os
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from harness.base.errors import HarnessError

PARTIAL = ".partial"


def write_atomically(path: Path, data: bytes, durable: bool = False) -> None:
    """Readers see the old file or the whole new one. A `durable` one survives a power cut."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
        for folder in path.parents[:3] if durable and os.name == "posix" else ():
            descriptor = os.open(folder, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise HarnessError(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def locked(path: Path, waiting: Callable[[], None]) -> Iterator[None]:
    """Exclude other processes. The system frees the lock if its holder dies."""
    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        waiting()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class Scratchpad:
    """Bytes by name: in memory while they are few, and then in a file without a name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 26)  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}
        self._guard = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __setitem__(self, name: str, data: bytes) -> None:
        with self._guard:
            self._places[name] = self._file.seek(0, os.SEEK_END), self._file.write(data)

    def __getitem__(self, name: str) -> bytes:
        with self._guard:
            self._file.seek(self._places[name][0])
            return self._file.read(self._places[name][1])
