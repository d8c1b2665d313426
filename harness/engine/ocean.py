"""`as_dimod`: a free sampler plugin as a dimod sampler."""

import secrets
from pathlib import Path
from typing import Any

import dimod
import numpy as np

from harness.api.paid import PaidSampler
from harness.api.registry import Registry
from harness.api.sampler import ChainedSampler, Request, Sampler
from harness.base.arrays import pack
from harness.base.errors import InputError
from harness.base.keys import seed_from
from harness.engine.sampling import draw
from harness.engine.scratch import memory_store, scratch
from harness.models.landscape import Landscape
from harness.models.model import Model
from harness.models.states import Reads
from harness.suite.validation import validate


class PluginSampler(dimod.Sampler, dimod.Initialized):
    """Its `sample` takes `num_reads`, `seed`, `threads`, the plugin's keys and, if it can chain, `initial_states`."""

    def __init__(self, cls: type[Sampler], settings: dict[str, Any]) -> None:
        if issubclass(cls, PaidSampler) or not cls.repeatable:
            why = (
                "its reads are fixed" if not cls.repeatable else "it costs money, and needs a suite's budget and store"
            )
            raise InputError(f"'{cls.name}' cannot be a dimod sampler: {why}")
        self._cls, self._settings = cls, settings
        self._store = memory_store()  # keeps embeddings between calls
        self._plugin({})

    def _plugin(self, changes: dict[str, Any]) -> Sampler:
        plugin = validate(self._cls, self._settings | changes, Path(), [])
        for key in plugin.references:
            if getattr(plugin, key) is not None:
                raise InputError(f"{key}: it names a sampler of a suite; to start from reads, pass initial_states")
        return plugin

    @property
    def parameters(self) -> dict[str, list[str]]:
        own = [field.alias or name for name, field in self._cls.model_fields.items()]
        names = [
            "num_reads",
            "seed",
            "threads",
            *(name for name in own if name not in ("reads", *self._cls.references)),
        ]
        if isinstance(plugin := self._plugin({}), ChainedSampler) and plugin.takes_starts():
            names += ["initial_states", "initial_states_generator"]
        return {name: [] for name in names}

    @property
    def properties(self) -> dict[str, Any]:
        return {"plugin": self._cls.name, "simulated": self._cls.simulated}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        *,
        num_reads: int | None = None,
        seed: int | None = None,
        threads: int = 1,
        initial_states: Any = None,
        initial_states_generator: str = "random",
        **settings: Any,
    ) -> dimod.SampleSet:
        """One row for each read; equal reads are next to each other."""
        model, starts = Model.from_bqm(bqm), None
        stream = secrets.randbits(63) if seed is None else seed_from(seed)
        if initial_states is not None:
            if "initial_states" not in self.parameters:
                raise InputError(f"'{self._cls.name}' cannot start from initial_states")
            given = self.parse_initial_states(bqm, initial_states, initial_states_generator, num_reads, stream % 2**32)
            order = [given.initial_states.variables.index(variable) for variable in model.variables]
            starts, num_reads = pack(given.initial_states.record.sample[:, order]), given.num_reads
        plugin = self._plugin(settings if num_reads is None else settings | {"reads": num_reads})
        if starts is None and isinstance(plugin, ChainedSampler) and plugin.needs_starts():
            raise InputError(f"with these settings, '{plugin.name}' needs initial_states")
        if not len(model):
            return dimod.SampleSet.from_samples_bqm((np.empty((plugin.reads, 0), np.int8), []), bqm)
        landscape = Landscape(model)
        with scratch(plugin, self._store, threads if plugin.thread_safe else 1) as (context, workers):
            if not plugin.select([landscape]):
                raise InputError(f"'{plugin.name}' does not take this model")
            prepared = plugin.tune(landscape, None, context) or plugin.prepare(landscape, context)

            def chunk(span: range) -> Reads:
                own = None if starts is None else starts[span.start : span.stop]
                return draw(plugin, Request(landscape, len(span), span.start, stream, 0, prepared, own))

            reads = Reads.merge(landscape, workers.each(chunk, plugin.chunks(landscape, range(plugin.reads))))
        merged = reads.sampleset()
        record = np.repeat(merged.record, reads.counts).view(np.recarray)
        record.num_occurrences = 1
        simulated = plugin.simulated or bool(reads.info.get("simulated"))
        return dimod.SampleSet(record, merged.variables, merged.info | {"simulated": simulated}, merged.vartype)


def as_dimod(plugin: str | type[Sampler], /, **settings: Any) -> PluginSampler:
    """Any free sampler plugin, by its name or class, as a `dimod.Sampler`.

    >>> reads = as_dimod("tempering", sweeps=50).sample_ising({"a": 0.5}, {("a", "b"): -1}, num_reads=10, seed=1)
    >>> float(reads.first.energy)
    -1.5
    """
    return PluginSampler(Registry().find("samplers", plugin) if isinstance(plugin, str) else plugin, settings)
