"""From a sampler's keys to a schedule and a program that are within a device's limits."""

import hashlib
import itertools
from collections.abc import Sequence

import numpy as np

from harness import Array, InputError, Landscape, Record
from harness_plugins.qpu.device import Device
from harness_plugins.qpu.program import Layout, Program
from harness_plugins.qpu.settings import Points, QpuSampler

_HEADROOM = 1 + 1e-9  # so that rounding cannot carry a value past its limit
WAITS = ("programming_thermalization", "readout_thermalization")


def checked_schedule(keys: QpuSampler, device: Device) -> Points:
    """The anneal's [µs, s] points. The waits around it are checked too."""
    points = keys.points() or [(0, 0), (device.properties["default_annealing_time"], 1)]
    shortest, longest = device.limits("annealing_time_range")
    if not shortest <= points[-1][0] <= longest:
        key = "anneal_schedule" if keys.anneal_schedule else "anneal_time"
        raise InputError(f"{key}: {device.name} anneals for {shortest:g} to {longest:g} µs, not {points[-1][0]:g}")
    most = device.properties["max_anneal_schedule_points"] + (1 if keys.needs_starts() else 0)
    if len(points) > most:
        raise InputError(f"anneal_schedule: {device.name} takes at most {most} points")
    if any(abs(s1 - s0) * shortest > (t1 - t0) * _HEADROOM for (t0, s0), (t1, s1) in itertools.pairwise(points)):
        raise InputError(f"anneal_schedule: on {device.name}, s changes by at most {1 / shortest:g} in a µs")
    for key in WAITS:
        if (getattr(keys, key) or 0) > (longest := device.limits(f"{key}_range")[1]):
            raise InputError(f"{key}: {device.name} waits for at most {longest:g} µs")
    return points


def shares(reads: int, parts: int) -> list[int]:
    return [(index + 1) * reads // parts - index * reads // parts for index in range(parts)]


def gauges_of(keys: QpuSampler, qubits: int, seed: int) -> list[Array]:
    """−1 for each qubit that a gauge turns over. Without gauges there is one, which turns none."""
    # Not NumPy's generator, whose streams may change: a call's label hashes its gauge.
    streams = (hashlib.shake_128(f"{seed} {index}".encode()).digest(qubits) for index in range(keys.gauges))
    gauges = [np.where(np.frombuffer(octets, np.uint8) & 1, -1, 1).astype(np.int8) for octets in streams]
    return gauges or [np.ones(qubits, np.int8)]


def lay_out(keys: QpuSampler, landscape: Landscape, embedding: Record) -> Layout:
    return Layout(landscape, embedding, keys.clamp == "eliminate", keys.chain_strength)


def default_scale(keys: QpuSampler, layout: Layout, device: Device, gauges: Sequence[Array]) -> float:
    return max(layout.smallest_scale(device, gauges) * _HEADROOM, layout.scale_for_chains, keys.least_scale or 0) or 1.0


def shrinking(keys: QpuSampler, scale: float) -> dict[str, float]:
    """For `info`: by how much more than was asked the model had to be divided."""
    return {"shrunk": scale / keys.least_scale} if keys.least_scale else {}


def checked_program(layout: Layout, device: Device, gauges: Sequence[Array], scale: float) -> Program:
    if scale < (least := layout.smallest_scale(device, gauges)):
        raise InputError(
            f"scale: {scale:g} puts h or J outside the ranges of {device.name}; "
            f"use at least {least * 1.001:.4g}, or leave it out"
        )
    return layout.program(scale)
