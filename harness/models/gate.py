"""The one gate for whatever a sampler returns."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.base.arrays import Array, pack, words
from harness.base.errors import InputError
from harness.models.landscape import Landscape
from harness.models.model import Model, as_vartype
from harness.models.states import Reads, Valleys

if TYPE_CHECKING:
    import dimod

_INFO_BYTES = 2000


def _align(landscape: Landscape, values: Array, labels: Sequence[Hashable], low: int) -> tuple[Array, Array]:
    """Pack the free variables' columns; also say which rows break a clamp."""
    if values.ndim != 2 or values.shape[1] != len(labels):
        raise InputError(f"the reads have shape {values.shape}, not one row of {len(labels)} values each")
    sound = (values == 1) | (values == low)
    if not sound.all():
        row, column = np.unravel_index(sound.argmin(), sound.shape)
        raise InputError(f"variable {labels[column]!r} is {values[row, column]} in a read, but must be {low} or 1")
    wanted = landscape.free.variables
    if list(labels) == list(wanted):
        return pack(values), np.zeros(len(values), bool)
    column_of = {label: column for column, label in enumerate(labels)}
    missing = [variable for variable in wanted if variable not in column_of]
    if missing:
        raise InputError(f"the reads lack {len(missing)} of the model's variables, such as {missing[0]!r}")
    free = np.take(values, [column_of.pop(variable) for variable in wanted], axis=1)
    unknown = [label for label in column_of if label not in landscape.clamps]
    if unknown:
        raise InputError(f"the reads have a variable {unknown[0]!r} that the model lacks")
    should = np.array([landscape.clamps[label] > 0 for label in column_of], bool)
    return pack(free), ((values[:, list(column_of.values())] > 0) != should).any(axis=1)


def _whole(counts: Array, what: str) -> Array:
    if not (np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))).all():
        raise InputError(f"{what} must be whole and not negative")
    return counts.astype(np.int64)


def _small_json(info: dict[Any, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in info.items():
        try:
            text = json.dumps(value, default=lambda item: item.tolist(), allow_nan=False)
        except (AttributeError, TypeError, ValueError):
            continue  # provenance is a courtesy, and must not fail a job
        if len(text) <= _INFO_BYTES:
            kept[str(name)] = json.loads(text)
    return kept


def from_sampleset(landscape: Landscape, sampleset: dimod.SampleSet, vartype: str | None = None) -> Reads:
    """Align a SampleSet by label, row for row. Its values are of `vartype`; by default, its own."""
    record, info = sampleset.record, dict(sampleset.info)
    low = -1 if as_vartype(vartype or sampleset.vartype) == "SPIN" else 0
    states, violated = _align(landscape, record.sample, sampleset.variables, low)
    counts = _whole(record.num_occurrences, "num_occurrences")
    discarded = int(_whole(np.array(info.pop("discarded", 0)), "info['discarded']"))
    timing = info.get("timing")
    access = timing.get("qpu_access_time") if isinstance(timing, dict) else None
    if access is None:
        info.pop("timing", None)
    breaks = None
    if "chain_break_fraction" in record.dtype.names and counts.any():
        breaks = float(np.average(record.chain_break_fraction, weights=counts))
    seconds = None if access is None else float(access) * 1e-6
    return Reads(landscape, states, counts, discarded, seconds, int(counts[violated].sum()), breaks, _small_json(info))


def admit(landscape: Landscape, returned: Any, asked: int | None) -> Reads:
    """Check `Reads`, a SampleSet or an array of rows against the request; merge equal states.

    Energies are never taken from a sampler: they are computed from the states.
    """
    model = landscape.free
    if isinstance(returned, Reads):
        reads = returned
        states, spare = reads.states, -len(model) % 64
        if states.dtype != np.uint64 or states.shape != (len(reads.counts), words(len(model))):
            raise InputError(f"the packed states are {states.dtype} of shape {states.shape}; make them with pack()")
        if spare and (states[:, -1] >> np.uint64(64 - spare)).any():
            raise InputError(f"the packed states have bits set beyond the {len(model)} variables")
        _whole(reads.counts, "counts")
    elif isinstance(returned, np.ndarray):
        states, _ = _align(landscape, returned, model.variables, model.low)
        reads = Reads(landscape, states, np.ones(len(states), np.int64))
    elif hasattr(type(returned), "record"):
        reads = from_sampleset(landscape, returned, model.vartype)
    else:
        raise InputError(f"the result is a {type(returned).__name__}, not a dimod.SampleSet, an array or Reads")
    if asked is not None and reads.total + reads.discarded != asked:
        raise InputError(
            f"{reads.total} reads came back and {reads.discarded} were reported in info['discarded'], "
            f"but {asked} were asked for"
        )
    if not reads.counts.all():
        kept = reads.counts > 0
        reads = dataclasses.replace(reads, states=reads.states[kept], counts=reads.counts[kept])
    return Reads.merge(landscape, [reads])


def descend(bqm: dimod.BinaryQuadraticModel, sampleset: dimod.SampleSet) -> dimod.SampleSet:
    """The valleys of any reads under the steepest rule, with the hits as `num_occurrences`.

    The `resolved` vector is false for reads that stop on a plateau too large to explore.

    >>> import dimod
    >>> bqm = dimod.BQM({"a": 0.5}, {"ab": -1}, 0, "SPIN")
    >>> valleys = descend(bqm, dimod.ExactSolver().sample(bqm))
    >>> sorted(valleys.data(["energy", "num_occurrences"], name=None))
    [(np.float64(-1.5), np.int64(3)), (np.float64(-0.5), np.int64(1))]
    """
    landscape = Landscape(Model.from_bqm(bqm))
    reads = admit(landscape, from_sampleset(landscape, sampleset), None)
    return Valleys.of(landscape, reads.states, reads.counts).sampleset()
