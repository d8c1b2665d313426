"""Files of reads: serialised SampleSets, pandas' CSV of one, and plain rows of states."""

from __future__ import annotations

import csv
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness import Array, InputError, Model, limits
from harness_plugins.inputs import Lines, arrays_of, is_json, is_number, json_of, reading, text_of

if TYPE_CHECKING:
    import dimod

_VECTORS = ("energy", "num_occurrences", "chain_break_fraction")
_ALIASES = {
    "energies": "energy",
    "count": "num_occurrences",
    "counts": "num_occurrences",
    "occurrences": "num_occurrences",
}


@dataclass(frozen=True)
class Recording:
    path: Path | str
    values: Array
    labels: Sequence[Hashable] | None = None
    """None for rows in the model's own order."""
    vectors: dict[str, Array] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)
    rounding: float = 0.0
    """How far two energies' difference may be off through the way they were written."""
    from_text: bool = False

    @property
    def energies(self) -> Array | None:
        return self.vectors.get("energy")

    @property
    def counts(self) -> Array:
        return self.vectors.get("num_occurrences", np.ones(len(self.values), np.int64))

    @property
    def total(self) -> int:
        """The reads, discarded ones included."""
        return int(self.counts.sum()) + int(self.info.get("discarded", 0))

    def sampleset(self, model: Model, free: Model) -> dimod.SampleSet:
        """The reads under the model's labels. Spin and binary values both read as off and on."""
        import dimod

        values, labels = self.values, self.labels
        if labels is None:
            labels = (free if values.shape[1] == len(free) else model).variables
            if values.shape[1] != len(labels):
                raise InputError(f"a read has {values.shape[1]} values, but the model has {len(model)} variables")
        elif self.from_text:
            known = {str(variable).lower(): variable for variable in model.variables}
            known |= {str(variable): variable for variable in model.variables}
            names = [known.get(str(label), known.get(str(label).lower().removesuffix(".0"))) for label in labels]
            if all(name is None for name in names):
                raise InputError("its header names none of the model's variables; put # before a title")
            # A SampleSet's table may have other vectors. In any other table, one could hold the counts.
            whole = {"energy", "num_occurrences"} <= self.vectors.keys()
            keep = [i for i, name in enumerate(names) if name is not None]
            for i, label in enumerate(labels):
                if names[i] is None and (not whole or i < keep[-1] or is_number(str(label))):
                    others = ", ".join(_VECTORS)
                    raise InputError(f"the column '{label}' is not one of the model's variables, or {others}")
            values, labels = values[:, keep], [names[i] for i in keep]
        if len(set(labels)) < len(labels):
            raise InputError("a variable has two columns")
        low = -1 if (values == -1).any() else 0
        sound = (values == 1) | (values == low)
        if not sound.all():
            row, column = np.unravel_index(sound.argmin(), sound.shape)
            raise InputError(f"read {row + 1}: variable {labels[column]!r} is {values[row, column]:g}, not {low} or 1")
        vectors = {"energy": np.zeros(len(values))} | self.vectors
        samples = (values > 0).astype(np.int8), list(labels)
        return dimod.SampleSet.from_samples(samples, "BINARY", info=self.info, sort_labels=False, **vectors)


def _from_json(path: Path, document: Any) -> Recording:
    import dimod

    if not isinstance(document, dict) or document.get("type") != "SampleSet":
        raise InputError("this JSON is not a serialised dimod SampleSet")
    limits.check_model(document["num_variables"], 0)
    reads = dimod.SampleSet.from_serializable(document)
    if reads.record.sample.shape != (document["num_rows"], document["num_variables"]):
        raise InputError(f"num_rows and num_variables disagree with the {reads.record.sample.shape} values in it")
    return from_sampleset(path, reads)


def from_sampleset(path: Path | str, reads: dimod.SampleSet) -> Recording:
    vectors = {name: reads.record[name] for name in _VECTORS if name in reads.record.dtype.names}
    energies = vectors["energy"]
    precision = np.finfo(energies.dtype if energies.dtype.kind == "f" else np.float64).eps
    rounding = float(16 * precision * np.abs(energies).max(initial=0))
    return Recording(path, reads.record.sample, list(reads.variables), vectors, reads.info, rounding)


def _rounding(cells: list[str], energies: Array) -> float:
    """A spreadsheet writes only the digits that it shows. Those may not blur the energies' own spread."""
    mantissas = [cell.strip().lower().replace(",", ".").partition("e")[0] for cell in cells]
    digits = max(len(re.sub(r"\D", "", mantissa).lstrip("0")) for mantissa in mantissas)
    last_place = float(np.abs(energies).max()) * 10.0 ** (1.3 - min(digits, 15))
    return min(last_place, 0.02 * float(np.ptp(energies))) if (energies % 0.5).any() else 0.0


