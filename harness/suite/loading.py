"""Reads a suite and checks the whole of it before any work."""

import copy
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from harness.api.plugin import LandscapeMetric, Plugin
from harness.api.registry import KINDS, Registry
from harness.api.sampler import Sampler
from harness.base import limits
from harness.base.errors import InputError, suggest
from harness.base.labels import Label, natural
from harness.suite import overrides
from harness.suite.grids import cells_of, check_size
from harness.suite.references import References
from harness.suite.schema import Cell, Header, Suite
from harness.suite.validation import validate

SuiteLike = str | Path | Mapping[str, Any]
_SHOWN_FAULTS = 20


def _read(path: Path) -> dict[str, Any]:
    try:
        limits.check(path.stat().st_size, limits.SUITE_BYTES, "bytes")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None


def _as_toml(value: Any, in_grid: bool = False) -> Any:
    """A copy in which Python's arrays and ranges, and a grid's tuples, are lists."""
    if isinstance(value, Mapping):
        return {key: _as_toml(item, in_grid or key == "grid") for key, item in value.items()}
    if isinstance(value, range):
        limits.check(len(value), limits.JOBS, "values in a range")
    if isinstance(value, list | range) or (in_grid and isinstance(value, tuple)):
        return [_as_toml(item, in_grid) for item in value]
    return value.tolist() if hasattr(value, "tolist") else copy.deepcopy(value)


def _header(given: SuiteLike, path: Path, changes: Mapping[str, Any]) -> Header:
    data = _as_toml(given) if isinstance(given, Mapping) else _read(path)
    for key, value in changes.items():
        overrides.apply(data, key, value)
    data = _as_toml(data)
    if data.get("plugins") == []:
        del data["plugins"]
    return validate(Header, {"name": path.stem} | data, path.parent, [])


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_without_none, value))
    return str(value) if isinstance(value, Path) else value


def _as_text(header: Header, folder: Path) -> str | None:
    """Without the budget, so that nobody spends by pasting it."""
    plugins = [os.path.relpath(path, folder) for path in header.plugins]
    keys = {name: getattr(header, name) or None for name in KINDS} | {"plugins": plugins or None}
    try:
        return tomli_w.dumps(
            _without_none({"name": header.name, "seed": header.seed, "repeats": header.repeats} | keys)
        )
    except TypeError:
        return None


def plugin_files(path: Path) -> tuple[Path, ...]:
    """The local plugin files that a suite names."""
    try:
        return _header(path, path, {}).plugins
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _share_a_problem(one: Cell[Sampler], two: Cell[Sampler]) -> bool:
    if one.problems is None or two.problems is None:
        return [] not in (one.problems, two.problems)
    return not set(one.problems).isdisjoint(two.problems)


def _cross_check(suite: Suite) -> Iterator[str]:
    needs_reads = not suite.metrics or not all(isinstance(cell.plugin, LandscapeMetric) for cell in suite.metrics)
    for kind in ("problems", "samplers") if needs_reads else ("problems",):
        if not getattr(suite, kind):
            yield f"there is no [{kind}.NAME] table; `harness init` writes an example"
    sections = {cell.label.section for cell in suite.problems}
    filtered: list[Cell[Any]] = [*suite.samplers, *suite.metrics]
    for cell in filtered:
        for name in cell.problems or ():
            if name not in suite.header.problems and name.partition("[")[0] not in suite.header.problems:
                yield f"{cell.place} problems: there is no problem '{name}'; {suggest(name, sections)}"
    earlier: dict[tuple[str, int], list[Cell[Sampler]]] = {}
    for cell in suite.samplers:
        try:
            twins = earlier.setdefault((cell.identity, cell.plugin.reads), [])
        except TypeError as error:
            yield f"{cell.place} {error}; use numbers, strings, lists and tables"
            continue
        for twin in twins:
            if _share_a_problem(twin, cell):
                yield (
                    f"{cell.place} '{cell.label.text}' is the same sampler as '{twin.label.text}' and would give the "
                    "same reads; for independent runs, set repeats"
                )
        twins.append(cell)


def _check(header: Header, folder: Path, registry: Registry, ready: Mapping[tuple[str, str], Plugin]) -> dict[str, Any]:
    """The cells of each kind."""
    check_size(header)
    for file in header.plugins:
        registry.add_file(file)
    cells: dict[str, list[Cell[Any]]] = {kind: [] for kind in KINDS}
    faults: list[str] = []
    for kind, found in cells.items():
        sections = getattr(header, kind)
        for name in sorted(sections, key=natural):
            try:
                if (kind, name) in ready:
                    found.append(Cell(kind, Label(name, {}), ready[kind, name]))
                else:
                    found += cells_of(kind, name, sections[name], registry, folder)
            except InputError as error:
                faults += [f"[{kind}.{name}] {line}" for line in str(error).splitlines()]
    if faults:
        raise InputError("\n".join(faults))
    named = {*header.metrics, *(cell.plugin.name for cell in cells["metrics"])}
    for name in sorted(
        {name for cell in (*cells["problems"], *cells["samplers"]) for name in cell.plugin.metrics()} - named
    ):
        cells["metrics"] += cells_of("metrics", name, {}, registry, folder)
    references = References(header, cells["samplers"])
    samplers = references.samplers()
    return cells | {
        "samplers": samplers,
        "problems": [one for cell in cells["problems"] for one in references.resolve(cell)],
    }


def load_suite(
    given: SuiteLike,
    changes: Mapping[str, Any],
    registry: Registry,
    ready: Mapping[tuple[str, str], Plugin] | None = None,
) -> Suite:
    """Check a TOML file or a dict, with `changes` applied. One `InputError` lists every fault.

    `ready` has plugins that are built already, by the kind and name of their sections.
    """
    path = None if isinstance(given, Mapping) else Path(given)
    shown = path or Path("suite")
    try:
        header = _header(given, shown, changes)
        suite = Suite(
            path,
            header,
            **_check(header, shown.parent, registry, ready or {}),
            text=None if ready else _as_text(header, shown.parent),
        )
        faults = list(dict.fromkeys(_cross_check(suite)))
    except InputError as error:
        faults = str(error).splitlines()
    if faults:
        raise InputError("\n".join(f"{shown}: {fault}" for fault in faults[:_SHOWN_FAULTS]))
    return suite
