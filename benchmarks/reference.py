"""Copy the tables that docs/reproduction.md rests on into results/reference: `python -m benchmarks.reference [OUT]`."""

import shutil
import sys
from pathlib import Path

import harness

REFERENCE = Path(__file__).parents[1] / "results" / "reference"
# Each table, and which of its rows to keep.
TABLES = {
    "qpu-vs-gibbs": {
        **dict.fromkeys(["classification", "ground_state", "self_misses", "valleys", "verdicts"]),
        "images": "rank == 0",
        "misses": "sampler.str.contains('k=1,') or other.str.contains('k=1,') or sampler == 'boltzmann'",
        "energies": "sampler == 'qpu[reads=10000]' and other == 'gibbs[k=1,reads=10000]' and repeat == 0",
    },
    "qpu-vs-annealing": {
        **dict.fromkeys(["misses", "valleys", "verdicts"]),
        "basins": "found_by.str.contains('qpu') or (found_by.str.contains('twin') and epoch == 1400)",
        "basin_ratios": "other_reads == 10_000_000",
        "energies": "sampler == 'qpu' and other_reads == 1_000_000",
    },
    "hardware": {"verdicts": None},
}
COLUMNS = {"basins": ["epoch", "found_by", "barrier", "barrier_exact", "e_act", "n_states", "width", "dos"]}

if __name__ == "__main__":
    out = Path(sys.argv[1] if sys.argv[1:] else "results")
    for run, tables in TABLES.items():
        results = harness.load(out / run)
        for name, rows in tables.items():
            table = results.table(name).query(rows) if rows else results.table(name)
            table.to_csv(REFERENCE / run / f"{name}.csv", columns=COLUMNS.get(name), index=False, float_format="%.5g")
    shutil.copy(out / "qpu-vs-gibbs" / "figures" / "verdict-controls.png", REFERENCE)
