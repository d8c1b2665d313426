"""How kernels are compiled and cached, and the arrays that they expect."""

import functools
import hashlib
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs

from harness.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])

# Kernels never allocate, so they run without numba's reference counts, which
# cost an atomic operation per array and call.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _source_digest(module: str) -> str:
    """Hash a kernel module and those it imports: numba watches only the caller's file."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from harness\.kernels\.(\w+) import", source, re.MULTILINE)
    text = source + "".join(map(_source_digest, imported))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def kernel(function: F) -> F:
    """Compile an entry point: serial, free of the GIL, cached in the user's cache folder."""
    config: Any = numba.config
    chosen = config.CACHE_DIR
    root = chosen or platformdirs.user_cache_dir("sampler-harness")
    config.CACHE_DIR = str(Path(root, _source_digest(function.__module__.rpartition(".")[2])))
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = chosen


def routine(function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """Compile a small function into its callers, so that its vectors stay in registers."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
