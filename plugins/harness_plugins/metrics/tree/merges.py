"""The energies at which valleys join."""

import numpy as np

from harness import Array, Landscape, Record, kernels

_NEIGHBOURS = 8
_PATH_WORK = 2e9  # flips considered, in all the paths
_MOST_TRIES = 64


def _near_pairs(distances: Array) -> Array:
    """Each valley with its nearest few, and with enough others to join them all."""
    from scipy.sparse import csgraph

    near = np.asarray(csgraph.minimum_spanning_tree(distances).toarray() > 0)
    np.put_along_axis(near, np.argsort(distances, axis=1, kind="stable")[:, : _NEIGHBOURS + 1], True, axis=1)
    np.fill_diagonal(near, False)
    return np.argwhere(near | near.T).T


def _by_paths(landscape: Landscape, minima: Array, levels: Array, seed: int) -> Array:
    descender, size = landscape.descender, len(landscape.free)
    distances = kernels.distances(minima, minima, size, descender.mirrored).astype(float)
    first, second = _near_pairs(distances)
    starts, ends = minima[first], minima[second]
    if descender.mirrored:
        ends[np.bitwise_count(starts ^ ends).sum(axis=1) > distances[first, second]] ^= descender.active
    flips = distances[first, second]
    tries = int(
        np.clip(
            _PATH_WORK / (flips @ (flips / 2 + len(landscape.free.rows) / size) + size * len(flips)), 1, _MOST_TRIES
        )
    )
    passes = np.full(distances.shape, np.inf)
    passes[first, second] = levels[first] + kernels.path_climbs(descender.graph, starts, ends, tries, seed)
    return passes


def _through_others(passes: Array) -> Array:
    """For each two valleys, the lowest highest pass on any route between them."""
    passes = np.minimum(passes, passes.T)
    np.fill_diagonal(passes, -np.inf)
    for middle in range(len(passes)):
        passes = np.minimum(passes, np.maximum(passes[:, [middle]], passes[[middle]]))
    return passes


def _to_lower(passes: Array) -> Array:
    """For each valley, its passes to those before it; elsewhere ∞."""
    return np.where(np.tri(len(passes), k=-1, dtype=bool), _through_others(passes), np.inf)


def merges(landscape: Landscape, minima: Array, flood_states: int, seed: int) -> Record:
    """For each of the valleys, lowest first: the level at which it joins a lower one, the lowest that it is then
    joined to, and whether that is exact. The first has none of these."""
    if len(minima) < 2:
        return {"level": np.array([np.nan]), "parent": np.array([-1]), "exact": np.array([True])}
    levels, tolerance = landscape.free.energies(minima), float(landscape.descender.margin.sum())
    bounds = _through_others(_by_paths(landscape, minima, levels, seed))
    passes, flooded = kernels.flood_passes(landscape.descender, minima, levels, bounds.max() + tolerance, flood_states)
    passes = np.minimum(bounds, passes)
    level = _to_lower(passes).min(axis=1)
    exact = level <= flooded + tolerance
    # Deep funnels use up a common flood, but a shallow valley's own soon overflows.
    for last in np.flatnonzero(~exact[1:]) + 1:
        own = minima[: last + 1], levels[: last + 1], level[last] + tolerance, flood_states // len(minima)
        met, reached = kernels.flood_passes(landscape.descender, *own, alone=True)
        passes[last, : last + 1] = np.minimum(passes[last, : last + 1], met[last])
        exact[last] = reached >= level[last] - tolerance
    passes = _to_lower(passes)
    level = passes.min(axis=1)
    parent = (passes <= level[:, None] + tolerance).argmax(axis=1)
    level[0], parent[0], exact[0] = np.nan, -1, True
    return {"level": level, "parent": parent, "exact": exact}
