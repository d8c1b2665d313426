"""From a section of the suite to its cells."""

import copy
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.api.registry import Registry
from harness.base import limits
from harness.base.errors import InputError
from harness.base.labels import Label, natural, show
from harness.suite import overrides
from harness.suite.schema import Cell, FilteredSection, Header, ProblemSection
from harness.suite.validation import validate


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


def cells_of(kind: str, name: str, section: dict[str, Any], registry: Registry, folder: Path) -> Iterator[Cell[Any]]:
    frame = ProblemSection if kind == "problems" else FilteredSection
    own = list(frame.model_fields)
    common: Any = validate(frame, {"plugin": name} | {key: section[key] for key in own if key in section}, folder, [])
    if not common.enabled:
        return
    cls = registry.find(kind, common.plugin)
    fixed = {key: value for key, value in section.items() if key not in own}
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
        yield Cell(kind, Label(name, varied), plugin, problems, getattr(common, "repeats", None))


def _grid_size(section: dict[str, Any]) -> int:
    def size(node: Any) -> int:
        if isinstance(node, dict):
            return math.prod(map(size, node.values()))
        return len(node) if isinstance(node, list) else 1

    return size(section.get("grid")) if section.get("enabled", True) else 0


def check_size(header: Header) -> None:
    """Refuse too many jobs from the grids' sizes alone, before any cell is built."""
    jobs = 0
    for name, problem in header.problems.items():
        repeats = problem["repeats"] if isinstance(problem.get("repeats"), int) else header.repeats
        users = [section for section in header.samplers.values() if name in str(section.get("problems", name))]
        jobs += _grid_size(problem) * repeats * sum(map(_grid_size, users))
    limits.check(jobs, limits.JOBS, "jobs (grid cells × repeats)")
