"""Markov chains on any model: the layout, and the choice of kernel."""

import functools
import math
from dataclasses import replace

import numpy as np

from harness import Array, Model, kernels, pack, seed_from, unpack, words

_UPDATES_PER_CHUNK = 4e8  # about half a second
_WORDS_PER_CHUNK = 2**22
# Whole vectors of 16 that divide round numbers of reads, so that raising `reads` finds whole chunks stored.
_CHUNK_SIZES = (16, 32, 80, 160, 400, 800, 2000, 4000, 10_000, 20_000, 50_000)
_FLOAT32_RANGE = 1e6  # past this ratio of a field to a small coefficient, sums are float64
_FROZEN = 2.0  # β × the typical field, from which few flips are made
_SETTLING = 16  # sweeps after which that holds, whatever the start
_MOST_BONDS = 2**15 - 1


def chunk_size(model: Model, sweeps: float) -> int:
    """Reads that take at most about half a second, and 32 MB."""
    work = (sweeps + 4) * (len(model) + len(model.couplings) / 20)
    return round_size(min(_UPDATES_PER_CHUNK / work, _WORDS_PER_CHUNK / words(len(model))))


def round_size(most: float) -> int:
    return max(size for size in _CHUNK_SIZES if size <= max(16, most))


def by_index(starts: Array, reads: range) -> Array:
    """A start for each of `reads`, moved to where `Chains.run` looks for it."""
    return np.roll(starts, reads.start, axis=0)


def _grain(sizes: Array) -> float:
    """A number of which all these are whole multiples, and at least a quarter of the least of them; else 0."""
    for grain in sizes.min() / np.arange(1, 5):
        if all((np.abs(some / grain - np.rint(some / grain)) < 1e-9).all() for some in (sizes[:100], sizes)):
            return float(grain)
    return 0


