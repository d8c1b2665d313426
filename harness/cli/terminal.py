"""What the command line shows. Names are users' text, so none is read as markup."""

from __future__ import annotations

import itertools
import textwrap
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

from harness.api.hookspecs import hookimpl
from harness.base.labels import duration

if TYPE_CHECKING:
    from harness.compute.log import Failure
    from harness.engine.forecast import Forecast
    from harness.results.manifest import Summary
    from harness.results.results import Results

_SHOWN_FAILURES = 10
_SHOWN_FINDINGS, _SHOWN_ROWS = 6, 12
_WIDTH, _PIPED_WIDTH = 80, 160


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = _PIPED_WIDTH
    return made


def say(text: str, style: str = "", stderr: bool = False) -> None:
    console(stderr).print(text, style=style, soft_wrap=True)


def print_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 99, width: int | None = None
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(columns):
        table.add_column(name, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    say("\n" + textwrap.fill(title, width or _PIPED_WIDTH), "bold")
    console().print(table, width=width)


class Bars:
    """An observer that shows progress bars and notes."""

    def __init__(self) -> None:
        output = console(stderr=True)
        counts = TextColumn("{task.completed:,.0f} / {task.total:,.0f}")
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            counts,
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
        )
        self._progress = Progress(*columns, console=output, disable=not output.is_terminal, refresh_per_second=4)
        self._stages: dict[str, tuple[TaskID, float]] = {}
        self._updated, self._began, self._patience = 0.0, time.monotonic(), 30.0

    def __enter__(self) -> Bars:
        self._progress.start()
        return self

    def __exit__(self, *_error: Any) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def print_results(self, results: Results) -> None:
        self.__exit__()
        findings, summaries = results.findings(), results.summaries()
        width = min(console().width, _WIDTH)
        for finding in findings[:_SHOWN_FINDINGS]:
            say("\n" + textwrap.fill(finding, width, break_on_hyphens=False))
        if len(findings) > _SHOWN_FINDINGS:
            say(f"\nThe report has all {len(findings):,} findings.", "dim")
        if summaries:
            _print_summary(min(summaries, key=lambda summary: _width(summary) > width), width)

    @hookimpl
    def harness_progress(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage not in self._stages:
            self._stages[stage] = self._progress.add_task(stage, total=total, left=""), now
        bar, began = self._stages[stage]
        if done == total or now > self._updated + 0.05:
            self._updated, known = now, 0 < done < total and now > began + 3
            left = f"about {duration((now - began) * (total - done) / done)} left" if known else ""
            self._progress.update(bar, completed=done, total=total, left=left)
            if left and self._progress.disable and now > self._began + self._patience:  # a log has no bars
                self._patience = 2 * (now - self._began)
                self._progress.console.print(f"{stage}: {done:,} of {total:,}, {left}")

    @hookimpl
    def harness_note(self, text: str) -> None:
        self._progress.console.print(text, style="yellow", soft_wrap=not self._progress.console.is_terminal)


def _width(summary: Summary) -> int:
    return sum(max(map(len, column)) + 2 for column in list(zip(summary.columns, *summary.rows, strict=False))[1:])


def _print_summary(summary: Summary, width: int) -> None:
    """Its last few problems. Each is named once, above its samplers, which leaves the width to the numbers."""
    groups = [list(rows) for _, rows in itertools.groupby(summary.rows, lambda row: row[0])]
    while len(groups) > 1 and sum(map(len, groups)) > _SHOWN_ROWS:
        del groups[0]
    rows, omitted = [], summary.omitted + len(summary.rows)
    for group in groups:
        rows += [[group[0][0]], *([f"  {second}", *rest] for _, second, *rest in group[:_SHOWN_ROWS])]
        omitted -= len(group[:_SHOWN_ROWS])
    print_table(summary.title, ["", *summary.columns[2:]], rows, summary.labels - 1, width)
    if more := summary.footnote + (f" {omitted:,} more rows are in the tables." if omitted else ""):
        say(textwrap.fill(more.strip(), width), "dim")


def print_failures(failures: Sequence[Failure]) -> None:
    for failure in failures[:_SHOWN_FAILURES]:
        say(f"Failed: {failure['what']}: {failure['error']}", "red", stderr=True)
    if len(failures) > _SHOWN_FAILURES:
        say(f"… and {len(failures) - _SHOWN_FAILURES:,} more failures", "red", stderr=True)


def print_ending(results: Results) -> None:
    manifest = results.manifest
    chunks, report = manifest["chunks"], results.folder / "report.html"
    jobs, sampled = len(manifest["jobs"]), chunks["sampled"]
    stored = chunks["total"] - sampled
    say(f"\n{jobs:,} jobs: {sampled:,} chunks sampled, {stored:,} taken from the store." if jobs else "")
    if manifest["qpu_seconds"]:
        say(f"QPU time bought: {manifest['qpu_seconds']:.3f} s")
    say(f"Tables: {results.folder / 'tables'}" + (f"\nReport: {report}" if report.exists() else ""))
    for fault in results.faults:
        say(fault, "red", stderr=True)
    print_failures(results.failures)
    if any(failure["traceback"] for failure in results.failures):
        say(f"Tracebacks are under 'failures' in {results.folder / 'manifest.json'}", stderr=True)


def print_forecast(lines: dict[str, Forecast]) -> None:
    rows = [
        [f"{label} (simulated)" if line.simulated else label]
        + [f"{count:,}" for count in (line.jobs, line.stored, line.reads, line.calls)]
        + [f"{line.seconds:.3f}", "unknown" if line.work is None else duration(line.work) if line.work else "none"]
        for label, line in lines.items()
    ]
    print_table("Dry run", ["sampler", "jobs", "stored", "reads", "QPU calls", "QPU seconds", "core time"], rows, 1)
    if work := sum(line.work or 0 for line in lines.values()):
        rest = "metrics and the unknown" if any(line.work is None for line in lines.values()) else "metrics"
        say(f"Sampling and descent take about {duration(work)} of one core; {rest} come on top.")
    for device in dict.fromkeys(line.device for line in lines.values() if line.device):
        users = dict.fromkeys(label.partition("[")[0] for label, line in lines.items() if line.device == device)
        say(f"On {device}: {', '.join(users)}")
    calls, seconds = sum(line.calls for line in lines.values()), sum(line.seconds for line in lines.values())
    say(f"\nIt would buy {calls:,} QPU calls, about {seconds:.3f} s. Nothing was sampled or written.")
