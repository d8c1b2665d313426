"""OptDigits in its three forms, scaled to any size."""

import re
from typing import NamedTuple

import numpy as np

from harness import Array, InputError, limits

Size = tuple[int, int]
_CROPPED = (8, 7)  # Koshka and Novotny drop the first column


class Patterns(NamedTuple):
    pixels: Array
    """Booleans: [pattern, row, column] for images, else [pattern, unit]."""
    labels: Array | None
    digits: bool = False
    note: str = ""


def _coverage(source: int, target: int) -> Array:
    """How many of each target pixel's `source` parts lie in each source pixel."""
    return np.repeat(np.eye(source, dtype=np.int64), target, axis=0).reshape(target, source, source).sum(axis=1)


def scaled(counts: Array, full: int, labels: Array, size: Size | None) -> Patterns:
    """Scale images whose pixels run from 0 to `full`. A pixel is on when it is at least half dark."""
    rows, columns = (8, 8) if size in (None, _CROPPED) else size or ()
    side, note = counts.shape[1], ""
    limits.check(len(counts) * rows * columns, limits.COUPLINGS, "pixels in the scaled digits")
    if max(rows, columns) > side:
        from scipy import ndimage

        zoom = (1, rows / side, columns / side)
        pixels = ndimage.zoom(counts.astype(float), zoom, order=1, grid_mode=True, mode="nearest") >= full / 2 - 1e-9
        note = f"The {rows}×{columns} digits are interpolated from {side}×{side} ones, so they hold no more detail."
    else:
        pixels = 2 * (_coverage(side, rows) @ counts.astype(np.int64) @ _coverage(side, columns).T) >= full * side**2
    return Patterns(pixels[:, :, 1:] if size == _CROPPED else pixels, labels.astype(np.int64), True, note)


def bundled(size: Size | None) -> Patterns:
    """scikit-learn's copy of the 1,797 8×8 OptDigits (E. Alpaydin and C. Kaynak)."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    return scaled(digits.images, 16, digits.target, size)


def bitmaps(text: str, size: Size | None) -> Patterns:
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
    return scaled(cells[:, :-1].reshape(-1, 32, 32), 1, cells[:, -1], size)
