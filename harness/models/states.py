"""Reads and valleys: distinct, bit-packed states with how often each occurred."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from harness import kernels
from harness.base.arrays import Array, frozen, pack, words
from harness.models.landscape import Landscape

if TYPE_CHECKING:
    import dimod

_FOLD_ROWS = 1 << 20


def _fold(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    states, counts = (np.concatenate(column) if len(parts) > 1 else column[0] for column in zip(*parts, strict=True))
    parts.clear()
    first, inverse = kernels.unique_rows(states)
    if len(first) == len(states):
        return states, counts
    is_repeat = np.ones(len(states), bool)
    is_repeat[first] = False
    repeats, sums = np.flatnonzero(is_repeat), np.take(counts, first, axis=0).astype(np.int64, copy=False)
    for column in range(counts.shape[1]):
        np.add.at(sums[:, column], inverse[repeats], counts[repeats, column])
    return np.take(states, first, axis=0), sums


def tally(parts: Iterable[tuple[Array, Array]], width: int, columns: int) -> tuple[Array, Array]:
    """Add up the columns of counts of equal states, in memory that follows the distinct ones."""
    pending: list[tuple[Array, Array]] = []
    rows, room = 0, _FOLD_ROWS
    for part in parts:
        pending.append(part)
        rows += len(part[0])
        if rows > room:
            pending = [_fold(pending)]
            growth = 16 if len(pending[0][0]) > 0.9 * rows else 2  # folding again soon would save little
            rows = len(pending[0][0])
            room = growth * rows + _FOLD_ROWS
    return _fold(pending or [(np.empty((0, width), np.uint64), np.empty((0, columns), np.int64))])


@dataclass(frozen=True, eq=False)
class States:
    landscape: Landscape
    states: Array
    """One packed row for each state of the free variables."""
    counts: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", frozen(self.states))
        object.__setattr__(self, "counts", frozen(self.counts))

    def __len__(self) -> int:
        return len(self.states)

    @property
    def total(self) -> int:
        """The number of reads."""
        return int(self.counts.sum())

    @functools.cached_property
    def levels(self) -> Array:
        """Energies without the offset, for comparing."""
        return frozen(self.landscape.free.energies(self.states))

    @property
    def energies(self) -> Array:
        return self.levels + self.landscape.free.offset

    def values(self) -> Array:
        """The states as rows of values, clamps included, in the order of the model's variables."""
        return self.landscape.expand(self.states)

    def counts_of(self, states: Array) -> Array:
        """How often each of these distinct packed states occurred."""
        return np.append(self.counts, 0)[kernels.find_rows(states, self.states)]

    def folded(self) -> States:
        """Under the landscape's symmetry: one of each two mirror images, with the counts of both."""
        if self.landscape.symmetry is None:
            return self
        mirrors = self.states ^ pack(np.ones((1, len(self.landscape.free))))
        first_is_on = (self.states[:, :1] & np.uint64(1)) > 0
        states, counts = tally(
            [(np.where(first_is_on, mirrors, self.states), self.counts[:, None])], self.states.shape[1], 1
        )
        return States(self.landscape, states, counts[:, 0])

    def _sampleset(self, info: dict[str, Any], **vectors: Array) -> dimod.SampleSet:
        import dimod

        model = self.landscape.model
        samples = self.values(), list(model.variables)
        return dimod.SampleSet.from_samples(
            samples, model.vartype, self.energies, info, self.counts, sort_labels=False, **vectors
        )


class ReadStats(TypedDict):
    """The number of reads, and all that `Reads` has besides its states."""

    reads: int
    discarded: int
    seconds: float | None
    violations: int
    chain_breaks: float | None
    info: dict[str, Any]
    clock: str | None
    machine: str | None


