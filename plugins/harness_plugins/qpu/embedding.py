"""Finds a chain of qubits for each variable: native, biclique, clique or by minorminer."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness import Array, Context, InputError, Model, Record, Task, digest, kernels
from harness_plugins.qpu.device import Device

_SEARCH_SECONDS = 120
_Chains = list[list[int]]


def _bus_cache(graph: Any) -> Any:
    from minorminer import busclique

    class InMemory(busclique.busgraph_cache):
        # Its own cache is written into the Python installation, which may be read-only.
        def _fetch_cache(self, _name: str, compute: Callable[[], Any], *_args: Any) -> Any:
            return compute()

    return InMemory(graph)


def _bicliques(graph: Any, second: Array) -> Iterator[_Chains]:
    """Busclique sometimes finds shorter chains for a larger biclique than for the one asked for."""
    cache, sizes = _bus_cache(graph), (int((~second).sum()), int(second.sum()))
    rank = np.where(second, np.cumsum(second), np.cumsum(~second)) - 1
    for spare in range(17):
        found = cache.find_biclique_embedding(sizes[0] + spare, sizes[1] + spare)
        wanted = (rank + second * (sizes[0] + spare)).tolist()
        if all(index in found for index in wanted):
            yield [list(found[index]) for index in wanted]


def _candidates(graph: Any, size: int, edges: Array, second: Array | None) -> Iterator[tuple[str, list[_Chains]]]:
    import minorminer
    import networkx as nx

    def clique() -> list[_Chains]:
        found = minorminer.busclique.find_clique_embedding(size, graph, use_cache=False, seed=0)
        return [[list(found[i]) for i in range(size)]] if found else []

    dense = 8 * len(edges) >= size * size
    if second is not None:
        yield "biclique", list(_bicliques(graph, second))
    if dense:
        yield "clique", clique()
    source = nx.empty_graph(size)  # as a graph, so that variables without couplings get a qubit
    source.add_edges_from(edges.tolist())
    found = minorminer.find_embedding(source, graph, random_seed=0, tries=2, timeout=_SEARCH_SECONDS)
    yield "minorminer", [[list(found[i]) for i in range(size)]] if found else []
    if not dense:
        yield "clique", clique()


def _record(device: Device, method: str, chains: _Chains) -> Record:
    """The chains' `qubits` with their `owner`s, and the `couplers` between them, by position."""
    qubits = np.array([qubit for chain in chains for qubit in sorted(chain)], np.int64)
    position = np.full(device.qubits.max() + 1, -1)
    position[qubits] = np.arange(len(qubits))
    used = device.couplers[(position[device.couplers] >= 0).all(axis=1)]
    groups = np.zeros(used.shape, np.int8)
    if "per_group_coupling_range" in device.properties and device.topology["type"] == "zephyr":
        from dwave.system.coupling_groups import coupling_groups

        second = {pair for index, group in enumerate(coupling_groups(_graph(device))) if index % 2 for pair in group}
        groups[:] = np.reshape([[(q, p) in second, (p, q) in second] for p, q in used.tolist()], used.shape)
    owner = np.repeat(np.arange(len(chains)), list(map(len, chains)))
    return {"method": method, "qubits": qubits, "owner": owner, "couplers": position[used], "groups": groups}


def _graph(device: Device) -> Any:
    from dwave.system.samplers.dwave_sampler import qpu_graph

    couplers = list(map(tuple, device.couplers.tolist()))
    return qpu_graph(device.topology["type"], device.topology["shape"], device.qubits.tolist(), couplers)


def _search(device: Device, size: int, edges: Array, second: Array | None) -> Record:
    if size <= len(device.qubits) and len(edges) <= len(device.couplers):
        for method, found in _candidates(_graph(device), size, edges, second):
            for chains in sorted(found, key=lambda chains: (max(map(len, chains)), sum(map(len, chains)))):
                record = _record(device, method, chains)
                joined = np.sort(record["owner"][record["couplers"]], axis=1) @ [size, 1]
                if np.isin(edges @ [size, 1], joined).all():
                    return record
    raise InputError(
        f"no embedding was found for {size:,} variables with {len(edges):,} couplings on {device.name} "
        f"({len(device.qubits):,} qubits); use a smaller or sparser model"
    )


def _is_native(model: Model, device: Device) -> bool:
    if not all(type(label) is int and 0 <= label <= device.qubits[-1] for label in model.variables):
        return False
    labels, span = np.array(model.variables), device.qubits[-1] + 1
    edges = labels[model.rows] * span + labels[model.cols]
    return bool(np.isin(labels, device.qubits).all() and np.isin(edges, device.couplers @ [span, 1]).all())


def embed(model: Model, device: Device, context: Context) -> Record:
    """Kept for each working graph and structure, so that epochs, anneal times and clamps share it."""
    size, edges, second = len(model), np.column_stack([model.rows, model.cols]).astype(np.int64), None
    if model.visible is not None:
        second = np.arange(size) >= model.visible
    elif _is_native(model, device):
        chains = [[label] for label in model.variables]
        return context.run(Task(digest("native", device.key, chains), _record, (device, "native", chains)))
    else:
        side = kernels.two_colouring(kernels.make_graph(model.linear, model.rows, model.cols, model.couplings))
        second = side if side is not None and 0 < side.sum() * (~side).sum() <= 2 * len(edges) else None
    if second is not None:  # the whole biclique, so that a weight of zero does not change the embedding
        edges = np.sort(np.stack(np.meshgrid(np.flatnonzero(~second), np.flatnonzero(second)), -1).reshape(-1, 2))
    key = digest("embedding", device.key, size, edges if second is None else second)
    return context.run(Task(key, _search, (device, size, edges, second), alone=True))
