"""Finds the paid calls of format 1, which are filed by how a suite spelt its settings, `reads` included."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

from harness.api.paid import Answer, Call, PaidSampler
from harness.base.errors import HarnessError, InputError
from harness.base.keys import digest
from harness.engine.journal import CALLS, Entry, Shelf, State
from harness.models.landscape import Landscape
from harness.storage.store import Store


def purchase_key(landscape: Landscape, name: str, settings: dict[str, Any], repeat: int, seed: int) -> str:
    """Changing this would make every user buy their reads again."""
    clamps = landscape.held if landscape.clamps else None
    return digest("purchase", name, landscape.model.coefficient_key, clamps, settings, repeat, seed)


def _first_answer(shelf: Shelf) -> Answer | None:
    return next((entry.answer() for entry in shelf.entries if entry.state is State.ANSWERED), None)


class Format1:
    """They stay where they are, and are described again as they are read."""

    def __init__(self, store: Store, shelf: Callable[[str], Shelf], seed: int) -> None:
        self._store, self._shelf, self._seed = store, shelf, seed
        self._spellings: dict[int, list[tuple[PaidSampler, dict[str, Any]]]] = {}
        self._recalled: set[str] = set()

    @functools.cached_property
    def _keys(self) -> set[str]:
        return {folder for folder in self._store.inside(CALLS) if re.fullmatch("[0-9a-f]{32}", folder)}

    @functools.cached_property
    def _survey(self) -> tuple[list[int], list[tuple[Call, Answer | None]]]:
        """The sizes that purchases have, and a call of each."""
        sizes, samples = set(), []
        for key in sorted(self._keys):
            with contextlib.suppress(HarnessError):  # damage is reported by the job that needs it
                if entries := (shelf := self._shelf(key)).entries:
                    sizes.add(sum(entry.call.reads for entry in entries))
                    samples.append((entries[0].call, _first_answer(shelf)))
        return sorted(sizes), samples

    def _entries(self, key: str, spelling: PaidSampler) -> list[Entry]:
        shelf = self._shelf(key)
        if key not in self._recalled:
            self._recalled.add(key)
            calls = spelling.recall([entry.call for entry in shelf.entries], _first_answer(shelf))
            for entry, call in zip(shelf.entries, calls, strict=True):
                entry.call = dataclasses.replace(entry.call, resolved=call.resolved)
        return shelf.entries

    def key(self, landscape: Landscape, sampler: PaidSampler, repeat: int) -> str:
        """The key that format 1 gives this very job."""
        return purchase_key(landscape, sampler.name, sampler.physical() | {"reads": sampler.reads}, repeat, self._seed)

    def find(self, landscape: Landscape, sampler: PaidSampler, repeat: int) -> list[Entry]:
        """The calls that might serve a job; those bought under its own spelling first."""
        own = self.key(landscape, sampler, repeat)
        if (written := landscape.facts.get("as_written")) and self.key(
            Landscape(written), sampler, repeat
        ) in self._keys:
            raise InputError(
                "these reads were bought for the model as 0.1.0 read its file, without its scale or with unused "
                "variables. To keep them, save that run's `sampleset` and name it under a `recorded` sampler; "
                "to buy new ones, change the seed"
            )
        found = {own: self._entries(own, sampler)} if own in self._keys else {}
        if self._keys and sum(entry.call.reads for entry in found.get(own, ())) < sampler.reads:
            sizes, samples = self._survey
            if id(sampler) not in self._spellings:
                self._spellings[id(sampler)] = [(one, one.physical()) for one in sampler.spellings(samples)]
            for spelling, settings in self._spellings[id(sampler)]:
                for reads in [sampler.reads, *sizes]:
                    key = purchase_key(landscape, sampler.name, settings | {"reads": reads}, repeat, self._seed)
                    if key in self._keys:
                        found[key] = self._entries(key, spelling.model_copy(update={"reads": reads}))
        return [entry for entries in found.values() for entry in entries]
