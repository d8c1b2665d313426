"""Time and peak memory of each kernel, small and large. `setup` compiles, so no timing includes that."""

import math

import numpy as np

import harness
from benchmarks.workloads import annealed, model, random_values, valleys_of
from harness import kernels
from harness_plugins.chains import Chains
from harness_plugins.metrics import reach
from harness_plugins.metrics.likelihood import ais
from harness_plugins.metrics.tree.merges import merges
from harness_plugins.schedule import default_beta_range, spaced


class _Benchmark:
    """A subclass's `prepare` returns the call to measure."""

    version = "1"
    timeout = 600

    def setup(self, *parameters):
        self.call = self.prepare(*parameters)
        self.call()

    def time_call(self, *_):
        self.call()

    def peakmem_call(self, *_):
        self.call()


class Sweeps(_Benchmark):
    """Whichever kernel suits the model and the number of reads."""

    version = "4"
    params = (
        [
            "RBM 74×74",
            "RBM 794×500",
            "3D lattice",
            "complete 256",
            "Gaussian lattice",
            "Gaussian complete 190",
            "Gaussian Zephyr 12",
        ],
        [1, 512],
        [False, True],
    )
    param_names = ("model", "reads", "heat_bath")

    def prepare(self, name, reads, heat_bath):
        chains, betas = Chains(model(name)), spaced(default_beta_range(model(name)), 50)
        return lambda: chains.run(betas, 1, range(reads), reads, heat_bath=heat_bath)


class Schedule(_Benchmark):
    params = (["RBM 74×74", "Pegasus 16", "complete 1,000"],)
    param_names = ("model",)

    def prepare(self, name):
        return lambda: default_beta_range.__wrapped__(model(name))


class Tempering(_Benchmark):
    params = (["3D lattice", "Pegasus 16"],)
    param_names = ("model",)

    def prepare(self, name):
        graph = Chains(model(name)).graph
        return lambda: kernels.temper(graph, np.geomspace(0.3, 5, 16), 100, 1, range(8))


class Rotors(Tempering):
    def prepare(self, name):
        graph, s = Chains(model(name)).graph, np.linspace(0, 1, 100)
        return lambda: kernels.sweep_rotors(graph, 10 * (1 - s), 10 * s, 1, range(128), True)


class Training(_Benchmark):
    params = ([74, 500],)
    param_names = ("units",)

    def prepare(self, units):
        rng = np.random.default_rng(0)
        start = rng.normal(0, 0.01, (units, units)), np.zeros(units), np.zeros(units)
        patterns, recipe = (
            harness.pack(rng.integers(2, size=(1000, units))),
            kernels.Recipe(5, 20, 0.05, 0.001, 1.0, 0.0),
        )
        return lambda: kernels.train(start, patterns, recipe, 1, range(250))


class Importance(_Benchmark):
    params = (["RBM 74×74", "RBM 794×500"],)
    param_names = ("model",)

    def prepare(self, name):
        return lambda: ais.forward(model(name), 200, 1)


class Descent(_Benchmark):
    params = (["RBM 74×74 block", "RBM 74×74 steepest", "RBM 794×500 block", "Pegasus 16 steepest"],)
    param_names = ("landscape",)

    def prepare(self, title):
        name, _, rule = title.rpartition(" ")
        descender, states = (
            harness.Landscape(model(name), descent=rule).descender,
            harness.pack(random_values(model(name), 1000)),
        )
        return lambda: kernels.descend(descender, states)


class Energies(_Benchmark):
    params = (["RBM 74×74", "Pegasus 16"],)
    param_names = ("model",)

    def prepare(self, name):
        states = harness.pack(random_values(model(name), 2000))
        return lambda: model(name).energies(states)


class Deduplication(_Benchmark):
    params = ([10**3, 10**6],)
    param_names = ("rows",)

    def prepare(self, rows):
        states = np.random.default_rng(0).integers(round(rows ** (1 / 3)), size=(rows, 3), dtype=np.uint64)
        return lambda: kernels.unique_rows(states)


class Deals(Deduplication):
    params = ([100, 10_000],)

    def prepare(self, rows):
        return lambda: kernels.deal(np.full(rows, 3), np.full(999, rows), 1)


class Reach(_Benchmark):
    params = ([200, 4000],)
    param_names = ("reads",)

    def prepare(self, reads):
        landscape, ends = harness.Landscape(model("Pegasus 16")), annealed("Pegasus 16", 2 * reads)
        return lambda: reach.curves(landscape, ends[:reads], ends[reads:], 1)


class Flooding(_Benchmark):
    params = (["RBM 74×74", "RBM 794×500"],)
    param_names = ("model",)

    def prepare(self, name):
        landscape, minima = valleys_of(model(name), 20)
        return lambda: [kernels.barrier(landscape.descender, minimum, 1000) for minimum in minima]


class Tree(Flooding):
    params = (["RBM 74×74", "Gaussian lattice"],)

    def prepare(self, name):
        landscape, minima = valleys_of(model(name), 30)
        return lambda: merges(landscape, minima[np.argsort(landscape.free.energies(minima))], 10_000, 1)


class Warming(Flooding):
    def prepare(self, name):
        landscape, minima = valleys_of(model(name), 3)
        return lambda: [kernels.Warming(landscape.descender, one, 0).walk(0.2, -1, 5000, math.inf, 1) for one in minima]


class Enumeration(_Benchmark):
    params = ([10, 20], ["search", "weigh"])
    param_names = ("hidden", "kernel")

    def prepare(self, hidden, kernel):
        rng = np.random.default_rng(0)
        rbm = harness.Model.from_rbm(rng.normal(size=(74, hidden)), rng.normal(size=74), rng.normal(size=hidden))
        split = kernels.make_split(harness.Landscape(rbm).descender, np.arange(len(rbm)) >= 74)
        return lambda: getattr(kernels, kernel)(split, range(2**hidden), *[10**5] * (kernel == "search"))
