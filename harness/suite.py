"""Reads a suite and checks the whole of it before any work."""

import copy
import itertools
import json
import math
import tomllib
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, Field, ValidationError

from harness import limits, overrides
from harness.errors import InputError, suggest
from harness.keys import digest, natural
from harness.plugin import Files, Metric, Plugin, Problem, Sampler, Settings
from harness.registry import KINDS, Registry

P = TypeVar("P", bound=Plugin)
S = TypeVar("S", bound=BaseModel)
_SHOWN_FAULTS = 20


class Header(Settings):
    name: str = Field(min_length=1)
    seed: int = 0
    repeats: int = Field(1, ge=1, le=limits.JOBS)
    qpu_budget: float = Field(0, ge=0)
    plugins: Files = ()
    problems: dict[str, dict[str, Any]] = {}
    samplers: dict[str, dict[str, Any]] = {}
    metrics: dict[str, dict[str, Any]] = {}


class _Table(Settings):
    """The keys of a table that are not its plugin's."""

    plugin: str
    grid: dict[str, Any] = {}
    enabled: bool = True


class _ProblemTable(_Table):
    repeats: int | None = Field(None, ge=1, le=limits.JOBS)


class _FilteredTable(_Table):
    problems: str | list[str] | None = None


def show(value: Any) -> str:
    """A varied value as labels and tables write it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)


def label(name: str, varied: Mapping[str, Any]) -> str:
    return f"{name}[{','.join(f'{key}={show(value)}' for key, value in varied.items())}]" if varied else name


@dataclass(frozen=True, eq=False)
class Cell(Generic[P]):
    """One point of one table's grid."""

    kind: str
    table: str
    plugin: P
    varied: dict[str, Any]
    problems: list[str] | None = None
    repeats: int | None = None

    @property
    def label(self) -> str:
        return label(self.table, self.varied)

    @property
    def place(self) -> str:
        return f"[{self.kind}.{self.table}]"


@dataclass(frozen=True)
class Suite:
    """Cells are sorted by name and value, so that the order of the file changes nothing."""

    source: str
    header: Header
    problems: list[Cell[Problem]]
    samplers: list[Cell[Sampler]]
    metrics: list[Cell[Metric]]


def _keys_at(cls: type[BaseModel], path: tuple[Any, ...]) -> list[str]:
    for name in path:
        annotation = cls.model_fields[name].annotation if name in cls.model_fields else None
        options = (annotation, *typing.get_args(annotation))
        cls = next((kind for kind in options if isinstance(kind, type) and issubclass(kind, BaseModel)), cls)
    return [field.alias or name for name, field in cls.model_fields.items()]


def _explain(cls: type[BaseModel], error: ValidationError, also: list[str]) -> Iterator[str]:
    reported = set()
    for fault in error.errors():
        path, given, kind = fault["loc"], fault["input"], fault["type"]
        # Deeper parts of a path may name a branch of a union, which means nothing to a user.
        key = ".".join(str(part) for i, part in enumerate(path) if part in _keys_at(cls, path[:i]))
        message = fault["msg"].removeprefix("Value error, ")
        if kind == "extra_forbidden":
            key, message = (
                ".".join(map(str, path)),
                f"unknown key; {suggest(path[-1], _keys_at(cls, path[:-1]) + also)}",
            )
        elif kind == "missing" and isinstance(given, dict):
            message = "this key is required"
        elif kind == "dict_type":
            key, message = ".".join(map(str, path)), f"this must be a table, not {given!r:.60}"
        elif kind != "value_error":
            message += f", not {given!r:.60}"
            if isinstance(given, list) and len(path) == 1 and kind.endswith(("_type", "literal_error")) and also:
                message += f"; to vary it, write grid = {{ {key} = [...] }}"
        if key not in reported:
            reported.add(key)
            yield f"{key}: {message}" if key else message


def validate(cls: type[S], values: dict[str, Any], folder: Path, also: list[str]) -> S:
    """Build settings, or raise one line for each fault. `also` are further keys to suggest."""
    try:
        return cls.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        raise InputError("\n".join(_explain(cls, error, also))) from None


