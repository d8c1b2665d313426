"""Registers the built-in plugins, through the same entry-point group as anyone's."""

import harness
from harness_plugins.metrics.basins import Basins
from harness_plugins.metrics.boltzmann import Boltzmann
from harness_plugins.metrics.classification import Classification
from harness_plugins.metrics.energies import Energies
from harness_plugins.metrics.fairness import Fairness
from harness_plugins.metrics.ground_state import GroundState
from harness_plugins.metrics.images import Images
from harness_plugins.metrics.likelihood import Likelihood
from harness_plugins.metrics.misses import Misses
from harness_plugins.metrics.reach import Reach
from harness_plugins.metrics.tree import Tree
from harness_plugins.metrics.tts import TimeToTarget
from harness_plugins.metrics.valleys import ValleyCounts
from harness_plugins.metrics.verdict import Verdict
from harness_plugins.problems.file import File
from harness_plugins.problems.rbm import Rbm
from harness_plugins.problems.spin_glass import SpinGlass
from harness_plugins.samplers.annealing import Annealing, Neal
from harness_plugins.samplers.any_dimod import AnyDimod, GivenDimod
from harness_plugins.samplers.dwave import DWave
from harness_plugins.samplers.gibbs import Gibbs
from harness_plugins.samplers.qpu_sim import SimulatedQpu
from harness_plugins.samplers.recorded import GivenReads, Recorded
from harness_plugins.samplers.tempering import Tempering
from harness_plugins.samplers.thermal import Thermal
from harness_plugins.samplers.uniform import Uniform


@harness.hookimpl
def harness_problems() -> list[type[harness.Problem]]:
    return [Rbm, File, SpinGlass]


@harness.hookimpl
def harness_samplers() -> list[type[harness.Sampler]]:
    return [Gibbs, Annealing, Neal, Tempering, Thermal, Uniform, AnyDimod, Recorded, DWave, SimulatedQpu]


@harness.hookimpl
def harness_metrics() -> list[type[harness.Metric]]:
    return [
        Verdict,
        TimeToTarget,
        Likelihood,
        Misses,
        ValleyCounts,
        Reach,
        Tree,
        Energies,
        GroundState,
        Fairness,
        Basins,
        Boltzmann,
        Classification,
        Images,
    ]


@harness.hookimpl(trylast=True)
def harness_adapt(name: str, value: object, reads: int) -> harness.Sampler | None:
    if hasattr(type(value), "record"):
        return GivenReads(sampleset=value)
    if isinstance(value, type):
        raise harness.InputError(f"it is a class; pass an object, such as {value.__name__}()")
    return GivenDimod.of(name, value, reads) if hasattr(value, "sample") else None
