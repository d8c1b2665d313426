"""Training data: OptDigits in its three forms, and users' own patterns."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import Array, InputError, limits, suggest
from harness_plugins.inputs import Lines, arrays_of, reading, text_of

Size = tuple[int, int]
_PAPER_2_SIZE = (8, 7)


class Patterns(NamedTuple):
    pixels: Array
    """Booleans: [pattern, row, column] for images, else [pattern, unit]."""
    labels: Array | None
    digits: bool = False
    note: str = ""


def _coverage(source: int, target: int) -> Array:
    """How many of each target pixel's `source` parts lie in each source pixel."""
    return np.repeat(np.eye(source, dtype=np.int64), target, axis=0).reshape(target, source, source).sum(axis=1)


def _digits(counts: Array, full: int, labels: Array, size: Size | None) -> Patterns:
    """Scale images whose pixels run from 0 to `full`. A pixel is on when it is at least half dark."""
    rows, columns = (8, 8) if size in (None, _PAPER_2_SIZE) else size or ()
    side, note = counts.shape[1], ""
    limits.check(len(counts) * rows * columns, limits.COUPLINGS, "pixels in the scaled digits")
    if max(rows, columns) > side:
        from scipy import ndimage

        zoom = (1, rows / side, columns / side)
        pixels = ndimage.zoom(counts.astype(float), zoom, order=1, grid_mode=True, mode="nearest") >= full / 2 - 1e-9
        note = f"The {rows}×{columns} digits are interpolated from {side}×{side} ones, so they hold no more detail."
    else:
        pixels = 2 * (_coverage(side, rows) @ counts.astype(np.int64) @ _coverage(side, columns).T) >= full * side**2
    return Patterns(pixels[:, :, 1:] if size == _PAPER_2_SIZE else pixels, labels.astype(np.int64), True, note)


def bundled(size: Size | None) -> Patterns:
    """scikit-learn's copy of the 1,797 8×8 OptDigits (E. Alpaydin and C. Kaynak)."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    return _digits(digits.images, 16, digits.target, size)


def _bitmaps(text: str, size: Size | None) -> Patterns:
    """`optdigits-orig`: after a header, 32 lines of 32 bits and a line with the digit."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    lines = lines[next(i for i, (_, line) in enumerate(lines) if re.fullmatch(r"[01]{2,}", line)) :]
    for index, (number, line) in enumerate(lines):
        label = index % 33 == 32
        if not re.fullmatch(r"[0-9]" if label else r"[01]{32}", line):
            raise InputError(f"line {number}: expected {'the digit' if label else 'a row of 32 bits'}: '{line:.60}'")
    stated = re.search(r"^\s*ntot\s*=\s*(\d+)", text, re.MULTILINE | re.IGNORECASE)
    if len(lines) % 33 or (stated and int(stated[1]) != len(lines) // 33):
        raise InputError(f"it holds {len(lines) / 33:g} bitmaps" + (f", but ntot is {stated[1]}" if stated else ""))
    cells = np.frombuffer("".join(line for _, line in lines).encode(), np.uint8).reshape(-1, 32 * 32 + 1) - ord("0")
    return _digits(cells[:, :-1].reshape(-1, 32, 32), 1, cells[:, -1], size)


def _split_labels(table: Array, names: list[str], column: int | str | None) -> tuple[Array, Array | None]:
    if column is None:
        return table, None
    if isinstance(column, str):
        if column.lower() not in names:
            raise InputError(f"label_column: there is no column '{column}'; {suggest(column, names)}")
        column = names.index(column.lower())
    if table.ndim != 2 or not -table.shape[1] <= column < table.shape[1]:
        raise InputError(f"label_column: there is no column {column} in data of shape {table.shape}")
    labels = table[:, column]
    if (labels != np.round(labels)).any():
        raise InputError(f"label_column: column {column} must hold whole numbers")
    return np.delete(table, column, axis=1), labels.astype(np.int64)


def _is_optdigits(table: Array) -> bool:
    return table.shape[1:] == (65,) and table[:, :64].max() == 16 and bool(np.isin(table, range(17)).all())


def from_file(path: Path, size: Size | None, threshold: float | None, label_column: int | str | None) -> Patterns:
    with reading(path) as data:
        names: list[str] = []
        if data.startswith(b"\x93NUMPY"):
            table = arrays_of(data).astype(np.float64, casting="same_kind")
        elif len(re.findall(r"^\s*[01]{32}\s*$", (text := text_of(data))[:20000], re.MULTILINE)) > 1:
            return _bitmaps(text, size)
        else:
            lines = Lines(text)
            table = lines.whole_table()
            names = [name.lower() for _, fields in lines.titles[-1:] for name in fields]
            names = names if len(names) == table.shape[1] else []
            if (row := _numbering(table)) is not None:
                raise InputError(f"the first {row} counts 0, 1, 2 …; save it with header=False, index=False")
        if table.ndim not in (2, 3) or not table.size or not np.isfinite(table).all():
            raise InputError(f"expected finite values, one row or image for each pattern, not shape {table.shape}")
        if threshold is None and label_column is None and _is_optdigits(table):
            return _digits(table[:, :64].reshape(-1, 8, 8), 16, table[:, 64], size)
        if label_column is None and (named := {"label", "class", "target"} & set(names)):
            raise InputError(f"the column '{min(named)}' looks like labels: set label_column, or rename it")
        values, labels = _split_labels(table, names, label_column)
        if threshold is None and not (np.isin(values, (0, 1)).all() or np.isin(values, (-1, 1)).all()):
            raise InputError(
                f"its values run from {values.min():g} to {values.max():g}, and units are on or off: "
                "set threshold, the value from which a unit is on"
            )
        pixels = values >= (0.5 if threshold is None else threshold)
        if pixels.all() or not pixels.any():
            raise InputError("every unit would have the same value in every pattern; check threshold")
        if size is not None and pixels[0].size != size[0] * size[1]:
            raise InputError(f"size is {size[0]}×{size[1]}, but a pattern has {pixels[0].size} values")
        return Patterns(pixels if size is None else pixels.reshape(-1, *size), labels)


def _numbering(table: Array) -> str | None:
    """pandas writes column and row numbers that would pass for data."""
    for what, values in ("row", table[0]), ("column", table[:, 0]):
        if len(values) > 2 and (values == np.arange(len(values))).all():
            return what
    return None
