"""An RBM's log Z by annealed importance sampling, checked by a reverse run (Burda, Grosse and Salakhutdinov, 2015)."""

import math

import numpy as np

from harness import Array, Model, Record, kernels, pack, random_states, seed_from

CHAINS = 256
_FIRST_STEPS, _LONGER = 1000, 4
_PRECISION = 0.025  # nats, at which lengthening stops
_LEAST_EFFECTIVE = 16  # chains; with fewer, the spread of the weights says nothing about the error


def _log_mean(logs: Array) -> tuple[float, float]:
    """Of the weights, with its standard error; infinite if a few of them hold all the mass."""
    weights = np.exp(logs - logs.max())
    effective = weights.sum() ** 2 / (weights @ weights)
    error = weights.std(ddof=1) / weights.mean() / math.sqrt(len(logs)) if effective >= _LEAST_EFFECTIVE else math.inf
    return float(logs.max() + math.log(weights.mean())), float(error)


def forward(model: Model, steps: int, seed: int) -> tuple[float, float]:
    """From uniform states to the model."""
    binary, starts = model.with_vartype("BINARY"), random_states(len(model), CHAINS, np.random.default_rng(seed))
    ratio, error = _log_mean(kernels.importance_weights(binary.rbm_arrays(), np.linspace(0, 1, steps), starts, seed))
    return ratio + len(model) * math.log(2) - binary.offset, error


def _reverse(model: Model, patterns: Array, steps: int, seed: int) -> tuple[float, float]:
    """From the patterns, which lie in the valleys that a forward run is most likely to miss."""
    binary, chosen = model.with_vartype("BINARY"), np.random.default_rng(seed).choice(patterns, CHAINS)
    starts = pack(np.pad(chosen, [(0, 0), (0, len(model) - chosen.shape[1])]))
    betas = np.concatenate([np.ones(steps // 10), np.linspace(1, 0, steps)])
    ratio, error = _log_mean(kernels.importance_weights(binary.rbm_arrays(), betas, starts, seed))
    return len(model) * math.log(2) - ratio - binary.offset, error


def log_z(model: Model, patterns: Array, most_steps: int, seed: int) -> Record:
    """Runs are lengthened until they are precise and agree. If they never agree, the value is NaN."""
    steps = min(_FIRST_STEPS, most_steps)
    while True:
        value, error = forward(model, steps, seed_from(seed, steps))
        is_last = steps >= most_steps
        if is_last or error <= _PRECISION:
            check, check_error = _reverse(model, patterns, steps, seed_from(seed, -steps))
            if abs(value - check) <= 3 * math.hypot(error, check_error) < math.inf:
                return {"log_z": value, "log_z_error": error, "steps": steps}
        if is_last:
            return {"log_z": math.nan, "log_z_error": math.nan, "steps": steps}
        steps = min(most_steps, steps * _LONGER)
