"""The physical problem: a landscape spread over an embedding, and reads brought back from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from harness import Array, InputError, Landscape, Model, Reads, Record, pack
from harness_plugins.qpu.device import Device

CLAMP_FIELD = 4.0
_TORQUE = 1.414  # Ocean's rule of thumb for a chain's strength: this × RMS coupling × √degree


@dataclass(frozen=True)
class Program:
    """An Ising problem on qubits, which are grouped by the variable that owns them."""

    qubits: Array
    owner: Array
    """Each qubit's position among all the model's variables."""
    h: Array
    couplers: Array
    """Pairs of positions in `qubits`."""
    j: Array
    gauge: Array
    """−1 for a qubit that is programmed upside down. `h` and `j` are without it."""

    @classmethod
    def of(cls, setup: Record) -> "Program":
        return cls(**{name: setup[name] for name in cls.__dataclass_fields__})

    def gauged(self) -> tuple[Array, Array]:
        """The h and J that are sent."""
        return self.h * self.gauge, self.j * self.gauge[self.couplers].prod(axis=1)

    def in_gauge(self, gauge: Array) -> "Program":
        return replace(self, gauge=gauge)

    def spread(self, landscape: Landscape, states: Array) -> Array:
        """Packed states as booleans [state, qubit], as the solver must be given them."""
        return (landscape.expand(states)[:, self.owner] > 0) ^ (self.gauge < 0)

    def facts(self) -> dict[str, float]:
        lengths = np.unique(self.owner, return_counts=True)[1]
        return {"qubits": len(self.qubits), "longest_chain": int(lengths.max()), "mean_chain": float(lengths.mean())}

    def unembed(self, landscape: Landscape, up: Array, counts: Array, discard: bool) -> Reads:
        """Reads from booleans [read, qubit]. A broken chain is put to the vote, or its read is dropped."""
        up = up ^ (self.gauge < 0)
        variables, starts, lengths = np.unique(self.owner, return_index=True, return_counts=True)
        votes = np.add.reduceat(up, starts, axis=1, dtype=np.int32)
        broken = ((votes > 0) & (votes < lengths)).mean(axis=1)
        on = np.where(2 * votes == lengths, up[:, starts], 2 * votes > lengths)  # a tie favours neither value
        held = landscape.held[variables]
        kept = broken == 0 if discard else np.ones(len(up), bool)
        violated = (on[:, held != 0] != (held[held != 0] > 0)).any(axis=1)
        return Reads(
            landscape,
            pack(on[kept][:, held == 0]),
            counts[kept],
            discarded=int(counts[~kept].sum()),
            violations=int(counts[kept & violated].sum()),
            chain_breaks=float(np.average(broken, weights=counts)),
        )


class _Terms(NamedTuple):
    """Programmed values are `scaled` / scale + `fixed`."""

    scaled: Array
    fixed: Array


def _shares(model: Model, ends: Array) -> Array:
    """For each coupler between these variables: their coupling, split evenly between its couplers; or 0."""
    wanted, size = np.sort(ends, axis=1) @ [len(model), 1], len(model)
    # The last entry stands for pairs of variables that have no coupling.
    pairs = np.append(model.rows.astype(np.int64) * size + model.cols, size * size)
    edge = np.searchsorted(pairs, wanted)
    edge[pairs[edge] != wanted] = len(pairs) - 1
    return np.append(model.couplings, 0)[edge] / np.bincount(edge)[edge]


class Layout:
    """A landscape on an embedding, before a scale is chosen."""

    def __init__(self, landscape: Landscape, embedding: Record, eliminate: bool, chain_strength: float) -> None:
        model = (landscape.free if eliminate else landscape.model).with_vartype("SPIN")
        present = (landscape.held == 0) | (not eliminate)
        used = present[embedding["owner"]]
        self.qubits, self.owner = embedding["qubits"][used], embedding["owner"][used]
        variable = (np.cumsum(present) - 1)[self.owner]  # each qubit's position in `model`
        clamp, bias_shares = landscape.held[self.owner], (model.linear / np.bincount(variable))[variable]
        self.h = _Terms(np.where(clamp, 0, bias_shares), -CLAMP_FIELD * clamp)

        between_used = used[embedding["couplers"]].all(axis=1)
        couplers = (np.cumsum(used) - 1)[embedding["couplers"][between_used]]
        ends = variable[couplers]
        shares, in_chain = _shares(model, ends), ends[:, 0] == ends[:, 1]
        needed = (shares != 0) | in_chain
        self.couplers, self.groups = couplers[needed], embedding["groups"][between_used][needed]
        self.j = _Terms(shares[needed], -chain_strength * in_chain[needed])

        torque = _TORQUE * np.sqrt(2 * np.sum(model.couplings**2) / len(model))
        self.scale_for_chains = float(torque / chain_strength) if in_chain.any() else 0.0

    def _bounds(self, device: Device, gauge: Array) -> list[tuple[str, _Terms, tuple[float, float]]]:
        signs = gauge[self.couplers].prod(axis=1)
        j = _Terms(self.j.scaled * signs, self.j.fixed * signs)
        slots = (2 * self.couplers + self.groups).ravel()
        summed = _Terms(*(np.bincount(slots, np.repeat(part, 2)) for part in j))
        return [
            ("h", _Terms(self.h.scaled * gauge, self.h.fixed * gauge), device.limits("h_range")),
            ("J", j, device.limits("extended_j_range", "j_range")),
            ("summed J", summed, device.limits("per_group_coupling_range", "per_qubit_coupling_range")),
        ]

    def smallest_scale(self, device: Device, gauges: Sequence[Array]) -> float:
        """The least that keeps every value in the solver's ranges, in every gauge."""
        scale = 0.0
        for gauge in gauges:
            for what, (scaled, fixed), (low, high) in self._bounds(device, gauge):
                room = np.where(scaled > 0, high - fixed, low - fixed)[scaled != 0]
                if (fixed < low).any() or (fixed > high).any() or not room.all():
                    cause = f"clamp = 'field' needs ±{CLAMP_FIELD:g}" if what == "h" else "lower chain_strength"
                    flipped = " (gauges flip chain couplers)" if what != "h" and (gauge < 0).any() else ""
                    raise InputError(
                        f"{what} would leave {device.name}'s range of {low:g} to {high:g}: {cause}{flipped}"
                    )
                scale = max(scale, (scaled[scaled != 0] / room).max(initial=0))
        return float(scale)

    def program(self, scale: float) -> Program:
        h, j = self.h.scaled / scale + self.h.fixed, self.j.scaled / scale + self.j.fixed
        return Program(self.qubits, self.owner, h, self.couplers, j, np.ones(len(h), np.int8))
