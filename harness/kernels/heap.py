"""A binary heap of heights, each with a whole number that says where it came from."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.kernels.jit import inlined


class Heap(NamedTuple):
    heights: Array
    origins: Array


def make_heap(room: int) -> Heap:
    return Heap(np.empty(room + 1), np.empty(room + 1, np.int64))


@inlined
def push(heap: Heap, size: int, height: float, origin: int) -> None:
    """`size` is the number of entries before."""
    while size and heap.heights[(size - 1) // 2] > height:
        heap.heights[size], heap.origins[size] = heap.heights[(size - 1) // 2], heap.origins[(size - 1) // 2]
        size = (size - 1) // 2
    heap.heights[size], heap.origins[size] = height, origin


@inlined
def pop(heap: Heap, size: int) -> tuple[float, int]:
    """Take the lowest entry. `size` is the number that remain."""
    lowest, place, child = (heap.heights[0], heap.origins[0]), 0, 1
    while child < size:
        child += child + 1 < size and heap.heights[child + 1] < heap.heights[child]
        if heap.heights[child] >= heap.heights[size]:
            break
        heap.heights[place], heap.origins[place] = heap.heights[child], heap.origins[child]
        place, child = child, 2 * child + 1
    heap.heights[place], heap.origins[place] = heap.heights[size], heap.origins[size]
    return lowest
