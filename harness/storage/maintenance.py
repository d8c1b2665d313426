"""Store maintenance: list, verify and prune."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import InputError
from harness.storage.files import PARTIAL
from harness.storage.store import DamagedError, Store

Uses = Callable[[Path], dict[str, set[str]]]
"""Gives the records that each run in a results folder rests on."""


@dataclass(frozen=True)
class Holding:
    what: str
    files: int
    size: int


def open_store(out: Path) -> Store:
    """The store of a results folder; the store's own folder will do too."""
    for root in (out / "store", out):
        if (root / "format.json").is_file():
            return Store(root)
    raise InputError(f"{out} holds no store")


def _holding(store: Store, what: str, names: list[str]) -> Holding:
    return Holding(what, len(names), sum(store.path(name).stat().st_size for name in names))


def holdings(store: Store, find_uses: Uses) -> list[Holding]:
    names, uses = store.names(), find_uses(store.root.resolve().parent)
    free, used = [name for name in names if name.startswith("free/")], set().union(*uses.values())
    groups = {
        "paid: calls and their answers": [name for name in names if name.startswith("paid/calls/")],
        "paid: checkpoints and embeddings that they rest on": [
            name for name in names if name.startswith("paid/pinned/")
        ],
        **{f"free: used by {run}": [name for name in free if name in held] for run, held in uses.items()},
        "free: used by no finished run": [name for name in free if name not in used],
    }
    return [_holding(store, what, group) for what, group in groups.items()]


def verify(store: Store) -> tuple[int, list[str]]:
    """How many records there are, and a line for each that is damaged or missing."""
    names, faults = store.names(), []
    for name in names:
        try:
            store.read(name)
        except DamagedError as error:
            paid = name.startswith("paid/")
            faults.append(
                f"{error}: " + ("PAID; restore it from a backup" if paid else "free; a run computes it again")
            )
        if name.endswith("-answer") and not store.has(call := name.removesuffix("answer") + "call"):
            faults.append(f"{store.path(call)} is missing: PAID; restore it from a backup")
    return len(names), faults


def prune(store: Store, find_uses: Uses, everything: bool, dry_run: bool) -> Holding:
    """Remove free records that no run uses or, with `everything`, all of them. Paid ones always stay."""

    def refuse() -> None:
        raise InputError(f"a run is using {store.root}; prune it when that has finished")

    with contextlib.ExitStack() as stack:
        for lock in (store.root / "locks").glob("run-*.lock"):
            stack.enter_context(store.lock(lock.stem, refuse))
        used = set() if everything else set().union(*find_uses(store.root.resolve().parent).values())
        names = [name for name in store.names() if name.startswith("free/") and name not in used]
        removed = _holding(store, "free records", names)
        if not dry_run:
            for path in [*map(store.path, names), *(store.root / "free").rglob(f".*{PARTIAL}")]:
                path.unlink()
        return removed
