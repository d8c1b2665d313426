"""Tables and figures, packed for a page that is small enough to mail."""

from __future__ import annotations

import base64
import gzip
import io
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.results.results import Results

_TABLE_BYTES = 6_000_000  # compressed, of all the tables together
_MOST_BYTES = 40_000_000  # of one table's text, which a browser has to sort


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def small_png(png: bytes) -> bytes:
    """With 256 colours, which charts seldom exceed."""
    from PIL import Image

    buffer = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MEDIANCUT).save(buffer, "png")
    return buffer.getvalue()


def _thinned(results: Results, name: str, share: float) -> tuple[bytes, int]:
    """About this share of each landscape's rows, evenly spaced, and at least one of each."""
    import pandas as pd

    cells = pd.read_csv(io.BytesIO(results.csv(name)), dtype=str, keep_default_na=False)
    kept = cells[cells.groupby("problem").cumcount() * share % 1 < share]
    return kept.to_csv(index=False, lineterminator="\n").encode(), len(kept)


def packed_tables(results: Results) -> list[dict[str, Any]]:
    """The smallest take what they need, and the others share the rest of the room."""
    packed, room, names = {}, _TABLE_BYTES, sorted(results.tables, key=lambda name: len(results.csv(name)))
    for index, name in enumerate(names):
        text, layout = results.csv(name), results.manifest["tables"][name]
        sample, rows = text[:2_000_000], layout["rows"]
        size = len(gzip.compress(sample, 1)) * len(text) / len(sample)
        if (share := min(room / (len(names) - index) / size, _MOST_BYTES / len(text))) < 1:
            text, rows = _thinned(results, name, max(share, 1e-9))
        data = gzip.compress(text, 6, mtime=0)
        room -= len(data)
        packed[name] = {
            "name": name,
            "data": encoded(data),
            "rows": rows,
            "total": layout["rows"],
            "text": layout["text"],
        }
    return [packed[name] for name in results.tables]
