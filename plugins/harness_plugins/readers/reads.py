"""Files of reads: SampleSets as JSON, tables or NumPy arrays; dwisc's JSON; and plain rows of states."""

from __future__ import annotations

import ast
import dataclasses
import itertools
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness import Array, InputError, limits
from harness_plugins.readers.files import arrays_of, is_json, is_numpy, json_of, reading
from harness_plugins.readers.text import Table, Text, is_number, written_rounding

if TYPE_CHECKING:
    import dimod

VECTORS = ("energy", "num_occurrences", "chain_break_fraction")
_MEANINGS = {
    "energy": "energy|energies",
    "num_occurrences": "num_?occurr?ences|counts?|occurr?ences",
    "chain_break_fraction": "chain_break_fraction",
    "sample": "samples?|states?|solutions?|bits|bitstring",
    "variables": "variables|variable_labels|labels",
}


@dataclass(frozen=True)
class Recording:
    path: Path | str
    values: Array | Table
    """A table's columns are read once it is known which are variables."""
    labels: Sequence[Hashable] | None = None
    """None for rows in the model's own order, and for a table's columns that are not variables."""
    vectors: dict[str, Array] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)
    rounding: float = 0.0
    """How far two energies' difference may be off through the way they were written."""
    rows: int = 0

    @property
    def counts(self) -> Array:
        rows = self.rows if isinstance(self.values, Table) else len(self.values)
        return self.vectors.get("num_occurrences", np.ones(rows, np.int64))

    @property
    def total(self) -> int:
        """The reads, discarded ones included."""
        return int(self.counts.sum()) + int(self.info.get("discarded", 0))


def _meaning(name: str) -> str | None:
    plain = name.lower().replace(" ", "_")
    return next((meaning for meaning, pattern in _MEANINGS.items() if re.fullmatch(pattern, plain)), None)


def _float_rounding(energies: Array | None) -> float:
    if energies is None or energies.dtype.kind != "f":
        return 0.0
    return float(16 * np.finfo(energies.dtype).eps * np.abs(energies).max(initial=0))


def from_sampleset(path: Path | str, reads: dimod.SampleSet) -> Recording:
    vectors = {name: reads.record[name] for name in VECTORS if name in reads.record.dtype.names}
    return Recording(
        path, reads.record.sample, list(reads.variables), vectors, reads.info, _float_rounding(vectors["energy"])
    )


def _from_dwisc(path: Path, document: Any) -> Recording:
    solutions, labels = document["solutions"], document["variable_ids"]
    if odd := [number for number, one in enumerate(solutions, 1) if len(one["solution"]) != len(labels)]:
        raise InputError(f"solution {odd[0]} does not have a value for each of the {len(labels)} variable_ids")
    vectors = {
        name: np.array([one[name] for one in solutions], float)
        for name in VECTORS
        if solutions and name in solutions[0]
    }
    values = np.array([one["solution"] for one in solutions], float).reshape(-1, len(labels))
    return Recording(path, values, labels, vectors, {"timing": document.get("timing")})


def _from_json(path: Path, document: Any) -> Recording:
    import dimod

    if isinstance(document, dict) and {"solutions", "variable_ids"} <= document.keys():
        return _from_dwisc(path, document)
    if not isinstance(document, dict) or document.get("type") != "SampleSet":
        found = f" (its type is {document['type']!r})" if isinstance(document, dict) and "type" in document else ""
        raise InputError(f"this JSON is neither a serialised dimod SampleSet nor dwisc's output{found}")
    limits.check_model(document["num_variables"], 0)
    reads = dimod.SampleSet.from_serializable(document)
    if reads.record.sample.shape != (document["num_rows"], document["num_variables"]):
        raise InputError(f"num_rows and num_variables disagree with the {reads.record.sample.shape} values in it")
    return from_sampleset(path, reads)


def _from_arrays(path: Path, loaded: Any) -> Recording:
    if not isinstance(loaded, np.ndarray) and len(loaded) == 1:
        (loaded,) = loaded.values()
    if isinstance(loaded, np.ndarray) and loaded.dtype.names is None:
        loaded = {"sample": loaded}
    names = list(loaded.dtype.names or () if isinstance(loaded, np.ndarray) else loaded)
    arrays = {_meaning(name): loaded[name] for name in names}
    if "sample" not in arrays:
        raise InputError(f"none of its arrays is named 'sample'; it has {', '.join(names)}")
    values, vectors = np.atleast_2d(arrays["sample"]), {name: arrays[name] for name in VECTORS if name in arrays}
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(f"expected one row of numbers for each read, not {values.dtype} of shape {values.shape}")
    for name, vector in vectors.items():
        if vector.shape != values.shape[:1]:
            raise InputError(f"{name} has shape {vector.shape}, but there are {len(values)} reads")
    labels = arrays["variables"].tolist() if "variables" in arrays else None
    labels = labels and [tuple(label) if isinstance(label, list) else label for label in labels]
    return Recording(path, values, labels, vectors, {}, _float_rounding(vectors.get("energy")))


