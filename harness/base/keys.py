"""Keys and seeds, hashed from canonical data and never from names or pickles."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np


@functools.cache
def _file_digest(path: Path, _changed: int, _size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _canonical(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Path):
        status = value.stat()
        return _file_digest(value, status.st_ctime_ns, status.st_size)
    raise TypeError(f"a {type(value).__name__} cannot be part of a key")


def digest(*parts: Any) -> str:
    """A key for JSON values, arrays, bytes and files; a `Path` enters as its bytes would."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=_canonical)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def seed_from(*parts: Any) -> int:
    """A 63-bit seed for whatever `digest` takes."""
    return int(digest(*parts)[:16], 16) >> 1
