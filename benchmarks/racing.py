"""Times calls against each other, and prints a row of the table of peers."""

import math
import time


def race(*calls, rounds=3):
    """Each call's best time and last result; a first round of ours alone warms its caches."""
    calls[0]()
    times, results = [math.inf] * len(calls), [None] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            results[index] = call()
            times[index] = min(times[index], time.perf_counter() - start)
    return times, results


def row(work, peer, ours, theirs, note=""):
    def shown(seconds):
        unit, factor = next(
            pair
            for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)]
            if seconds * pair[1] >= 1 or pair[1] == 1e9
        )
        return f"{float(f'{seconds * factor:.3g}'):g} {unit}"

    ratio = float(f"{theirs / ours:.3g}")
    print(f"| {work} | {peer} | {shown(ours)} | {shown(theirs)} | {ratio:g}× | {note} |", flush=True)


def energies(*samplesets):
    spreads = [(reads.record.energy.mean(), reads.record.energy.std() / math.sqrt(len(reads))) for reads in samplesets]
    return "mean energy " + ", against ".join(f"{mean:.1f} ± {error:.1f}" for mean, error in spreads)
