"""The default annealing schedule, which is measured from the model and ends in a local minimum.

Coefficients mislead where large ones cancel, as a penalty's do. What a flip costs at a local minimum does not.
"""

import functools

import numpy as np

from harness import Array, Landscape, Model, kernels, random_states

# Tuned on one half of benchmarks/zoo.py.
_HOT = 2.0  # β × the stiffest variable's ΔE; a ferromagnet orders here
_COLD = 12.0  # β × a low ΔE
_LOW = 0.05  # that ΔE's quantile
_NEGLIGIBLE = 1e-9  # of the largest ΔE
_FAINT = 1e-3  # of the neighbours' couplings


def _descender(model: Model) -> kernels.Descender:
    return Landscape(model, descent="steepest").descender


def quench(model: Model, states: Array) -> Array:
    """The end of a default schedule: steepest descent, until no flip is downhill."""
    return kernels.quench(_descender(model), states)


def _followers(model: Model) -> Array:
    """The variables that need no annealing: their own field decides them, or no neighbour feels them."""
    spin = model.with_vartype("SPIN")
    coupled = spin.sum_by_variable(np.abs(spin.couplings))
    scale = np.full(len(spin), np.inf)  # the least of these sums among a variable's neighbours
    np.minimum.at(scale, spin.rows, coupled[spin.cols])
    np.minimum.at(scale, spin.cols, coupled[spin.rows])
    return (coupled <= _FAINT * scale) | (np.abs(spin.linear) > coupled)


@functools.lru_cache(maxsize=4)
def default_beta_range(model: Model) -> tuple[float, float]:
    """From a β at which the stiffest variable is still loose, to one that freezes all but the softest."""
    if not (model.linear.any() or model.couplings.any()):
        return 0.1, 1.0
    descender, count = _descender(model), int(np.clip(2**16 // len(model), 2, 32))
    minima = quench(model, random_states(len(model), count, np.random.default_rng(0)))
    costs = kernels.flip_costs(descender.graph, minima)
    costs[costs <= descender.margin] = 0
    leading = costs[:, ~_followers(model)]
    if leading.any():
        costs = leading
    stiffest = costs.mean(axis=0).max()
    low = np.quantile(costs[costs > _NEGLIGIBLE * costs.max()], _LOW)
    return float(_HOT / stiffest), float(_COLD / min(low, stiffest))


def spaced(beta_range: tuple[float, float], steps: int, kind: str = "geometric") -> Array:
    """β at each step, as neal spaces them: a single step is at the cold end."""
    space = np.geomspace if kind == "geometric" else np.linspace
    return np.array(beta_range[1:], float) if steps == 1 else space(*beta_range, steps)
