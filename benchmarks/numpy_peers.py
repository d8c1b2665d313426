"""What a careful NumPy user would write: float32, in place, in batches that stay in cache.

Run as a script, it counts the valleys of Gibbs reads: `python numpy_peers.py rbm.npz READS`.
"""

import sys

import numpy as np

BATCH = 1000


def _sigmoid(drive, bias):
    drive += bias
    np.negative(drive, out=drive)
    np.exp(drive, out=drive)
    drive += 1
    return np.reciprocal(drive, out=drive)


def _draw(chances, rng):
    return np.less(rng.random(chances.shape, np.float32), chances, out=np.empty_like(chances))


def gibbs(layers, v, k, rng):
    weights, visible_bias, hidden_bias = layers
    transposed = np.ascontiguousarray(weights.T)
    for _ in range(k):
        h = _draw(_sigmoid(v @ weights, hidden_bias), rng)
        v = _draw(_sigmoid(h @ transposed, visible_bias), rng)
    return v, h


def block_descent(layers, v):
    weights, visible_bias, hidden_bias = layers
    v, h, moving = v.copy(), np.empty((len(v), len(hidden_bias)), np.float32), np.arange(len(v))
    while len(moving):
        before = v[moving]
        h[moving] = hidden = (before @ weights > -hidden_bias).astype(np.float32)
        v[moving] = after = hidden @ weights.T > -visible_bias
        moving = moving[(after != before).any(axis=1)]
    return v, h


def train(patterns, epochs, rng):
    weights = rng.normal(0, 0.01, (patterns.shape[1],) * 2).astype(np.float32)
    visible_bias, hidden_bias = np.zeros((2, len(weights)), np.float32)
    for _ in range(epochs):
        for data in np.split(rng.permutation(patterns), len(patterns) // 20):
            chances = first = _sigmoid(data @ weights, hidden_bias)
            for _ in range(5):
                v = _draw(_sigmoid(_draw(chances, rng) @ weights.T, visible_bias), rng)
                chances = _sigmoid(v @ weights, hidden_bias)
            weights += 0.05 * ((data.T @ first - v.T @ chances) / 20 - 0.001 * weights)
            np.clip(weights, -1, 1, out=weights)
            visible_bias += 0.05 * (data - v).mean(axis=0)
            hidden_bias += 0.05 * (first - chances).mean(axis=0)
    return weights


def log_z(layers, steps, chains, rng):
    """Annealed importance sampling from uniform states, with the weights from the drives that a step has anyway."""
    weights, visible_bias, hidden_bias = layers
    transposed, logs = np.ascontiguousarray(weights.T), np.zeros(chains)
    v, h = (rng.integers(2, size=(chains, size)).astype(np.float32) for size in weights.shape)
    for beta in np.linspace(0, 1, steps, dtype=np.float32)[1:]:
        drive = v @ weights
        logs += np.einsum("ij,ij->i", drive, h) + v @ visible_bias + h @ hidden_bias
        h = _draw(_sigmoid(np.multiply(drive, beta, out=drive), beta * hidden_bias), rng)
        drive = h @ transposed
        v = _draw(_sigmoid(np.multiply(drive, beta, out=drive), beta * visible_bias), rng)
    return np.logaddexp.reduce(logs / (steps - 1)) - np.log(chains) + sum(weights.shape) * np.log(2)


def warm(layers, minimum, temperature, escapes, rng):
    """Metropolis walkers in one batch, each checked by descent after a flip; returns the mean escape time."""
    weights, visible_bias, hidden_bias = layers
    visible, size = len(weights), len(minimum)
    couplings = np.zeros((size, size), np.float32)
    couplings[:visible, visible:], couplings[visible:, :visible] = weights, weights.T
    states = np.tile(minimum.astype(np.float32), (escapes, 1))
    drives, attempts = states @ couplings + np.concatenate([visible_bias, hidden_bias]), 0
    while len(states):
        attempts += len(states)
        rows, units = np.arange(len(states)), rng.integers(size, size=len(states))
        signs = 1 - 2 * states[rows, units]
        rows = rows[-signs * drives[rows, units] <= temperature * rng.standard_exponential(len(rows), np.float32)]
        if len(rows):
            states[rows, units[rows]] += signs[rows]
            drives[rows] += signs[rows, None] * couplings[units[rows]]
            left = rows[(block_descent(layers, states[rows, :visible])[0] != minimum[:visible]).any(axis=1)]
            if len(left):
                states, drives = np.delete(states, left, axis=0), np.delete(drives, left, axis=0)
    return attempts / size / escapes


def valleys(layers, batches):
    """The distinct valleys of batches of visible states, with their hits."""
    ends = (np.hstack(block_descent(layers, batch.astype(np.float32))) for batch in batches)
    rows = np.concatenate([np.packbits(end > 0, axis=1) for end in ends])
    return np.unique(rows.view(f"V{rows.shape[1]}"), return_counts=True)


def count_valleys(path, reads):
    saved, rng = np.load(path), np.random.default_rng(0)
    layers, patterns = [saved[name] for name in ("weights", "visible_bias", "hidden_bias")], saved["patterns"]
    starts = (patterns[np.arange(first, first + BATCH) % len(patterns)] for first in range(0, reads, BATCH))
    return len(valleys(layers, (gibbs(layers, start.astype(np.float32), 1, rng)[0] for start in starts))[0])


if __name__ == "__main__":
    print(count_valleys(sys.argv[1], int(sys.argv[2])))
