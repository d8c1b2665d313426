"""Time and peak memory of whole runs, each into an empty results folder."""

import tempfile

import harness
from benchmarks.time_kernels import _Benchmark

GLASS = {"plugin": "spin-glass", "graph": "complete", "size": 8, "couplings": "gaussian"}


def runner(**suite):
    def run():
        with tempfile.TemporaryDirectory() as folder:
            harness.run(suite, folder, workers=1, report=False)

    return run


class Reads(_Benchmark):
    params = ([10**3, 10**6],)
    param_names = ("reads",)

    def prepare(self, reads):
        samplers = {"gibbs": {"reads": reads}, "sa": {"reads": reads // 10, "sweeps": 20}}
        metrics = {"valleys": {}, "misses": {}, "energies": {}, "ground_state": {}}
        return runner(problems={"rbm": {"epochs": 90}}, samplers=samplers, metrics=metrics)


class Verdict(_Benchmark):
    params = ([8, 60],)
    param_names = ("spins",)

    def prepare(self, spins):
        samplers = {"sa": {"sweeps": 5}, "thermal": {"like": "sa"}}
        return runner(problems={"glass": GLASS | {"size": spins}}, samplers=samplers)


class SampledTraining(_Benchmark):
    def prepare(self):
        samplers = {"gibbs": {"reads": 100, "problems": []}}
        return runner(problems={"rbm": {"negative": "gibbs", "epochs": 5, "hidden": 12}}, samplers=samplers)


class TimeToTarget(_Benchmark):
    def prepare(self):
        samplers = {"sa": {"reads": 100, "grid": {"sweeps": [1, 3, 10]}}}
        problems = {"glass": GLASS | {"instances": 30, "size": 30}}
        return runner(problems=problems, samplers=samplers, metrics={"tts": {}})


class Jobs(_Benchmark):
    params = ([10, 1000],)
    param_names = ("jobs",)

    def prepare(self, jobs):
        return runner(
            repeats=jobs,
            problems={"glass": GLASS},
            samplers={"sa": {"reads": 10, "sweeps": 1}},
            metrics={"valleys": {}},
        )
