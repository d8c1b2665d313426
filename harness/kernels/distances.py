"""Hamming distances between packed states, and each state's neighbours within a radius."""

import numpy as np

from harness.base.arrays import Array, frozen
from harness.kernels.jit import kernel
from harness.kernels.vector import LANES, at, bit_count, load, select, splat, store

_TILE = 256  # states whose words stay in cache


@kernel
def _distances(first: Array, second: Array, mirror: int, sums: Array, out: Array) -> None:
    """`second` is transposed, so that the innermost loop runs over states and is vectorised at any size."""
    width, count = second.shape
    for start in range(0, count, _TILE):
        size = min(_TILE, count - start)
        for row in range(len(first)):
            for k in range(size):
                sums[k] = 0
            for word in range(width):
                own, others = first[row, word], second[word, start:]
                for k in range(size):
                    sums[k] += bit_count(own ^ at(others, k))
            target = out[row, start:]
            for k in range(size):
                target[k] = min(sums[k], mirror - sums[k])


def distances(first: Array, second: Array, variables: int, mirrored: bool) -> Array:
    """The flips between each of `first` and each of `second` or, if `mirrored` and it is nearer, its mirror image."""
    out = np.empty((len(first), len(second)), np.uint16 if variables < 2**16 - 1 else np.uint32)
    mirror, sums = variables if mirrored else 2 * variables, np.empty(_TILE, np.int64)
    _distances(frozen(first), frozen(second.T), mirror, sums, out)
    return out


@kernel
def _neighbours(matrix: Array, radii: Array, radius: int, counts: Array, near: Array) -> None:
    for row in range(len(matrix)):
        within, found = splat(np.int32(0)), 0
        for other in range(len(matrix)):
            distance = matrix[row, other]
            if distance <= radii[-1]:
                within += select(splat(np.int32(distance)) <= load(radii, 0), splat(np.int32(1)), 0)
                if distance <= radius and found < near.shape[1]:
                    near[row, found] = other
                    found += 1
        store(counts[row], 0, within)


def neighbours(matrix: Array, radii: Array, radius: int, most: int) -> tuple[Array, Array]:
    """For each row of distances: how many are within each of up to 16 rising `radii`, and the first `most` within
    `radius`. Where there are fewer, the row's own number fills the list."""
    counts, near = np.empty((len(matrix), LANES), np.int32), np.repeat(np.arange(len(matrix))[:, None], most, axis=1)
    _neighbours(matrix, np.pad(radii, (0, LANES - len(radii)), "edge").astype(np.int32), radius, counts, near)
    return counts[:, : len(radii)], near
