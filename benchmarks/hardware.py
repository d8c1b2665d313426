"""Print `qpu-sim` beside recorded hardware, as a Markdown table: `python -m benchmarks.hardware`."""

import os
import tempfile
from pathlib import Path

import harness

SOLVERS = {"Advantage_6.4": "Advantage 6.4", "Advantage2_1.6": "Advantage2 1.6"}
TIMES = (10, 100, 200, 500)

if __name__ == "__main__":
    print("| Problem | Solver | µs | P_GS, real | simulated | Valleys, real | simulated |\n|" + "---|" * 7)
    for problem, reads in ("n16", 2000), ("n64", 1000):
        folder, samplers = Path(os.environ["HARNESS_TEST_DATA"], "qpu", problem), {}
        for solver in SOLVERS:
            for time in TIMES:
                path = str(folder / f"{solver}_{time:03}us*")
                samplers[f"{solver} {time} real"] = {"plugin": "recorded", "path": path}
                simulated = {"plugin": "qpu-sim", "solver": solver, "anneal_time": time, "reads": reads}
                samplers[f"{solver} {time} simulated"] = simulated
        suite = {"problems": {"file": {"path": str(folder / "bqm.json")}}, "samplers": samplers}
        with tempfile.TemporaryDirectory() as out:
            results = harness.run(suite | {"metrics": {"valleys": {}, "ground_state": {}}}, out, report=False)
        p_gs = results.table("ground_state").set_index("sampler").p_gs
        valleys = results.table("valleys").set_index("sampler").n_lv
        for solver, name in SOLVERS.items():
            for time in TIMES:
                pair = [f"{solver} {time} {kind}" for kind in ("real", "simulated")]
                cells = [problem, name, time, *(f"{share:.3f}" for share in p_gs[pair]), *valleys[pair]]
                print("| " + " | ".join(map(str, cells)) + " |")
