"""Training patterns from tables, strings of bits, NumPy arrays and MNIST's IDX files."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import Array, InputError, suggest
from harness_plugins.readers import digits
from harness_plugins.readers.digits import Patterns, Size
from harness_plugins.readers.files import arrays_of, is_numpy, reading
from harness_plugins.readers.text import Table, Text, is_number

Column = int | str
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_LABEL_NAME = re.compile(r"(label|class|target|digit)s?", re.IGNORECASE)
_INDEX_NAME = re.compile(r"|unnamed: \d+|index|id", re.IGNORECASE)
_WAYS_ON = "set label_column, or leave it out with skip_columns, or set label_column = [] to train on it"


def _array(data: bytes) -> Array | None:
    """The array of an IDX or NumPy file."""
    if len(data) > 4 and data[:2] == b"\0\0" and data[2] in _IDX_TYPES:
        shape, dtype = np.frombuffer(data, ">u4", data[3], 4).tolist(), np.dtype(_IDX_TYPES[data[2]])
        if len(data) != 4 + 4 * len(shape) + math.prod(shape) * dtype.itemsize:
            raise InputError(
                f"its IDX header promises an array of shape {tuple(shape)}, but it has {len(data):,} bytes"
            )
        return np.frombuffer(data, dtype, offset=4 + 4 * len(shape)).reshape(shape)
    if not is_numpy(data):
        return None
    loaded = arrays_of(data)
    if not isinstance(loaded, np.ndarray) and len(loaded) != 1:
        raise InputError(f"it has the arrays {', '.join(loaded)}; save the patterns alone, and labels in a label_file")
    return loaded if isinstance(loaded, np.ndarray) else next(iter(loaded.values()))


def _whole(labels: Array, what: str) -> Array:
    if (labels != np.round(labels)).any():
        raise InputError(f"{what} must hold whole numbers")
    return labels.astype(np.int64)


def _classes(block: Array, what: str) -> Array:
    """From one column of classes, or several of which one is on."""
    if block.shape[1] == 1:
        return _whole(block[:, 0], what)
    if not (sound := (block > 0).sum(axis=1) == 1).all():
        raise InputError(f"{what}: pattern {sound.argmin() + 1} does not have exactly one of these columns on")
    return block.argmax(axis=1)


def read_labels(path: Path) -> Array:
    with reading(path) as data:
        values = _array(data)
        values = Text(data).whole_table().numbers() if values is None else values
        return _classes(values.reshape(len(values), -1), "the labels")


def _odd_columns(values: Array) -> range | None:
    """Columns at either end that are plainly not like the rest: labels, one-hot labels, or a count of the rows."""
    values, width = values[:2000], values.shape[1]
    if width < 3:
        return None
    tops = np.abs(values.astype(float)).max(axis=0)
    for at, others in (0, tops[1:]), (width - 1, tops[:-1]):
        column, usual = values[:, at], np.median(others[others > 0]) if others.any() else 1
        filled = np.count_nonzero(column) >= len(column) / 2 and np.ptp(column.astype(float)) > 0
        numbering = len(column) > 3 and (np.diff(column.astype(float)) == 1).all()
        if not (column % 1).any() and (
            numbering or tops[at] > 1.5 * others.max() or (filled and tops[at] < 0.6 * usual)
        ):
            return range(at, at + 1)
    for size in range(2, min(width - 1, 1000) if tops.max() > 1 else 0):
        for block in range(size), range(width - size, width):
            if (tops[block] == 1).all() and (values[:, block].sum(axis=1) == 1).all():
                return block
    return None


@dataclass(frozen=True)
class PatternFile:
    size: Size | None = None
    threshold: float | None = None
    label_column: Column | Sequence[Column] | None = None
    skip_columns: Sequence[Column] = ()

    def _positions(self, key: str, names: Sequence[str]) -> list[int]:
        given, lower, found = getattr(self, key), [name.lower() for name in names], []
        for column in [given] if isinstance(given, int | str) else given or ():
            if isinstance(column, str) and column.lower() not in lower:
                raise InputError(f"{key}: there is no column '{column}'; {suggest(column, filter(None, names))}")
            if isinstance(column, int) and not -len(names) <= column < len(names):
                raise InputError(f"{key}: there is no column {column} among {len(names)}")
            found.append(lower.index(column.lower()) if isinstance(column, str) else column % len(names))
        return found

    def _split(self, table: Table | Array) -> tuple[Array, Array | None, list[str], str]:
        """The units, the labels, the units' names, and what was left out."""
        width = table.width if isinstance(table, Table) else table.shape[1]
        names = (table.names if isinstance(table, Table) else None) or [f"{at}" for at in range(width)]
        labelled, skipped = self._positions("label_column", names), self._positions("skip_columns", names)
        units, notes = [at for at in range(width) if at not in labelled + skipped], []
        if self.label_column is None and (named := [names[at] for at in units if _LABEL_NAME.fullmatch(names[at])]):
            raise InputError(f"the column '{named[0]}' looks like labels: {_WAYS_ON}")
        if not isinstance(table, Table):
            values = table if len(units) == width else table[:, units]
            return (
                values,
                _classes(table[:, labelled], "label_column") if labelled else None,
                [names[at] for at in units],
                "",
            )
        rows = [cells for (_, cells), _ in zip(table.rows(), range(20), strict=False)]
        words = {at for at in range(width) if not any(at < len(cells) and is_number(cells[at]) for cells in rows)}
        if table.names is not None:
            if unneeded := [at for at in units if at in words or _INDEX_NAME.fullmatch(names[at])]:
                notes.append(
                    f"These columns are not units, and are left out: {', '.join(repr(names[at]) for at in unneeded)}."
                )
            units = [at for at in units if at not in unneeded]
        named_classes = len(labelled) == 1 and labelled[0] in words
        bits = table.bits(units[0]) if len(units) == 1 else None
        numeric = ([] if bits is not None else units) + ([] if named_classes else labelled)
        numbers = table.numbers(None if numeric == list(range(width)) else numeric) if numeric else np.empty((0, 0))
        labels = _classes(numbers[:, -len(labelled) :], "label_column") if labelled and not named_classes else None
        if named_classes:
            classes, labels = np.unique(table.texts(labelled[0]), return_inverse=True)
            notes.append(f"The classes are numbered from 0: {', '.join(classes[:20])}.")
        values = numbers[:, : len(units)] if bits is None else bits
        return values, labels, [names[at] for at in units] if bits is None else [], " ".join(notes)

    def _table(self, data: bytes) -> Table:
        text = Text(data)

        def is_header(names: list[str], as_wide: bool) -> bool:
            numbers = sum(map(is_number, names))
            numbered = [name for name in names if is_number(name)] == list(map(str, range(numbers)))
            if numbered and 2 < numbers == len(names):
                raise InputError("the first row counts 0, 1, 2 …; save it with header=False, index=False")
            return as_wide and (2 * numbers < len(names) or (numbered and numbers > 2))

        return text.headed(is_header) or text.whole_table()

    def read(self, path: Path) -> Patterns:
        with reading(path) as data:
            array = _array(data)
            if array is None and re.search(rb"(?:[01]{32}\s+){32}\d\s", data[:20_000] + b" "):
                return digits.bitmaps("\n".join(Text(data).lines()), self.size)
            if array is not None and (array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "biuf"):
                hint = "; labels go under label_file" if array.ndim == 1 else ""
                raise InputError(
                    f"expected one row or image of numbers for each pattern, not shape {array.shape}{hint}"
                )
            if array is not None and array.ndim == 3 and not self.label_column:
                return self._binary(array, None, "")
            values, labels, names, note = self._split(
                self._table(data) if array is None else array.reshape(len(array), -1)
            )
            if self.label_column is None and self.threshold is None and _is_optdigits(values):
                return digits.scaled(values[:, :64].reshape(-1, 8, 8), 16, values[:, 64], self.size)
            if self.label_column != [] and names and (odd := _odd_columns(values)):
                shown = ", ".join(f"{value:g}" for value in values[:4, odd[0]])
                which = (
                    f"column {names[odd[0]]} ({shown}, …) is"
                    if len(odd) == 1
                    else f"columns {names[odd[0]]} to {names[odd[-1]]} are"
                )
                if labels is None or len(odd) > 1 or np.ptp(values[:, odd[0]]) >= len(values) - 1 > 2:
                    raise InputError(f"{which} not like the others, and may hold labels: {_WAYS_ON}")
            return self._binary(values, labels, note)

    def _binary(self, values: Array, labels: Array | None, note: str) -> Patterns:
        if not values.size or (values.dtype.kind == "f" and not np.isfinite(values).all()):
            raise InputError("every pattern needs finite values")
        if self.threshold is None and not ((values == 1) | (values == (-1 if values.min() < 0 else 0))).all():
            raise InputError(
                f"its values run from {values.min():g} to {values.max():g}, and units are on or off: "
                "set threshold, the value from which a unit is on"
            )
        threshold = 0.5 if self.threshold is None else self.threshold
        pixels = values >= (threshold if values.dtype.kind == "f" else math.ceil(threshold))
        if pixels.all() or not pixels.any():
            raise InputError("every unit would have the same value in every pattern; check threshold")
        if self.size is not None and pixels[0].size != math.prod(self.size):
            raise InputError(f"size is {self.size[0]}×{self.size[1]}, but a pattern has {pixels[0].size} values")
        return Patterns(pixels if self.size is None else pixels.reshape(-1, *self.size), labels, note=note)


def _is_optdigits(table: Array) -> bool:
    return table.shape[1:] == (65,) and table[:, :64].max() == 16 and bool(np.isin(table, range(17)).all())