@dataclass(frozen=True, eq=False)
class Reads(States):
    """What a sampler returned."""

    discarded: int = 0
    """Reads that were paid for or computed, then dropped."""
    seconds: float | None = None
    """Device time. The harness times a sampler that gives none; NaN means unknown."""
    violations: int = 0
    """Reads in which a clamp did not hold, and was restored."""
    chain_breaks: float | None = None
    """The mean share of broken chains, discarded reads included."""
    info: dict[str, Any] = field(default_factory=dict)
    """JSON values for the manifest."""
    clock: str | None = None
    """What measured `seconds`: `device`, or the harness's `active` or `wall` clock."""
    machine: str | None = None
    """The computer on which the harness measured them."""

    def sampleset(self) -> dimod.SampleSet:
        return self._sampleset(self.info | {"discarded": self.discarded})

    def to_record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "landscape"}

    @classmethod
    def merge(cls, landscape: Landscape, parts: Iterable[Reads]) -> Reads:
        """Pool reads into distinct states."""
        stats: list[ReadStats] = []

        def arrays() -> Iterator[tuple[Array, Array]]:
            for part in parts:
                stats.append(part.stats())
                yield part.states, part.counts[:, None]

        states, counts = tally(arrays(), words(len(landscape.free)), 1)
        pooled: dict[str, Any] = {name: value for name, value in pool_stats(stats).items() if name != "reads"}
        return cls(landscape, states, counts[:, 0], **pooled)

    def stats(self) -> ReadStats:
        return ReadStats(
            reads=self.total,
            discarded=self.discarded,
            seconds=self.seconds,
            violations=self.violations,
            chain_breaks=self.chain_breaks,
            info=self.info,
            clock=self.clock,
            machine=self.machine,
        )


def join_words(texts: Iterable[str | None]) -> str | None:
    """Lists such as `active; device`, merged into one."""
    return "; ".join(sorted({word for text in texts if text for word in text.split("; ")})) or None


def pool_stats(parts: list[ReadStats]) -> ReadStats:
    """Entries of `info` that differ become lists."""
    if len(parts) == 1:
        return parts[0]
    times = [part["seconds"] for part in parts if part["seconds"] is not None]
    chained = [part for part in parts if part["chain_breaks"] is not None]
    asked = np.array([part["reads"] + part["discarded"] for part in chained])
    broken = asked @ [part["chain_breaks"] for part in chained]
    info = {}
    for name in dict.fromkeys(name for part in parts for name in part["info"]):
        values = [part["info"][name] for part in parts if name in part["info"]]
        info[name] = values[0] if all(value == values[0] for value in values) else values
    return ReadStats(
        reads=sum(part["reads"] for part in parts),
        discarded=sum(part["discarded"] for part in parts),
        seconds=sum(times) if len(times) == len(parts) else None,
        violations=sum(part["violations"] for part in parts),
        chain_breaks=float(broken / asked.sum()) if asked.any() else None,
        info=info,
        clock=join_words(part["clock"] for part in parts),
        machine=join_words(part["machine"] for part in parts),
    )


@dataclass(frozen=True, eq=False)
class Valleys(States):
    """Where descents ended; `counts` are the hits."""

    resolved: Array
    """False for a stop on a plateau too large to explore, which may not be a valley of its own."""

    @classmethod
    def of(cls, landscape: Landscape, states: Array, counts: Array) -> Valleys:
        """Descend packed states."""
        ends, resolved = kernels.descend(landscape.descender, states)
        return cls.merge(landscape, [cls(landscape, ends, counts, resolved)])

    @classmethod
    def merge(cls, landscape: Landscape, parts: Iterable[Valleys]) -> Valleys:
        arrays = ((part.states, np.column_stack([part.counts, ~part.resolved])) for part in parts)
        states, counts = tally(arrays, words(len(landscape.free)), 2)
        return cls(landscape, states, counts[:, 0], frozen(counts[:, 1] == 0))

    @property
    def unresolved_share(self) -> float:
        """The share of reads that are unresolved."""
        return float(self.counts[~self.resolved].sum() / max(1, self.total))

    @functools.cached_property
    def certain(self) -> Valleys:
        """The resolved valleys alone."""
        keep = self.resolved
        if keep.all():
            return replace(self)  # a copy, since a cycle would keep the arrays alive
        return Valleys(self.landscape, self.states[keep], self.counts[keep], keep[keep])

    def rows_in(self, other: States) -> Array:
        """For each valley, its row in `other`, or −1."""
        return kernels.find_rows(self.states, other.states)

    def sampleset(self, **info: Any) -> dimod.SampleSet:
        return self._sampleset(info, resolved=self.resolved)

    def to_record(self) -> dict[str, Any]:
        return {"states": self.states, "counts": self.counts, "resolved": self.resolved}
