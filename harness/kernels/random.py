"""Random numbers in vector lanes, and the few functions of them that samplers need.

Each lane runs its own xoshiro128+ stream, seeded by hashing (seed, stream number).
Uniform numbers are odd multiples of 2⁻³¹, so none is zero and no move with a
chance below 2⁻³¹ is ever made.
"""

import numpy as np

from harness.base.arrays import Array
from harness.kernels.jit import inlined, routine
from harness.kernels.vector import LANES, Vec, fma, load, reinterpret, select, store, to_float

STATE = 4 * LANES
"""The uint32 words that hold 16 streams."""

Streams = tuple[Vec, Vec, Vec, Vec]
LOG2_E = 1.4426950408889634
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SQRT_HALF = 0x3F3504F3  # as float32 bits


@inlined
def mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijective hash."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inlined
def hashed(seed: int | np.int64, index: int) -> np.uint64:
    """The random word at `index` of the sequence that `seed` names."""
    return mix(mix(np.uint64(seed) + _GOLDEN) + np.uint64(index) * _GOLDEN)


@inlined
def fraction(word: np.uint64) -> float:
    """A random word as a number in [0, 1)."""
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53


@routine
def seed_streams(states: Array, offset: int, seed: int | np.int64, first: int) -> None:
    """Start streams `first` … `first` + 15."""
    for lane in range(LANES):
        for half in range(2):
            word = hashed(seed, 2 * (first + lane) + half)
            states[offset + 2 * half * LANES + lane] = np.uint32(word)
            states[offset + (2 * half + 1) * LANES + lane] = np.uint32(word >> np.uint64(32))


@inlined
def load_streams(states: Array, offset: int) -> Streams:
    a, b = load(states, offset), load(states, offset + LANES)
    return a, b, load(states, offset + 2 * LANES), load(states, offset + 3 * LANES)


@inlined
def store_streams(states: Array, offset: int, streams: Streams) -> None:
    store(states, offset, streams[0])
    store(states, offset + LANES, streams[1])
    store(states, offset + 2 * LANES, streams[2])
    store(states, offset + 3 * LANES, streams[3])


@inlined
def _advanced(streams: Streams) -> Streams:
    a, b, c, d = streams
    c_a, d_b = c ^ a, d ^ b
    return a ^ d_b, b ^ c_a, c_a ^ (b << 9), (d_b << 11) | (d_b >> 21)


@inlined
def draw(streams: Streams) -> tuple[Vec, Streams]:
    """Odd integers below 2³¹, and the advanced streams."""
    return ((streams[0] + streams[3]) >> 1) | 1, _advanced(streams)


@inlined
def draw_bits(streams: Streams) -> tuple[Vec, Streams]:
    """Words whose low bits are as good as their high ones: xoshiro128++."""
    both = streams[0] + streams[3]
    return ((both << 7) | (both >> 25)) + streams[0], _advanced(streams)


@inlined
def coin(streams: Streams) -> tuple[Vec, Streams]:
    """A fair mask."""
    number, streams = draw(streams)
    return number < (1 << 30), streams


@inlined
def log2(value: Vec, shift: int) -> Vec:
    """log₂(value) − shift for positive float32 lanes, to 2.2e-6."""
    bits = reinterpret(value, np.int32) - (_SQRT_HALF + (shift << 23))
    x = reinterpret((bits & 0x7FFFFF) + _SQRT_HALF, np.float32) - 1.0
    series = fma(fma(fma(x, -0.206591638, 0.322154775), x, -0.367489994), x, 0.479348021)
    return fma(fma(fma(series, x, -0.721131858), x, 1.44271348), x, to_float(bits >> 23))


@inlined
def exp2(value: Vec) -> Vec:
    """2 to the power of float32 lanes, to 2e-7 of the result; saturates at 2^±100."""
    value = select(value < 100.0, value, 100.0)
    value = select(value > -100.0, value, -100.0)
    rounded = value + 12582912.0  # 1.5 × 2²³ leaves the nearest integer in the low bits
    x = value - (rounded - 12582912.0)
    series = fma(fma(fma(x, 0.00132764715, 0.00967554133), x, 0.0555071327), x, 0.240221197)
    power = reinterpret(fma(fma(series, x, 0.693146967), x, 1.00000007), np.int32)
    return reinterpret(power + (reinterpret(rounded, np.int32) << 23), np.float32)


@inlined
def to_odds(number: Vec, heat_bath: bool) -> Vec:
    """The first half of `threshold`, from a `draw`."""
    return to_float(number) / to_float((1 << 31) - number) if heat_bath else to_float(number)


@inlined
def log_odds(odds: Vec, heat_bath: bool) -> Vec:
    """The second half."""
    return log2(odds, 0) if heat_bath else log2(odds, 31)


@inlined
def threshold(streams: Streams, heat_bath: bool) -> tuple[Vec, Streams]:
    """A random t, such that a move is made when t ≤ −βΔE / ln 2.

    It is log₂ u for Metropolis and log₂(u / (1 − u)) for the heat bath. Unlike an
    acceptance probability it does not depend on the state, so the CPU computes it
    while it waits for the previous update.
    """
    number, streams = draw(streams)
    return log_odds(to_odds(number, heat_bath), heat_bath), streams


def temperatures(betas: Array) -> Array:
    """What `threshold` is multiplied by to compare it with −ΔE; finite at β = 0 and ∞."""
    return (1 / (LOG2_E * np.clip(betas, 1e-30, 1e30))).astype(np.float32)