def _whole_samples(table: Table, column: int) -> tuple[Array, list[Hashable] | None]:
    """A column in which each cell is a read: bits, or a list or dict as Python prints it."""
    if (bits := table.bits(column)) is not None:
        return bits, None
    rows, labels = [], None
    for row, cell in enumerate(table.texts(column)):
        try:
            read = ast.literal_eval(re.sub(r"np\.\w+\(([^()]*)\)|np\.(True|False)_", r"\1\2", cell))
            labels = labels or (list(read) if isinstance(read, dict) else None)
            rows.append(np.array([read[label] for label in labels] if labels else read, float))
        except (ValueError, SyntaxError, KeyError, TypeError, IndexError):
            raise table.refuse(row, "this is not a whole read, as a dict, a list or a string of bits") from None
        if len(read) != len(rows[0]):
            raise table.refuse(row, f"this read has {len(read)} values, and the first {len(rows[0])}")
    return np.array(rows), labels


def _is_header(names: list[str], as_wide: bool) -> bool:
    if "num_oc." in names:
        raise InputError("a printed SampleSet is rounded and cut short; save json.dumps(sampleset.to_serializable())")
    states = all(
        is_number(name) and re.fullmatch(r"(?i)[+−-]?[01]([.,]0*(e\+0+)?)?|true|false", name) for name in names
    )
    known = sum(_meaning(name) is not None for name in names)
    return (as_wide and not states and len(set(filter(None, names))) == len([*filter(None, names)])) or known > 1


def _with_tuples(table: Table, names: list[str]) -> Table:
    """pandas writes labels that are tuples downward, over rows that are empty below `energy`."""
    if "energy" not in names or names[0]:
        return table
    more = list(itertools.takewhile(lambda row: not row[1][0] and len(row[1]) <= names.index("energy"), table.rows()))
    parts = zip(names, *(cells for _, cells in more), strict=False)
    joined = [f"({', '.join(part)})" if part[0] else "" for part in parts] if more else []
    return dataclasses.replace(table, first=more[-1][0] if more else table.first, names=joined + names[len(joined) :])


def _from_text(path: Path, text: Text) -> Recording:
    table = text.headed(
        lambda names, as_wide: (len(names) > 1 or _meaning(names[0]) == "sample") and _is_header(names, as_wide)
    )
    if table is None or table.names is None:
        table = text.whole_table()
        bits = table.bits(0) if table.width == 1 else None
        return Recording(path, table.numbers() if bits is None else bits)
    table = _with_tuples(table, table.names)
    columns = {_meaning(name): at for at, name in enumerate(table.names or ())}
    names = [name for name in VECTORS if name in columns]
    numbers = table.numbers([columns[name] for name in names], columns.get("energy")) if names else np.empty((0, 0))
    vectors, rounding = dict(zip(names, numbers.T, strict=True)), 0.0
    if "energy" in vectors:  # a spreadsheet writes only the digits that it shows
        rounding = 2 * written_rounding(table.texts(columns["energy"], 1000), vectors["energy"])
    if "sample" in columns and table.width - len(names) <= 3 and len(table.texts(columns["sample"], 1)[0]) > 2:
        return Recording(path, *_whole_samples(table, columns["sample"]), vectors, {}, rounding)
    labels = [None if _meaning(name) in VECTORS or not name else name for name in table.names or ()]
    return Recording(path, table, labels, vectors, {}, rounding, len(numbers) or sum(1 for _ in table.rows()))


def read_recordings(path: Path) -> list[Recording]:
    with reading(path) as data:
        if is_json(data):
            document = json_of(data)
            found = [_from_json(path, one) for one in (document if isinstance(document, list) else [document])]
        else:
            found = [_from_arrays(path, arrays_of(data)) if is_numpy(data) else _from_text(path, Text(data))]
        for recording in found:
            for name, vector in recording.vectors.items():
                if not np.isfinite(vector).all():
                    raise InputError(f"read {np.isfinite(vector).argmin() + 1}: {name} is not finite")
            limits.check(int(recording.counts.sum(dtype=float)), limits.READS, "reads")
        return found
