"""dimod samplers on the harness's kernels, for any Ocean program."""

import difflib
import itertools
import numbers
import secrets
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dimod
import numpy as np

from harness import Array, Model, Workers, kernels, limits, pack, unpack
from harness_plugins import chains, schedule

_BRIEF = 1e7  # updates that are not worth a thread


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"'{name}' should be an integer, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"'{name}' should be from {least} to {most}, not {value}")
    return int(value)


def _batches(total: int, size: int, step: int, growing: bool) -> Iterator[range]:
    """Growing batches start at one read, or one vector of bits, and stay a small share of those done."""
    first, least = 0, step if step == kernels.BIT_CHAINS else 16
    while first < total:
        count = size
        if growing:
            count = min(size, least * (1 + first // (8 * least))) if first or least > 16 else 1
        yield range(first, min(total, first + count))
        first += count


class _ChainSampler(dimod.Sampler, dimod.Initialized):
    _keywords: tuple[str, ...]

    @property
    def parameters(self) -> dict[str, list[str]]:
        shared = ("num_reads", "num_sweeps", "seed", "threads", "initial_states", "initial_states_generator")
        return {name: [] for name in shared + self._keywords}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def _set_aside(self, unknown: dict[str, Any]) -> None:
        """Warn of other samplers' arguments, as neal does. A misspelling of one of ours would change the reads."""
        for name in unknown:
            if meant := difflib.get_close_matches(name, self.parameters, n=1, cutoff=0.85):
                raise TypeError(f"{type(self).__name__} has no argument '{name}'; did you mean '{meant[0]}'?")
            warnings.warn(f"Ignoring unknown kwarg: {name!r}", dimod.exceptions.SamplerUnknownArgWarning, stacklevel=3)

    def _run(
        self,
        bqm: dimod.BinaryQuadraticModel,
        model: Model,
        betas: Array,
        heat_bath: bool,
        *,
        num_reads: int | None,
        seed: int | None,
        threads: int,
        initial: tuple[Any, str],
        interrupt: Callable[[], bool] | None = None,
        quench: bool = False,
    ) -> tuple[Array, Array]:
        """The reads' values and energies."""
        seed = secrets.randbits(63) if seed is None else _whole("seed", seed, 0, 2**63 - 1)
        total = 1 if num_reads is None else _whole("num_reads", num_reads, 1, limits.READS)
        starts = None
        if initial[0] is not None or initial[1] != "random":
            given = self.parse_initial_states(bqm, *initial, num_reads=num_reads, seed=seed % 2**32).initial_states
            starts = pack(np.take(given.record.sample, [given.variables.index(v) for v in model.variables], axis=1))
            total = len(starts)
        if not len(model):
            return np.empty((total, 0), np.int8), np.full(total, model.offset)
        laid_out = chains.Chains(model)
        step = laid_out.step(total)
        size = min(laid_out.chunk_size(len(betas)), step * -(-total // (step * _whole("threads", threads, 1, 1024))))

        def run(reads: range) -> tuple[Array, Array]:
            states = laid_out.run(betas, seed, reads, total, heat_bath=heat_bath, starts=starts)
            if quench:
                states = schedule.quench(model, states)
            return states, model.energies(states)

        parts = []
        with Workers(threads) as workers:

            def results() -> Iterator[tuple[Array, Array]]:
                """Long batches run on other threads, since a kernel on this one would hold up Ctrl-C."""
                batches = _batches(total, size, step, bool(interrupt))
                while wave := list(itertools.islice(batches, threads if interrupt else None)):
                    updates = sum(map(len, wave)) * len(betas) * (len(model) + len(model.couplings) / 20)
                    yield from map(run, wave) if updates < _BRIEF else workers.each(run, wave)

            for states, levels in results():
                # As in neal, the function is asked once after each read.
                stop = next((i + 1 for i in range(len(states)) if interrupt()), None) if interrupt else None
                parts.append((states[:stop], levels[:stop]))
                if stop:
                    break
        states, levels = map(np.concatenate, zip(*parts, strict=True))
        return unpack(states, len(model), model.low), levels + model.offset

    @staticmethod
    def _sampleset(model: Model, values: Array, energies: Array, info: dict[str, Any]) -> dimod.SampleSet:
        return dimod.SampleSet.from_samples((values, model.variables), model.vartype, energies, info, sort_labels=False)


def _betas(
    model: Model, kind: str, beta_range: Any, custom: Any, num_sweeps: int | None, per_beta: int
) -> tuple[Array, Any]:
    """β for each sweep, and the range to report, by neal's rules."""
    per_beta = _whole("num_sweeps_per_beta", per_beta, 1, limits.SWEEPS)
    if kind not in ("geometric", "linear", "custom"):
        raise ValueError(f"'beta_schedule_type' should be 'geometric', 'linear' or 'custom', not {kind!r}")
    if (kind == "custom") != (custom is not None):
        raise ValueError("give 'beta_schedule' if, and only if, 'beta_schedule_type' is 'custom'")
    if kind == "custom":
        betas = np.array(custom, float)
        if betas.ndim != 1 or not (betas >= 0).all():
            raise ValueError("'beta_schedule' should be a sequence of numbers that are not negative")
        if num_sweeps not in (None, len(betas) * per_beta):
            raise ValueError("'num_sweeps' should be None, or agree with 'beta_schedule' and 'num_sweeps_per_beta'")
        if beta_range is not None and (beta_range[0], beta_range[-1]) != (betas[0], betas[-1]):
            raise ValueError("'beta_range' should be None, or the ends of 'beta_schedule'")
    else:
        steps, rest = divmod(
            _whole("num_sweeps", 1000 if num_sweeps is None else num_sweeps, 0, limits.SWEEPS), per_beta
        )
        if rest:
            raise ValueError("'num_sweeps' should be divisible by 'num_sweeps_per_beta'")
        beta_range = list(schedule.default_beta_range(model)) if beta_range is None else beta_range
        if len(beta_range) != 2 or not all(0 <= beta < np.inf for beta in beta_range):
            raise ValueError("'beta_range' should be two finite numbers that are not negative")
        if kind == "geometric" and steps != 1 and min(beta_range) == 0:
            raise ValueError("'beta_range' cannot hold zero for a geometric schedule")
        betas = schedule.spaced((beta_range[0], beta_range[1]), steps, kind)
    return np.repeat(betas, per_beta), beta_range


class AnnealingSampler(_ChainSampler):
    """Simulated annealing with the arguments of `dwave.samplers.SimulatedAnnealingSampler` (neal).

    >>> reads = AnnealingSampler().sample_ising({"a": 0.5}, {("a", "b"): -1}, num_reads=10, seed=1)
    >>> float(reads.first.energy)
    -1.5
    """

    _keywords = (
        "beta_range",
        "num_sweeps_per_beta",
        "beta_schedule_type",
        "beta_schedule",
        "interrupt_function",
        "randomize_order",
        "proposal_acceptance_criteria",
    )

    @property
    def properties(self) -> dict[str, Any]:
        return {"beta_schedule_options": ("linear", "geometric", "custom")}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        beta_range: Sequence[float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str = "geometric",
        seed: int | None = None,
        interrupt_function: Callable[[], bool] | None = None,
        beta_schedule: Sequence[float] | None = None,
        initial_states: Any = None,
        initial_states_generator: str = "random",
        randomize_order: bool = False,
        proposal_acceptance_criteria: str = "Metropolis",
        *,
        threads: int = 1,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """Anneal `bqm`. The reads do not depend on `threads`.

        Only the default schedule differs from neal's: it is measured from the model, and ends with a quench.
        """
        start = time.perf_counter_ns()
        self._set_aside(unknown)
        if randomize_order:
            raise ValueError("'randomize_order' cannot be honoured: chains share vector lanes, and so one order")
        rule = str(proposal_acceptance_criteria).lower()
        if rule not in ("metropolis", "gibbs"):
            raise ValueError("'proposal_acceptance_criteria' should be 'Metropolis' or 'Gibbs'")
        if interrupt_function is not None and not callable(interrupt_function):
            raise TypeError("'interrupt_function' should be a callable")
        model, by_default = Model.from_bqm(bqm), beta_range is None and beta_schedule is None
        betas, beta_range = _betas(
            model, beta_schedule_type, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta
        )
        ready = time.perf_counter_ns()
        reads = self._run(
            bqm,
            model,
            betas,
            rule == "gibbs",
            num_reads=num_reads,
            seed=seed,
            threads=threads,
            initial=(initial_states, initial_states_generator),
            interrupt=interrupt_function,
            quench=by_default and len(betas) > 0,
        )
        sampled = time.perf_counter_ns()
        result = self._sampleset(model, *reads, {"beta_range": beta_range, "beta_schedule_type": beta_schedule_type})
        result.info["timing"] = {
            "preprocessing_ns": ready - start,
            "sampling_ns": sampled - ready,
            "postprocessing_ns": time.perf_counter_ns() - sampled,
        }
        return result


class GibbsSampler(_ChainSampler):
    """Heat-bath chains at one temperature, with block updates on a bipartite graph.

    There, a sweep updates the side without the first variable (an RBM's hidden layer), then the other.

    >>> len(GibbsSampler().sample_qubo({(0, 1): -1}, num_reads=5, num_sweeps=10, beta=2))
    5
    """

    _keywords = ("beta",)

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        *,
        num_reads: int | None = None,
        num_sweeps: int = 1000,
        beta: float = 1.0,
        seed: int | None = None,
        threads: int = 1,
        initial_states: Any = None,
        initial_states_generator: str = "random",
        **unknown: Any,
    ) -> dimod.SampleSet:
        """Return the last state of `num_reads` independent chains."""
        self._set_aside(unknown)
        if not beta >= 0:
            raise ValueError(f"'beta' should not be negative, but is {beta}")
        model, betas = Model.from_bqm(bqm), np.full(_whole("num_sweeps", num_sweeps, 0, limits.SWEEPS), float(beta))
        initial = initial_states, initial_states_generator
        reads = self._run(bqm, model, betas, True, num_reads=num_reads, seed=seed, threads=threads, initial=initial)
        return self._sampleset(model, *reads, {"beta": beta})
