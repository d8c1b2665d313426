"""How kernels are compiled, and the arrays that they expect."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import codegen

from harness.base.arrays import Array
from harness.kernels.cache import KernelCache
from harness.kernels.linking import ForLinking

F = TypeVar("F", bound=Callable[..., Any])

# Kernels never allocate, so they run without numba's reference counts, which
# cost an atomic operation per array and call.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": ForLinking}

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES.split(",")
"""Whether a vector is one register, of 32. It may change how a kernel is laid out, but never its results."""


def kernel(function: F) -> F:
    """Compile an entry point: serial, free of the GIL, cached in the user's cache folder."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def routine(function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, numba.njit(**_INNER)(function))


def inlined(function: F) -> F:
    """Compile a small function into its callers, so that its vectors stay in registers."""
    return cast(F, numba.njit(forceinline=True, **_INNER)(function))


def pasted(function: F) -> F:
    """Paste a function's source into its caller. A call passes every array of its arguments piece by
    piece, so this compiles sooner for a function that is called once."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