def _from_named_columns(path: Path, text: str, header_line: int, delimiter: str) -> Recording:
    lines = [line if not line.lstrip().startswith("#") else "" for line in text.splitlines()[header_line:]]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    names = [name.strip() for name in next(reader)]
    # A column without a name is pandas' index, or a spreadsheet's padding.
    kept = [i for i, name in enumerate(names) if name and not re.fullmatch(r"unnamed: \d+|index", name.lower())]
    vector_at = {}
    for i in kept:
        plain = names[i].lower().replace(" ", "_")
        if (vector := _ALIASES.get(plain, plain)) in _VECTORS:
            vector_at[vector] = i
    rows, written = [], []
    for cells in reader:
        if not "".join(cells).strip():
            continue
        place = f"line {header_line + reader.line_num}"
        if len(cells) <= kept[-1] or "".join(cells[len(names) :]).strip():
            raise InputError(f"{place}: it has {len(cells)} cells, but the header has {len(names)}")
        try:
            rows.append(np.array([cells[i] for i in kept], np.float64))
        except ValueError:
            rows.append(np.array([_cell(cells[i], names[i], place, delimiter) for i in kept]))
        written += [cells[vector_at["energy"]]] if "energy" in vector_at else []
    if not rows:
        raise InputError("there are no reads below the header")
    table = np.array(rows)
    vectors = {name: table[:, kept.index(i)] for name, i in vector_at.items()}
    columns = [position for position, i in enumerate(kept) if i not in vector_at.values()]
    rounding = _rounding(written, vectors["energy"]) if written else 0.0
    return Recording(path, table[:, columns], [names[kept[i]] for i in columns], vectors, {}, rounding, True)


def _cell(cell: str, name: str, place: str, delimiter: str) -> float:
    text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in ("true", "false"):
        return float(text == "true")
    if delimiter != "," and (name.lower() == "energy" or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)):
        text = text.replace(",", ".")  # energies are checked against the model, so a wrong guess is refused
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{place}, column '{name}': '{cell:.40}' is not a plain number") from None


def _from_text(path: Path, text: str) -> Recording:
    """The header, if there is one, is the first line of full width that is not all 0, 1 and −1."""
    rows = [(i, line) for i, line in enumerate(text.splitlines()) if line.strip(' \t,;"') and line.lstrip()[0] != "#"]
    if not rows:
        raise InputError("there are no reads in it")
    last = rows[-1][1].strip()
    if re.fullmatch(r"[01]{2,}", last):  # bit strings
        return Recording(
            path, Lines(re.sub(r"(?m)^\s*?[01]+[ \t\r]*$", lambda bits: " ".join(bits[0]), text)).whole_table()
        )
    delimiter = next((mark for mark in ";\t," if mark in last), " ")

    def cells(line: str) -> list[str]:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if cell.strip()
        ]

    width = len(cells(last))
    for position, line in rows:
        found = cells(line)
        states = all(is_number(cell) and float(cell.replace(",", ".")) in (-1, 0, 1) for cell in found)
        if len(found) == width and states:
            break
        indexed = len(found) == width - 1 and line.lstrip(' "').startswith(delimiter)
        if (len(found) == width or indexed) and len(set(found)) == len(found) and position != rows[-1][0]:
            return _from_named_columns(path, text, position, delimiter)
    return Recording(path, Lines(text).whole_table())


def read_recordings(path: Path) -> list[Recording]:
    with reading(path) as data:
        if is_json(data):
            document = json_of(data)
            found = [_from_json(path, one) for one in (document if isinstance(document, list) else [document])]
        elif data.startswith(b"\x93NUMPY"):
            array = arrays_of(data)
            names = array.dtype.names or ()  # a SampleSet's record
            values = np.atleast_2d(array["sample"] if names else array)
            if values.ndim != 2 or values.dtype.kind not in "biuf":
                raise InputError(
                    f"expected one row of numbers for each read, not {values.dtype} of shape {values.shape}"
                )
            found = [Recording(path, values, None, {name: array[name] for name in _VECTORS if name in names})]
        else:
            try:
                found = [_from_text(path, text_of(data))]
            except csv.Error as error:
                raise InputError(f"not valid CSV ({error})") from None
        for recording in found:
            for name, vector in recording.vectors.items():
                if not np.isfinite(vector).all():
                    raise InputError(f"read {np.isfinite(vector).argmin() + 1}: {name} is not finite")
            limits.check(int(recording.counts.sum(dtype=float)), limits.READS, "reads")
        return found
