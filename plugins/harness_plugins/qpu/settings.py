"""The keys of `dwave` and `qpu-sim`, and how they become a program that is within the limits."""

import hashlib
import itertools
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

import harness
from harness import Array, InputError, Landscape, Record
from harness_plugins.qpu.device import Device
from harness_plugins.qpu.program import Layout, Program

_HEADROOM = 1 + 1e-9  # so that rounding cannot carry a value past its limit


class Simulation(harness.Settings):
    """How `qpu-sim` imitates the solver. `dwave` accepts this table and does not use it."""

    topology: Literal["pegasus", "zephyr", "chimera"] | None = None
    """By default `zephyr` for a solver named Advantage2…, `chimera` for DW_2000Q…, else `pegasus`."""
    size: int | None = Field(None, ge=2, le=32)
    """The graph's m; by default 16, or 12 for Zephyr."""
    missing: float = Field(0, ge=0, le=0.5)
    """The share of qubits that are removed at random."""
    temperature: float | None = Field(None, gt=0)
    """In mK; by default 15.4, or 20 for Zephyr."""
    noise_h: float = Field(0.01, ge=0)
    """The standard deviation of the error in each h, drawn for each chunk."""
    noise_j: float = Field(0.01, ge=0)
    """The same for each J."""
    readout: Literal["projection", "sign"] = "projection"
    """A qubit reads up with the chance (1 + cos θ) / 2, as in Ocean's rotor sampler, or where cos θ > 0."""
    sweeps_per_us: float = Field(10, gt=0, le=1000)
    """Sweeps for each µs of anneal. It is not calibrated against hardware."""


class QpuSampler(harness.Sampler):
    hardware = True
    axis_titles = {"anneal_time": "anneal time (µs)"}

    solver: str | None = None
    """A solver's name, or `name;graph_id=…`. By default your Ocean configuration's choice."""
    anneal_time: float | None = Field(None, gt=0)
    """In µs; by default the solver's, 20."""
    anneal_schedule: list[tuple[float, float]] | None = None
    """Instead of `anneal_time`: a forward schedule of [µs, s] points, from [0, 0] to s = 1."""
    scale: float | None = Field(None, gt=0)
    """Divides the Ising coefficients. By default the smallest within the solver's ranges and Ocean's chain rule."""
    chain_strength: float = Field(1.0, gt=0)
    """Chains are coupled at minus this, in the solver's units. The scale does not touch it."""
    chain_break: Literal["majority", "discard"] = "majority"
    """Put a broken chain to the vote, or drop its read. Changing it buys nothing new."""
    clamp: Literal["eliminate", "field"] = "eliminate"
    """Remove clamped variables from the problem, or hold their qubits with h = ±4 and count violations."""
    gauges: int = Field(0, ge=0, le=1000)
    """Random spin-reversal gauges to share the reads between; each takes at least one call."""
    simulation: Simulation = Field(default_factory=Simulation)
    """The keys of `qpu-sim` alone."""

    @field_validator("chain_break", mode="before")
    @classmethod
    def _oceans_name(cls, value: object) -> object:
        return "majority" if value == "majority_vote" else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gauges > self.reads:
            raise ValueError("gauges: there cannot be more gauges than reads")
        if (points := self.anneal_schedule) is not None:
            if self.anneal_time is not None:
                raise ValueError("anneal_schedule: set it or anneal_time, not both")
            rising = all(t1 > t0 and s1 >= s0 for (t0, s0), (t1, s1) in itertools.pairwise(points))
            if len(points) < 2 or points[0] != (0, 0) or points[-1][1] != 1 or not rising:
                raise ValueError(
                    "anneal_schedule: it must run from [0, 0] to s = 1, with times rising and s never falling"
                )
        return self

    def holds_clamps(self) -> bool:
        return self.clamp == "eliminate"

    def schedule(self, device: Device) -> list[tuple[float, float]]:
        """The anneal's [µs, s] points, checked against the solver's limits."""
        points = self.anneal_schedule or [(0, 0), (self.anneal_time or device.properties["default_annealing_time"], 1)]
        shortest, longest = device.limits("annealing_time_range")
        if not shortest <= points[-1][0] <= longest:
            key = "anneal_schedule" if self.anneal_schedule else "anneal_time"
            raise InputError(f"{key}: {device.name} anneals for {shortest:g} to {longest:g} µs, not {points[-1][0]:g}")
        if len(points) > (most := device.properties["max_anneal_schedule_points"]):
            raise InputError(f"anneal_schedule: {device.name} takes at most {most} points")
        if any((s1 - s0) * shortest > (t1 - t0) * _HEADROOM for (t0, s0), (t1, s1) in itertools.pairwise(points)):
            raise InputError(f"anneal_schedule: on {device.name}, s rises by at most {1 / shortest:g} in a µs")
        return points

    def spans(self, reads: range, qubits: int, seed: int, whole: range) -> Iterator[tuple[range, Array]]:
        """Split some reads by gauge. The gauges share the `whole` range."""
        count = max(1, self.gauges)
        for turn in range(count):
            start, stop = (whole.start + edge * len(whole) // count for edge in (turn, turn + 1))
            span, index = range(max(reads.start, start), min(reads.stop, stop)), (whole.start + turn) % count
            if span:
                # Not NumPy's generator, whose streams may change: a call's label hashes its gauge.
                octets = np.frombuffer(hashlib.shake_128(f"{seed} {index}".encode()).digest(qubits), np.uint8)
                yield span, np.where((octets & 1 > 0) & (self.gauges > 0), -1, 1).astype(np.int8)

    def program(
        self, landscape: Landscape, device: Device, embedding: Record, seed: int, scale: float | None = None
    ) -> tuple[Program, float]:
        """The physical problem and its scale, or `InputError` if it cannot be programmed."""
        layout = Layout(landscape, embedding, self.clamp == "eliminate", self.chain_strength)
        every = range(max(1, self.gauges))
        gauges = [gauge for _, gauge in self.spans(every, len(layout.qubits), seed, every)]
        least = layout.smallest_scale(device, gauges)
        scale = scale or self.scale or max(least * _HEADROOM, layout.scale_for_chains) or 1.0
        if scale < least:
            raise InputError(
                f"scale: {scale:g} puts h or J outside the ranges of {device.name}; "
                f"use at least {least * 1.001:.4g}, or leave it out"
            )
        return layout.program(scale), scale