def _axes(grid: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, values in grid.items():
        if isinstance(values, dict):
            yield from _axes(values, f"{prefix}{key}.")
        elif not isinstance(values, list) or not values:
            raise InputError(f"grid.{prefix}{key}: give a list of one or more values")
        elif len(set(map(show, values))) < len(values):
            raise InputError(f"grid.{prefix}{key}: a value is listed twice; for more runs, set repeats")
        else:
            yield prefix + key, sorted(values, key=natural)


def _cells(kind: str, name: str, table: dict[str, Any], registry: Registry, folder: Path) -> Iterator[Cell[Any]]:
    frame = _ProblemTable if kind == "problems" else _FilteredTable
    own = list(frame.model_fields)
    common: Any = validate(frame, {"plugin": name} | {key: table[key] for key in own if key in table}, folder, [])
    if not common.enabled:
        return
    cls = registry.find(kind, common.plugin)
    fixed = {key: value for key, value in table.items() if key not in own}
    axes = dict(sorted(_axes(common.grid)))
    limits.check(math.prod(map(len, axes.values())), limits.JOBS, "cells in the grid")
    if both := sorted(axes.keys() & fixed.keys()):
        raise InputError(f"{both[0]}: set both as a key and in the grid; keep one")
    problems = getattr(common, "problems", None)
    problems = [problems] if isinstance(problems, str) else problems
    for values in itertools.product(*axes.values()):
        varied, settings = dict(zip(axes, values, strict=True)), copy.deepcopy(fixed)
        for key, value in varied.items():
            overrides.assign(settings, key.split("."), value)
        plugin = validate(cls, settings, folder, own)
        yield Cell(kind, name, plugin, varied, problems, getattr(common, "repeats", None))


def _grid_size(table: dict[str, Any]) -> int:
    def size(node: Any) -> int:
        if isinstance(node, dict):
            return math.prod(map(size, node.values()))
        return len(node) if isinstance(node, list) else 1

    return size(table.get("grid")) if table.get("enabled", True) else 0


def _check_size(header: Header) -> None:
    """Refuse too many jobs from the grids' sizes alone, before any cell is built."""
    jobs = 0
    for name, problem in header.problems.items():
        repeats = problem["repeats"] if isinstance(problem.get("repeats"), int) else header.repeats
        users = [table for table in header.samplers.values() if name in str(table.get("problems", name))]
        jobs += _grid_size(problem) * repeats * sum(map(_grid_size, users))
    limits.check(jobs, limits.JOBS, "jobs (grid cells × repeats)")


def _cross_check(suite: Suite) -> Iterator[str]:
    for kind in ("problems", "samplers"):
        if not getattr(suite, kind):
            yield f"there is no [{kind}.NAME] table; `harness init` writes an example"
    tables = {cell.table for cell in suite.problems}
    filtered: list[Cell[Any]] = [*suite.samplers, *suite.metrics]
    for cell in filtered:
        for name in cell.problems or ():
            if name not in suite.header.problems and name.partition("[")[0] not in suite.header.problems:
                yield f"{cell.place} problems: there is no problem '{name}'; {suggest(name, tables)}"
    earlier: dict[str, list[Cell[Sampler]]] = {}
    for cell in suite.samplers:
        try:
            twins = earlier.setdefault(digest(cell.plugin.identity()), [])
        except TypeError as error:
            yield f"{cell.place} {error}; use numbers, strings, lists and tables"
            continue
        for twin in twins:
            if twin.problems is None or cell.problems is None or set(twin.problems) & set(cell.problems):
                yield (
                    f"{cell.place} '{cell.label}' is the same sampler as '{twin.label}' and would give the same "
                    "reads; for independent runs, set repeats"
                )
        twins.append(cell)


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


def load_suite(given: str | Path | Mapping[str, Any], changes: Mapping[str, Any], registry: Registry) -> Suite:
    """Check a TOML file or a dict, with `changes` applied. One `InputError` lists every fault."""
    path = Path("suite") if isinstance(given, Mapping) else Path(given)
    faults: list[str] = []
    try:
        data = copy.deepcopy(dict(given)) if isinstance(given, Mapping) else _read(path)
        for key, value in changes.items():
            overrides.apply(data, key, value)
        if data.get("plugins") == []:
            del data["plugins"]
        header = validate(Header, {"name": path.stem} | data, path.parent, [])
        _check_size(header)
        for file in header.plugins:
            registry.add_file(file)
    except InputError as error:
        faults += str(error).splitlines()
    else:
        cells: dict[str, list[Cell[Any]]] = {kind: [] for kind in KINDS}
        for kind, found in cells.items():
            tables = getattr(header, kind)
            for name in sorted(tables, key=natural):
                try:
                    found += _cells(kind, name, tables[name], registry, path.parent)
                except InputError as error:
                    faults += [f"[{kind}.{name}] {line}" for line in str(error).splitlines()]
        suite = Suite(str(path), header, **cells)
        faults = faults or list(dict.fromkeys(_cross_check(suite)))
    if faults:
        raise InputError("\n".join(f"{path}: {fault}" for fault in faults[:_SHOWN_FAULTS]))
    return suite
