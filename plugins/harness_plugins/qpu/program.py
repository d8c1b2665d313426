"""The physical problem: a landscape spread over an embedding, and reads brought back from it."""

from dataclasses import dataclass, replace

import numpy as np

from harness import Array, InputError, Landscape, Reads, Record, pack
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

    def gauged(self) -> tuple[Array, Array]:
        """The h and J that are sent."""
        return self.h * self.gauge, self.j * self.gauge[self.couplers].prod(axis=1)

    def in_gauge(self, gauge: Array) -> "Program":
        return replace(self, gauge=gauge)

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


class Layout:
    """A landscape on an embedding, before a scale is chosen."""

    def __init__(self, landscape: Landscape, embedding: Record, eliminate: bool, chain_strength: float) -> None:
        model = (landscape.free if eliminate else landscape.model).with_vartype("SPIN")
        present = (landscape.held == 0) | (not eliminate)
        used = present[embedding["owner"]]
        self.qubits, self.owner = embedding["qubits"][used], embedding["owner"][used]
        variable, size = (np.cumsum(present) - 1)[self.owner], len(model)
        inside = used[embedding["couplers"]].all(axis=1)
        couplers = (np.cumsum(used) - 1)[embedding["couplers"][inside]]
        ends = np.sort(variable[couplers], axis=1)
        # The last entry stands for pairs of variables that have no coupling.
        pairs, wanted = np.append(model.rows.astype(np.int64) * size + model.cols, size * size), ends @ [size, 1]
        edge = np.searchsorted(pairs, wanted)
        carries, chain = pairs[edge] == wanted, ends[:, 0] == ends[:, 1]
        shares = np.append(model.couplings, 0) / np.maximum(1, np.bincount(edge[carries], minlength=len(pairs)))
        keep = carries | chain
        self.couplers, self.groups = couplers[keep], embedding["groups"][inside][keep]
        clamp = landscape.held[self.owner]
        # Each of h and J is a part that the scale divides, plus a part that it does not.
        self.h = np.where(clamp, 0, (model.linear / np.bincount(variable))[variable]), -CLAMP_FIELD * clamp
        self.j = np.where(carries, shares[edge], 0)[keep], -chain_strength * chain[keep]
        torque = _TORQUE * np.sqrt(2 * np.sum(model.couplings**2) / size)
        self.scale_for_chains = float(torque / chain_strength) if chain.any() else 0.0

    def _bounds(self, device: Device, gauge: Array) -> list[tuple[str, tuple[Array, Array], tuple[float, float]]]:
        signs = gauge[self.couplers].prod(axis=1)
        j = self.j[0] * signs, self.j[1] * signs
        slots = (2 * self.couplers + self.groups).ravel()
        summed = np.bincount(slots, np.repeat(j[0], 2)), np.bincount(slots, np.repeat(j[1], 2))
        return [
            ("h", (self.h[0] * gauge, self.h[1] * gauge), device.limits("h_range")),
            ("J", j, device.limits("extended_j_range", "j_range")),
            ("summed J", summed, device.limits("per_group_coupling_range", "per_qubit_coupling_range")),
        ]

    def smallest_scale(self, device: Device, gauges: list[Array]) -> float:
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
        h, j = self.h[0] / scale + self.h[1], self.j[0] / scale + self.j[1]
        return Program(self.qubits, self.owner, h, self.couplers, j, np.ones(len(h), np.int8))