class Chains:
    """A model laid out for sweeps. Each sweep offers every variable one flip, in a fixed order."""

    def __init__(self, model: Model) -> None:
        spin = model.with_vartype("SPIN")
        largest = max(np.abs(spin.linear).max(initial=0), np.abs(spin.couplings).max(initial=0))
        # A power of two brings any scale into float32's range and rounds nothing.
        self.unit = 2.0 ** math.frexp(largest)[1]
        self._spin = replace(spin, linear=spin.linear / self.unit, couplings=spin.couplings / self.unit)
        sizes = np.abs(self._spin.couplings)
        reach = np.abs(self._spin.linear) + self._spin.sum_by_variable(sizes)
        biases = np.abs(self._spin.linear)
        terms = np.concatenate([sizes, biases[biases > 1e-12 * reach]])  # below that, a bias is a residue of rounding
        self._reach, self._grain = reach, _grain(terms) if len(terms) else 0
        small = np.quantile(terms[:: 1 + len(terms) // 1000], 0.1, method="lower") if len(terms) else 1
        self._precise = reach.max(initial=0) > _FLOAT32_RANGE * small or ((reach > 0) & (reach < 1e-20)).any()

    def _graph(self, model: Model) -> kernels.Graph:
        dtype = np.float64 if self._precise else np.float32
        return kernels.make_graph(model.linear, model.rows, model.cols, model.couplings, dtype)

    @functools.cached_property
    def graph(self) -> kernels.Graph:
        """The spin graph, in units of `unit`."""
        return self._graph(self._spin)

    @functools.cached_property
    def _second_side(self) -> Array | None:
        spin = self._spin
        if spin.visible is not None:
            return np.arange(len(spin)) >= spin.visible
        return kernels.two_colouring(self.graph)

    @functools.cached_property
    def _blocks(self) -> tuple[Array, Model]:
        """An order of the variables that puts the second side first, and the model in that order."""
        side, spin = self._second_side, self._spin
        order = np.argsort(side == 0, kind="stable")
        place = np.argsort(order)
        return order, Model.from_arrays(
            "SPIN", spin.linear[order], (place[spin.rows], place[spin.cols], spin.couplings)
        )

    @functools.cached_property
    def _layers(self) -> tuple[Array, tuple[kernels.LaidOut, kernels.LaidOut]] | None:
        """Tables for a bipartite model that is dense enough to pay for them, with their order of variables."""
        side, spin = self._second_side, self._spin
        if side is None or self._precise or 8 * len(spin.couplings) <= side.sum() * (~side).sum():
            return None
        order, first = np.argsort(side, kind="stable"), int((~side).sum())
        place = np.argsort(order)
        ends = place[spin.rows], place[spin.cols]
        weights, biases = np.zeros((first, len(spin) - first)), -spin.linear[order]
        weights[np.minimum(*ends), np.maximum(*ends) - first] = -spin.couplings
        return order, (kernels.lay_out(weights.T, biases[:first]), kernels.lay_out(weights, biases[first:]))

    @functools.cached_property
    def _block_graph(self) -> kernels.Graph:
        return self._graph(self._blocks[1])

    @functools.cached_property
    def _bonds(self) -> kernels.Bonds:
        return kernels.make_bonds(self.graph, self._grain)

    @functools.cached_property
    def _block_bonds(self) -> kernels.Bonds:
        return kernels.make_bonds(self._block_graph, self._grain)

    def _costs(self, total: int) -> dict[str, float]:
        """The ns per update of each kernel that can make so many reads, as measured on one machine.

        They are not measured again, so that the choice, and with it the reads, are the same everywhere.
        """
        if self._layers is not None:
            return {"layers": 0.15 + 0.007 * len(self._spin.couplings) / len(self._spin)}
        size, degree = len(self._spin), 2 * len(self._spin.couplings) / len(self._spin)
        per_chain = 0.2 + min(0.02 * degree, 0.0085 * size)
        costs = {
            "many": per_chain * (32 / total if total <= 16 else 1),
            "single": 2.5 + 0.012 * size if degree > size / 10 else 4 + 0.1 * degree,
        }
        if self._grain and words(size) * kernels.BIT_CHAINS <= _WORDS_PER_CHUNK:
            bonds = self._reach / self._grain
            if bonds.max() <= _MOST_BONDS:
                per_bit = 0.04 + 0.002 * bonds.mean() + 0.05 * bonds.max() / size
                costs["bits"] = per_bit * kernels.BIT_CHAINS * math.ceil(total / kernels.BIT_CHAINS) / total
        return costs

    def _kernel(self, total: int) -> str:
        costs = self._costs(total)
        return min(costs, key=costs.__getitem__)

    def seconds_per_sweep(self, total: int) -> float:
        """For one read of so many."""
        return 1e-9 * len(self._spin) * min(self._costs(total).values())

    def _lively(self, betas: Array) -> int:
        """The sweeps before a dense model freezes for good. Then it is quicker to pay for flips than for neighbours."""
        size, couplings = len(self._spin), self._spin.couplings
        if len(couplings) < 64 * size:
            return len(betas)
        hot = np.flatnonzero(betas * math.sqrt(2 * (couplings @ couplings) / size) < _FROZEN)
        lively = int(hot.max(initial=_SETTLING)) + 1
        return lively if len(betas) - lively >= _SETTLING else len(betas)

    def step(self, total: int) -> int:
        """Batches of these reads waste no work if they are multiples of this."""
        return {"bits": kernels.BIT_CHAINS, "many": 64 if total > 16 else 16}.get(self._kernel(total), 16)

    def chunk_size(self, sweeps: float) -> int:
        """As the function, in whole steps of the kernel that this model gets."""
        step = self.step(kernels.BIT_CHAINS)
        # Bits are about eight times as quick, but the descent that follows is not.
        size = chunk_size(self._spin, sweeps / 8 if step == kernels.BIT_CHAINS else sweeps)
        return size if step == 16 else step << int(math.log2(max(1, size / step)))

    def run(
        self, betas: Array, seed: int, reads: range, total: int, *, heat_bath: bool, starts: Array | None = None
    ) -> Array:
        """The packed final states of `reads`, out of `total`. Read r starts at `starts[r % len(starts)]`.

        A read depends on the seed, its index and `total` (which picks the kernel), never on the batch.
        """
        size = len(self._spin)
        starts = np.empty((0, words(size)), np.uint64) if starts is None else starts
        with np.errstate(over="ignore"):
            betas = np.minimum(betas * self.unit, 1e30)
        if self._layers is not None:
            order, layers = self._layers
            ends = kernels.sweep_layers(layers, betas, heat_bath, _permute(starts, order), seed, reads)
            return _permute(ends, np.argsort(order))
        by_block = heat_bath and self._second_side is not None
        order, kind = self._blocks[0] if by_block else np.arange(size), self._kernel(total)
        starts = _permute(starts, order)
        if kind == "bits":
            bonds = self._block_bonds if by_block else self._bonds
            ends = kernels.sweep_bits(bonds, betas * self._grain, heat_bath, starts, seed, reads)
        else:
            graph = self._block_graph if by_block else self.graph
            lively = self._lively(betas) if kind == "many" else 0
            if lively:
                ends = kernels.sweep_many(graph, betas[:lively], heat_bath, starts, seed, reads, total)
                starts, seed = by_index(ends, reads), seed_from(seed)
            if lively < len(betas) or not lively:
                ends = kernels.sweep_single(graph, betas[lively:], heat_bath, starts, seed, reads)
        return _permute(ends, np.argsort(order))


def _permute(states: Array, order: Array) -> Array:
    if (np.diff(order) == 1).all():
        return states
    return pack(np.take(unpack(states, len(order)), order, axis=1))


chains_of = functools.lru_cache(maxsize=4)(Chains)
"""`Chains`, kept for the models in use."""
