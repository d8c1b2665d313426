"""The hooks. Implement them with `@harness.hookimpl` in a module of the `harness` entry-point group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from harness.api.plugin import Metric, Problem
    from harness.api.sampler import Sampler
    from harness.results.results import Results

hookspec = pluggy.HookspecMarker("harness")
hookimpl = pluggy.HookimplMarker("harness")


@hookspec
def harness_problems() -> Sequence[type[Problem]]:
    """Return problem classes. Called once, when the plugin is loaded."""
    return ()


@hookspec
def harness_samplers() -> Sequence[type[Sampler]]:
    """Return sampler classes. Called once, when the plugin is loaded."""
    return ()


@hookspec
def harness_metrics() -> Sequence[type[Metric]]:
    """Return metric classes. Called once, when the plugin is loaded."""
    return ()


@hookspec(firstresult=True)
def harness_adapt(name: str, value: object, reads: int) -> Sampler | None:
    """Turn an object that was given to `compare` into a sampler of `reads` reads, or return None."""


@hookspec
def harness_progress(stage: str, done: int, total: int) -> None:
    """Called, from any thread, when a stage starts and when a piece of it is done."""


@hookspec
def harness_note(text: str) -> None:
    """Called, from any thread, with something that the user should know."""


@hookspec
def harness_finished(results: Results) -> None:
    """Called once the tables and the manifest are written, even if jobs failed."""
