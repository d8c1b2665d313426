"""A job's reads and valleys, which the store keeps in chunks."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.models.landscape import Landscape
from harness.models.states import Reads, Valleys
from harness.storage.store import Store


class Chunk(NamedTuple):
    """The store's names for one chunk's results."""

    reads: str
    valleys: str


def load_reads(store: Store, landscape: Landscape, chunks: Iterable[Chunk]) -> Reads:
    return Reads.merge(landscape, (Reads(landscape, **store.require(chunk.reads)) for chunk in chunks))


def load_valleys(store: Store, landscape: Landscape, chunks: Iterable[Chunk]) -> Valleys:
    return Valleys.merge(landscape, (Valleys(landscape, **store.require(chunk.valleys)) for chunk in chunks))
