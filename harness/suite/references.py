"""Ties keys such as `after` to the samplers that they name."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from harness.api.sampler import ChainedSampler, Sampler, shared_starts
from harness.base import limits
from harness.base.errors import InputError, suggest
from harness.base.labels import Label
from harness.suite.schema import Cell, Header


class References:
    """Resolves each section once. A reference to a section with a grid gives one cell for each of its cells."""

    def __init__(self, header: Header, samplers: list[Cell[Sampler]]) -> None:
        self._header = header
        self._written: dict[str, list[Cell[Sampler]]] = {}
        for cell in samplers:
            self._written.setdefault(cell.label.section, []).append(cell)
        self._resolved: dict[str, list[Cell[Sampler]]] = {}

    def samplers(self) -> list[Cell[Sampler]]:
        return [cell for section in self._written for cell in self._section(section, ())]

    def _section(self, name: str, waiting: tuple[str, ...]) -> list[Cell[Sampler]]:
        if name in waiting:
            circle = " → ".join([*waiting[waiting.index(name) :], name])
            raise InputError(f"[samplers.{name}] these samplers wait for each other in a circle: {circle}")
        if name not in self._resolved:
            limits.check(len(waiting), limits.CHAIN, "samplers in one chain")
            cells = (one for cell in self._written[name] for one in self.resolve(cell, (*waiting, name)))
            self._resolved[name] = list(itertools.islice(cells, limits.JOBS + 1))
            limits.check(len(self._resolved[name]), limits.JOBS, f"cells in [samplers.{name}]")
        return self._resolved[name]

    def _named(self, cell: Cell[Any], key: str, waiting: tuple[str, ...]) -> list[Cell[Sampler]]:
        name, known = getattr(cell.plugin, key), list(self._written)
        if name in known:
            return self._section(name, waiting)
        if (section := name.partition("[")[0]) in known:
            by_label = {source.label.text: source for source in self._section(section, waiting)}
            if name in by_label:
                return [by_label[name]]
            known = list(by_label)
        if name in self._header.samplers:
            raise InputError(f"{cell.place} {key}: '{name}' is not enabled; to only hide it, give it problems = []")
        raise InputError(f"{cell.place} {key}: there is no sampler '{name}'; {suggest(name, known)}")

    def resolve(self, cell: Cell[Any], waiting: tuple[str, ...] = ()) -> Iterator[Cell[Any]]:
        keys = cell.plugin.referenced()
        if isinstance(cell.plugin, ChainedSampler) and cell.plugin.needs_starts() and "after" not in keys:
            raise InputError(f"{cell.place} after: with these settings it needs reads to start from; name a sampler")
        for chosen in itertools.product(*(self._named(cell, key, waiting) for key in keys)):
            sources, varied = dict(zip(keys, chosen, strict=True)), dict(cell.label.varied)
            for key, source in sources.items():
                if getattr(cell.plugin, key) == source.label.section:
                    varied |= {f"{key}.{name}": value for name, value in source.label.varied.items()}
            resolved = dataclasses.replace(cell, label=Label(cell.label.section, varied), sources=sources)
            yield _following(resolved, chosen[0]) if chosen and cell.kind == "samplers" else resolved


def _following(cell: Cell[Sampler], source: Cell[Sampler]) -> Cell[Sampler]:
    """Unless it says otherwise, a sampler takes its source's number of reads and its problems."""
    try:
        available = source.plugin.count()
    except InputError as error:
        raise InputError(f"{source.place} {error}") from None
    plugin = cell.plugin
    if "after" in cell.sources and isinstance(plugin, ChainedSampler) and not plugin.takes_starts():
        raise InputError(f"{cell.place} after: with these settings, '{plugin.name}' cannot start from given states")
    if "reads" not in plugin.model_fields_set:
        plugin = plugin.model_copy(update={"reads": available})
    needed, fixed = shared_starts(plugin) or plugin.reads, source
    while "after" in fixed.sources and not shared_starts(fixed.plugin):
        fixed = fixed.sources["after"]
    if "after" in cell.sources and not fixed.plugin.repeatable and needed > fixed.plugin.count():
        raise InputError(
            f"{cell.place} after: it needs {needed:,} starts, but '{fixed.label.text}' has only "
            f"{fixed.plugin.count():,} to start from; to use them again, set repeats"
        )
    problems = (source.problems or None) if cell.problems is None else cell.problems
    return dataclasses.replace(cell, plugin=plugin, problems=problems)
