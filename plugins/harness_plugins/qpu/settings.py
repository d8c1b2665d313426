"""The keys of `dwave` and `qpu-sim`."""

import itertools
import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationInfo, field_validator, model_validator

import harness

Points = list[tuple[float, float]]
_Microseconds = Annotated[float, Field(ge=0)]
_DEFAULT_STARTS = 10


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


class QpuSampler(harness.ChainedSampler):
    hardware = True
    axis_titles = {"anneal_time": "anneal time (µs)"}

    solver: str | None = None
    """A solver's name, or `name;graph_id=…`. By default your Ocean configuration's choice."""
    region: str | None = None
    """D-Wave's region, such as `eu-central-1`; by default your configuration's."""
    profile: str | None = None
    """A profile of your Ocean configuration."""
    anneal_time: float | None = Field(None, gt=0)
    """In µs; by default the solver's, 20."""
    anneal_schedule: Points | None = None
    """Instead of `anneal_time`: [µs, s] points up to s = 1, from [0, 0]; or from [0, 1] for a reverse anneal."""
    starts: int | None = Field(None, ge=1, le=100_000)
    """With `after`: how many of its reads start reverse anneals, and share `reads`; by default 10. Each is a call."""
    programming_thermalization: _Microseconds | None = None
    """The wait in µs after programming; by default the solver's. It is charged."""
    readout_thermalization: _Microseconds | None = None
    """The wait in µs after each read; by default the solver's. It is charged."""
    reduce_intersample_correlation: bool = False
    """A further wait between reads. It is charged."""
    embedding: dict[str, list[NonNegativeInt]] | None = None
    """Each variable's chain of qubits, or a JSON file of them. By default one is searched for."""
    embedding_seconds: float = Field(120, gt=0)
    """How long minorminer may search."""
    scale: float | None = Field(None, gt=0)
    """Divides the Ising coefficients. By default the smallest within the solver's ranges and Ocean's chain rule."""
    least_scale: float | None = Field(None, gt=0)
    """Instead of `scale`: this, or more where the default is more. In training it is `scale`, or 1."""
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

    @field_validator("embedding", mode="before")
    @classmethod
    def _chains_by_name(cls, value: Any, info: ValidationInfo) -> Any:
        if value is not None and not isinstance(value, dict):
            path, *others = TypeAdapter(harness.Files).validate_python(value, context=info.context)
            if others:
                raise ValueError(f"{1 + len(others)} files match; name one")
            try:
                value = json.loads(path.read_bytes())
            except ValueError as error:
                raise ValueError(f"{path} is not valid JSON: {error}") from None
        return {str(name): chain for name, chain in value.items()} if isinstance(value, dict) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gauges > self.reads and not (self.after and "reads" not in self.model_fields_set):
            raise ValueError("gauges: there cannot be more gauges than reads")
        if self.scale and self.least_scale:
            raise ValueError("least_scale: set it or scale, not both")
        if self.anneal_schedule is not None and self.anneal_time is not None:
            raise ValueError("anneal_schedule: set it or anneal_time, not both")
        if self.anneal_schedule is not None and not _is_schedule(self.points() or []):
            raise ValueError(
                "anneal_schedule: it must run from [0, 0] to s = 1 with s never falling, or for a reverse anneal "
                "from [0, 1] to s = 1; and times must rise by at least 0.01 µs"
            )
        if (self.after or self.starts) and not self.needs_starts():
            key = "after" if self.after else "starts"
            raise ValueError(f"{key}: it needs a reverse anneal_schedule, such as [[0, 1], [5, 0.5], [10, 1]]")
        return self

    def points(self) -> Points | None:
        """The anneal as the solver makes it, with times rounded to 0.01 µs; None for its default."""
        points = [(0.0, 0.0), (self.anneal_time, 1.0)] if self.anneal_time else self.anneal_schedule
        return None if points is None else [(round(time, 2), s) for time, s in points]

    def for_training(self) -> Self:
        return self.model_copy(update={"scale": None, "least_scale": self.least_scale or self.scale or 1.0})

    def needs_starts(self) -> bool:
        return bool(self.anneal_schedule and self.anneal_schedule[0][1] == 1)

    def takes_starts(self) -> bool:
        return self.needs_starts()

    def shared_starts(self) -> int | None:
        return min(self.starts or _DEFAULT_STARTS, self.reads) if self.after else None

    def holds_clamps(self) -> bool:
        return self.clamp == "eliminate"


def _is_schedule(points: Points) -> bool:
    if len(points) < 2 or points[0] not in ((0, 0), (0, 1)) or points[-1][1] != 1:
        return False
    reverse = points[0][1] == 1
    return all(t1 > t0 and 0 <= s1 <= 1 and (reverse or s1 >= s0) for (t0, s0), (t1, s1) in itertools.pairwise(points))
