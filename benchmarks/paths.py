"""How often the path bounds of `tree` equal the exact merge: `python -m benchmarks.paths`."""

import numpy as np

import harness
from benchmarks.workloads import built
from harness_plugins.metrics.tree.merges import merges

GLASS = {"plugin": "spin-glass", "couplings": "gaussian", "instances": 10}
FAMILIES = {
    "Gaussian 3³ lattice": GLASS | {"size": 3},
    "Gaussian 5² lattice": GLASS | {"size": 5, "dimensions": 2},
    "Gaussian complete 24": GLASS | {"graph": "complete", "size": 24},
    "±1 complete 24": GLASS | {"graph": "complete", "size": 24, "couplings": "pm1"},
    "RBM 26×12": {"plugin": "rbm", "size": 4, "hidden": 12, "epochs": 300, "grid": {"seed": list(range(10))}},
}

if __name__ == "__main__":
    for name, problem in FAMILIES.items():
        excesses = []
        for model in built(problem):
            landscape, states = (
                harness.Landscape(model),
                harness.random_states(len(model), 10**5, np.random.default_rng(0)),
            )
            valleys = harness.Valleys.of(landscape, states, np.ones(len(states), int)).certain
            minima = valleys.states[np.argsort(valleys.levels)[:100]]
            bounds, exact = (merges(landscape, minima, flooded, 1) for flooded in (0, 10**7))
            excesses += (bounds["level"] - exact["level"])[exact["exact"]][1:].tolist()
        equal = np.mean(np.abs(excesses) < 1e-9)
        print(f"{name}: {equal:.0%} of {len(excesses)} bounds are exact; the least excess is {min(excesses):.1g}")
