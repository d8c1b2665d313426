"""A file's bytes, as text, JSON or arrays."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness import InputError, describe, limits

_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[bytes]:
    """A file's bytes, unzipped. Whatever goes wrong while they are parsed names the file."""
    try:
        data = path.read_bytes()
        for magic, opener in _OPENERS.items():
            if data.startswith(magic):
                data = opener(io.BytesIO(data)).read(limits.FILE_BYTES + 1)
                limits.check(len(data), limits.FILE_BYTES, "unzipped bytes")
        if data.startswith(b"\x80") or (data.startswith(b"PK") and b".npy" not in data[:200]):
            raise InputError("pickles, workbooks and ZIP archives are not read; save it as CSV, JSON or NumPy arrays")
        yield data
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path}: the entry {error} is missing") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, MemoryError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read, or is cut short ({describe(error)})") from None
    except Exception as error:  # the libraries' parsers raise many kinds
        raise InputError(f"{path}: the content is malformed ({describe(error)})") from None


def json_of(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON ({error.msg})") from None


def is_json(data: bytes) -> bool:
    return re.match(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{", data) is not None


def is_numpy(data: bytes) -> bool:
    return data.startswith((b"\x93NUMPY", b"PK"))


def arrays_of(data: bytes) -> Any:
    """The array of an `.npy` file, or the arrays of an `.npz` by name."""
    if data.startswith(b"PK"):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        limits.check(size, limits.FILE_BYTES, "unzipped bytes")
    return np.load(io.BytesIO(data), allow_pickle=False)
