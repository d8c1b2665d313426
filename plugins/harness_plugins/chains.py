"""Markov chains on any model: the layout, and the choice of kernel."""

import functools
import math
from dataclasses import replace

import numpy as np

from harness import Array, Model, kernels, pack, unpack, words

_UPDATES_PER_CHUNK = 4e8  # about half a second
# Whole vectors of 16 that divide round numbers of reads, so that raising `reads` finds whole chunks stored.
_CHUNK_SIZES = (16, 32, 80, 160, 400, 800, 2000, 4000, 10_000, 20_000, 50_000)
_FLOAT32_RANGE = 1e6  # past this ratio of a field to a small coefficient, sums are float64


def chunk_size(model: Model, sweeps: float) -> int:
    """Reads that take at most about half a second, and 32 MB."""
    work = (sweeps + 4) * (len(model) + len(model.couplings) / 20)
    return round_size(min(_UPDATES_PER_CHUNK / work, 2**22 / words(len(model))))


def round_size(most: float) -> int:
    return max(size for size in _CHUNK_SIZES if size <= max(16, most))


def by_index(starts: Array, reads: range) -> Array:
    """A start for each of `reads`, moved to where `Chains.run` looks for it."""
    return np.roll(starts, reads.start, axis=0)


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
    def _layers(self) -> tuple[Array, tuple[kernels.Layer, kernels.Layer]] | None:
        """Tables for a bipartite model that is dense enough to pay for them, with their order of variables."""
        side, spin = self._second_side, self._spin
        if side is None or self._precise or 8 * len(spin.couplings) <= side.sum() * (~side).sum():
            return None
        order, first = np.argsort(side, kind="stable"), int((~side).sum())
        place = np.argsort(order)
        ends = place[spin.rows], place[spin.cols]
        weights, biases = np.zeros((first, len(spin) - first)), -spin.linear[order]
        weights[np.minimum(*ends), np.maximum(*ends) - first] = -spin.couplings
        return order, (
            kernels.make_layer(weights.T, biases[:first], -1),
            kernels.make_layer(weights, biases[first:], -1),
        )

    @functools.cached_property
    def _block_graph(self) -> kernels.Graph:
        return self._graph(self._blocks[1])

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
        order, graph = (self._blocks[0], self._block_graph) if by_block else (np.arange(size), self.graph)
        # Measured costs in ns per update: lanes pay for every neighbour, solo for every flip.
        degree = len(graph.weight) / size
        in_lanes = (0.8 + 0.045 * degree) * max(1, 16 / total)
        alone = 4 + 0.03 * size if len(graph.matrix) else 8 + 0.2 * degree
        sweep = kernels.sweep_single if alone < in_lanes else kernels.sweep_many
        return _permute(sweep(graph, betas, heat_bath, _permute(starts, order), seed, reads), np.argsort(order))


def _permute(states: Array, order: Array) -> Array:
    if (np.diff(order) == 1).all():
        return states
    return pack(np.take(unpack(states, len(order)), order, axis=1))


chains_of = functools.lru_cache(maxsize=4)(Chains)
"""`Chains`, kept for the models in use."""
