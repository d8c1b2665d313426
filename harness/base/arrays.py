"""Bit-packed states: variable i of a row is bit i % 64 of its word i // 64."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def frozen(values: ArrayLike, dtype: Any = None) -> Array:
    """A contiguous, read-only view."""
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def words(variables: int) -> int:
    """How many 64-bit words hold one state."""
    return max(1, -(-variables // 64))


def pack(values: Array) -> Array:
    """Pack rows of 0/1 or ±1 values; positive values become set bits."""
    rows, variables = values.shape
    packed = np.zeros((rows, 8 * words(variables)), np.uint8)
    packed[:, : -(-variables // 8)] = np.packbits(values > 0, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(states: Array, variables: int, low: int = 0) -> Array:
    """Packed states as int8 rows in which clear bits take the value `low` (0 or -1)."""
    octets = np.ascontiguousarray(states).view(np.uint8)
    values = np.unpackbits(octets, axis=1, count=variables, bitorder="little").view(np.int8)
    if low:
        values *= 2
        values -= 1
    return values


def random_states(variables: int, count: int, rng: np.random.Generator) -> Array:
    """Uniformly random packed states."""
    used = pack(np.ones((1, variables)))
    return rng.integers(2**64, size=(count, used.size), dtype=np.uint64) & used
