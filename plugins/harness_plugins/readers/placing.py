"""Puts recorded reads on a landscape: which column is which variable, and whether their energies fit."""

import dataclasses
import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

import harness
from harness import Array, InputError, Landscape, Reads
from harness_plugins.readers.reads import Recording
from harness_plugins.readers.text import Table, is_number

Labels = Mapping[str, Any] | Sequence[Any] | None
_LIKE_A_COUNT = re.compile(r"count|occur|freq|times|multipl|weight|hits|shots|^n$|^num", re.IGNORECASE)
_FLOAT32 = 2e-7  # of the summed coefficients: either file may have been made in single precision


def _spelt(label: Any) -> str:
    """A label as a table might write it."""
    return str(tuple(label) if isinstance(label, list) else label).replace("'", "")


def _names(recording: Recording, landscape: Landscape, labels: Labels, notes: list[str]) -> Sequence[Any]:
    """What each column is called, once `labels` has been applied."""
    names = recording.labels
    if names is None and not isinstance(recording.values, Table):
        width, written = recording.values.shape[1], landscape.facts.get("as_written", landscape.model)
        fitting = [model.variables for model in (landscape.free, landscape.model, written) if len(model) == width]
        if labels:
            names = list(range(width))
        elif not fitting:
            raise InputError(f"a read has {width} values, but the model has {len(landscape.model)} variables")
        elif "energy" in recording.vectors or width == 1:
            return fitting[0]
        elif len({isinstance(label, str) + 2 * isinstance(label, tuple) for label in fitting[0]}) > 1:
            raise InputError(
                "its columns have no names, and dimod does not sort labels like this model's: list them as `labels`"
            )
        else:
            order = ", ".join(map(repr, fitting[0][:3]))
            notes.append(f"its columns have no names, and are taken to be {order}, …; `labels` sets another order")
            return fitting[0]
    names = list(names or ())
    if isinstance(labels, Mapping):
        if unknown := labels.keys() - set(map(str, names)):
            raise InputError(f"labels: it has no column '{min(unknown)}'")
        return [labels.get(str(name), name) for name in names]
    if labels:
        if len(labels) != len(columns := [at for at, name in enumerate(names) if name is not None]):
            raise InputError(
                f"labels: it lists {len(labels)} variables for {len(columns)} columns; a table maps some of them"
            )
        return [dict(zip(columns, labels, strict=True)).get(at) for at in range(len(names))]
    return names


def _columns(recording: Recording, landscape: Landscape, names: Sequence[Any], notes: list[str]) -> dict[Hashable, int]:
    """The column of each variable that has one. Names in a file are text, in any letter case."""
    variables = landscape.model.variables
    exact, unused = set(variables), set(map(str, landscape.facts.get("as_written", landscape.model).variables))
    spelt = {_spelt(one).lower(): one for one in variables} | {_spelt(one): one for one in variables}
    columns: dict[Hashable, int] = {}
    others = []
    for at, name in enumerate(names):
        text, typed = _spelt(name), not isinstance(recording.values, Table) and isinstance(name, Hashable)
        variable = name if typed and name in exact else spelt.get(text, spelt.get(text.lower().removesuffix(".0")))
        if name is not None and variable is not None and columns.setdefault(variable, at) != at:
            raise InputError(f"variable {variable!r} has two columns")
        if name is not None and variable is None and text not in unused:
            others.append(text)
    if missing := [variable for variable in landscape.free.variables if variable not in columns]:
        advice = f"; if '{others[0]}' and the like are their names there, map them with `labels`" if others else ""
        title = (
            ", and if that line is a title, put # before it"
            if not columns and isinstance(recording.values, Table)
            else ""
        )
        raise InputError(
            f"the reads lack {len(missing)} of the model's variables, such as {missing[0]!r}{advice}{title}"
        )
    for name in others:
        if is_number(name) or not isinstance(recording.values, Table):
            raise InputError(f"the column '{name}' is not one of the model's variables")
        if "num_occurrences" not in recording.vectors and _LIKE_A_COUNT.search(name):
            raise InputError(f"the column '{name}' is not a variable; if it counts the reads, name it num_occurrences")
    if others and "energy" not in recording.vectors:
        notes.append(f"these columns are not variables, and are left out: {', '.join(others[:5])}")
    return columns


def _check_energies(recording: Recording, reads: Reads, energies: Array, notes: list[str]) -> None:
    model, shift = reads.landscape.model, energies - reads.energies
    terms = np.count_nonzero(model.linear) + len(model.couplings)
    written = recording.rounding + 2 * terms * reads.landscape.facts.get("coefficient_rounding", 0)
    slack = _FLOAT32 * (np.abs(model.linear).sum() + np.abs(model.couplings).sum()) + 4 * math.ulp(model.offset)
    # Rounding may not blur the energies' own spread, or reads would fit any model.
    if np.ptp(shift) > slack + min(written, 0.02 * np.ptp(energies)):
        low, high = shift.argmin(), shift.argmax()
        flipped = (
            "; they are its negatives, so check `maximize`"
            if np.ptp(energies + reads.energies) <= slack + written
            else ""
        )
        raise InputError(
            f"its energies belong to another problem: reads {low + 1} and {high + 1} are "
            f"{energies[high] - energies[low]:.10g} apart in the file, "
            f"but {reads.levels[high] - reads.levels[low]:.10g} here{flipped}"
        )
    if abs(shift.mean()) > slack + written + _FLOAT32 * abs(model.offset):
        side = "above" if shift.mean() > 0 else "below"
        notes.append(f"its energies are {abs(shift.mean()):.10g} {side} the model's, which are the ones reported")


def place(recording: Recording, landscape: Landscape, labels: Labels) -> tuple[Reads, list[str]]:
    """The reads on this landscape, row for row, and what had to be assumed."""
    import dimod

    notes: list[str] = []
    columns = _columns(recording, landscape, _names(recording, landscape, labels, notes), notes)
    given, chosen = recording.values, list(columns.values())
    values = (
        given.numbers(chosen)
        if isinstance(given, Table)
        else given
        if len(chosen) == given.shape[1]
        else given[:, chosen]
    )
    low = -1 if (values == -1).any() else 0
    sound = (values == 1) | (values == low)
    if not sound.all():
        row, column = np.unravel_index(sound.argmin(), sound.shape)
        raise InputError(
            f"read {row + 1}: variable {list(columns)[column]!r} is {values[row, column]:g}, not {low} or 1"
        )
    vectors = {"energy": np.zeros(len(values))} | recording.vectors
    samples = (values > 0).view(np.int8), list(columns)
    sampleset = dimod.SampleSet.from_samples(samples, "BINARY", info=recording.info, sort_labels=False, **vectors)
    reads = harness.from_sampleset(landscape, sampleset)
    if "energy" in recording.vectors and len(reads) and not reads.violations:
        _check_energies(recording, reads, recording.vectors["energy"].astype(float), notes)
    return reads if reads.seconds is not None else dataclasses.replace(reads, seconds=math.nan), notes
