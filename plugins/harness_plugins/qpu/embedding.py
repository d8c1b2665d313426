"""Finds a chain of qubits for each variable: the user's, native, biclique, clique or by minorminer."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from harness import Array, Context, InputError, Model, Record, Task, digest, kernels
from harness_plugins.qpu.device import Device

_GRACE = 60  # seconds for a search to start and stop, or for one that has no time limit of its own
_COMPLETE = 0.8  # the share of all pairs from which minorminer cannot beat a clique embedding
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


def _candidates(
    method: str, graph: Any, size: int, edges: Array, second: Array | None, seconds: float
) -> list[_Chains]:
    import minorminer
    import networkx as nx

    if method == "biclique" and second is not None:
        return list(_bicliques(graph, second))
    if method == "clique":
        found = minorminer.busclique.find_clique_embedding(size, graph, use_cache=False, seed=0)
    else:
        source = nx.empty_graph(size)  # as a graph, so that variables without couplings get a qubit
        source.add_edges_from(edges.tolist())
        found = minorminer.find_embedding(source, graph, random_seed=0, tries=2, timeout=seconds)
    return [[list(found[i]) for i in range(size)]] if found else []


def of_chains(device: Device, method: str, chains: Sequence[Sequence[int]]) -> Record:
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


def uncoupled(embedding: Record, size: int, edges: Array) -> Array:
    """The pairs of variables, among `edges`, whose chains no coupler joins."""
    joined = np.sort(embedding["owner"][embedding["couplers"]], axis=1) @ [size, 1]
    return edges[~np.isin(edges @ [size, 1], joined)]


def _try(method: str, device: Device, size: int, edges: Array, second: Array | None, seconds: float) -> Record:
    """The method's embedding with the shortest chains; an empty record if it has none."""
    found = _candidates(method, _graph(device), size, edges, second, seconds)
    for chains in sorted(found, key=lambda chains: (max(map(len, chains)), sum(map(len, chains)))):
        if not len(uncoupled(embedding := of_chains(device, method, chains), size, edges)):
            return embedding
    return {}


def _methods(device: Device, size: int, edges: Array, second: Array | None) -> list[str]:
    """Those worth trying, in order."""
    reach = np.bincount(device.couplers.ravel()).max() - 2  # the neighbours that one more qubit gives a chain
    least_qubits = np.maximum(1, np.ceil((np.bincount(edges.ravel(), minlength=size) - 2) / reach)).sum()
    if least_qubits > len(device.qubits) or len(edges) > len(device.couplers):
        return []
    methods = ["clique", "minorminer"] if 8 * len(edges) >= size * size else ["minorminer", "clique"]
    if size > 100 and 2 * len(edges) >= _COMPLETE * size * size:
        methods.remove("minorminer")
    return methods if second is None else ["biclique", *methods]


def _search(
    key: str, device: Device, model: tuple[int, Array, Array | None], context: Context, seconds: float
) -> Record:
    size, edges, _ = model
    methods = _methods(device, *model)
    for method in methods:
        stage, limit = f"Embedding {size:,} variables ({method})", seconds if method == "minorminer" else 2 * _GRACE
        context.progress(stage, more=1)
        task = Task(digest(key, method, limit), _try, (method, device, *model, seconds), timeout=limit + _GRACE)
        embedding = {}
        with contextlib.suppress(TimeoutError):  # minorminer looks at its clock only between passes
            embedding = context.run(task)
        context.progress(stage, done=1)
        if embedding:
            return embedding
    longer = (
        f", or let minorminer search for more than embedding_seconds = {seconds:g}" if "minorminer" in methods else ""
    )
    raise InputError(
        f"no embedding was found for {size:,} variables with {len(edges):,} couplings on {device.name} "
        f"({len(device.qubits):,} qubits); use a smaller or sparser model, give your own embedding{longer}"
    )


def given_embedding(model: Model, device: Device, named: Mapping[str, Sequence[int]]) -> Record:
    """The user's chains, checked against the model and the working graph."""
    names = list(map(str, model.variables))
    if unknown := named.keys() - set(names):
        raise InputError(f"embedding: the model has no variable '{min(unknown)}'")
    if bare := [name for name in names if not named.get(name)]:
        raise InputError(f"embedding: variable '{bare[0]}' has no qubits")
    chains = [named[name] for name in names]
    qubits, uses = np.unique(np.concatenate(chains), return_counts=True)
    if (uses > 1).any():
        raise InputError(f"embedding: qubit {qubits[uses.argmax()]} is used twice")
    if len(absent := np.setdiff1d(qubits, device.qubits)):
        raise InputError(f"embedding: the working graph of {device.name} has no qubit {absent[0]}")
    embedding = of_chains(device, "given", chains)
    if (broken := broken_chain(embedding)) is not None:
        raise InputError(f"embedding: the chain of '{names[broken]}' is not connected on {device.name}")
    if len(pairs := uncoupled(embedding, len(model), np.column_stack([model.rows, model.cols]).astype(np.int64))):
        raise InputError(
            f"embedding: no coupler of {device.name} joins '{names[pairs[0, 0]]}' and '{names[pairs[0, 1]]}'"
        )
    return embedding


def broken_chain(embedding: Record) -> int | None:
    """The first variable whose qubits are not connected."""
    from scipy import sparse

    owner, couplers = embedding["owner"], embedding["couplers"]
    links = couplers[owner[couplers[:, 0]] == owner[couplers[:, 1]]]
    _, piece = sparse.csgraph.connected_components(
        sparse.coo_array((np.ones(len(links)), links.T), (len(owner),) * 2), False
    )
    apart = (owner[1:] == owner[:-1]) & (piece[1:] != piece[:-1])
    return int(owner[apart.argmax()]) if apart.any() else None


def _is_native(model: Model, device: Device) -> bool:
    if not all(type(label) is int and 0 <= label <= device.qubits[-1] for label in model.variables):
        return False
    labels, span = np.array(model.variables), device.qubits[-1] + 1
    edges = labels[model.rows] * span + labels[model.cols]
    return bool(np.isin(labels, device.qubits).all() and np.isin(edges, device.couplers @ [span, 1]).all())


def embed(model: Model, device: Device, context: Context, seconds: float) -> Record:
    """Kept for each working graph and structure, so that epochs, anneal times and clamps share it."""
    size, edges, second = len(model), np.column_stack([model.rows, model.cols]).astype(np.int64), None
    if model.visible is not None:
        second = np.arange(size) >= model.visible
    elif _is_native(model, device):
        chains = [[label] for label in model.variables]
        return context.run(Task(digest("native", device.key, chains), of_chains, (device, "native", chains)))
    else:
        side = kernels.two_colouring(kernels.make_graph(model.linear, model.rows, model.cols, model.couplings))
        second = side if side is not None and 0 < side.sum() * (~side).sum() <= 2 * len(edges) else None
    if second is not None:  # the whole biclique, so that a weight of zero does not change the embedding
        edges = np.sort(np.stack(np.meshgrid(np.flatnonzero(~second), np.flatnonzero(second)), -1).reshape(-1, 2))
    key = digest("embedding", device.key, size, edges if second is None else second)
    return context.run(Task(key, _search, (key, device, (size, edges, second), context, seconds), on_driver=True))
