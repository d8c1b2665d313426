"""Results that can ask their metrics for findings and figures."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from harness.base.errors import PLUGIN_FAULTS, describe
from harness.report import read_quality
from harness.results.folder import read_run
from harness.results.manifest import Manifest, Summary
from harness.results.results import Results

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from harness.api.plugin import Metric
    from harness.api.registry import Registry
    from harness.report.canvas import Chart

T = TypeVar("T")


def _as_text(summary: Summary) -> Summary:
    rows = [list(map(str, row)) for row in summary.rows]
    title, columns, footnote = str(summary.title), list(map(str, summary.columns)), str(summary.footnote or "")
    return Summary(title, columns, rows, int(summary.omitted), int(summary.labels), footnote)


class DrawableResults(Results):
    """What `run`, `compare` and `load` return. Drawing uses installed plugins and those that the user names."""

    def __init__(self, folder: Path, manifest: Manifest, csvs: dict[str, bytes], registry: Registry | None) -> None:
        super().__init__(folder, manifest, csvs)
        self._registry = registry

    def own(self, folder: TemporaryDirectory[str]) -> None:
        """Keep a temporary folder for as long as these results."""
        weakref.finalize(self, folder.cleanup)

    def _fault(self, text: str) -> None:
        if text not in self.faults:
            self.faults.append(text)

    def _plugins(self) -> Registry:
        from harness.api.registry import Registry

        self._registry = self._registry or Registry()
        return self._registry

    def _metrics(self) -> list[Metric]:
        """One instance of each of its metric plugins that is there, in the order of the registry."""
        registry = self._plugins()
        entries = {entry["plugin"]: entry for entry in self.manifest["suite"]["metrics"]}
        known = [name for kind, name in registry.entries if kind == "metrics" and name in entries]
        return [registry.find("metrics", name).model_construct(**entries[name]["settings"]) for name in known]

    def _gather(self, ask: Callable[[Metric], Iterable[T]]) -> list[T]:
        """What every metric answers. One that fails is listed in `faults`, and the others go on."""
        answers: list[T] = []
        for metric in self._metrics():
            try:
                answers += ask(metric)
            except PLUGIN_FAULTS as error:
                self._fault(f"The metric '{metric.name}' could not present its results: {describe(error)}")
        return answers

    def work_out_findings(self) -> None:
        """Put the metrics' findings and summaries into the manifest."""
        findings = self._gather(lambda metric: [(metric.name, finding) for finding in metric.findings(self)])
        findings.sort(key=lambda pair: getattr(pair[1], "is_detail", False))
        self.manifest["figures_of"] = {str(one): (name, getattr(one, "figure", "")) for name, one in findings}
        summaries = self._gather(lambda metric: map(_as_text, metric.summary(self)))
        self.manifest["findings"] = [*(str(one) for _, one in findings), *read_quality.findings(self)]
        self.manifest["summaries"] = [*summaries, *read_quality.summary(self)]
        self.manifest["faults"] = list(self.faults)

    def findings(self) -> list[str]:
        if "findings" not in self.manifest:  # a folder from before they were stored
            self.work_out_findings()
        return super().findings()

    def summaries(self) -> list[Summary]:
        self.findings()
        return super().summaries()

    def figures(self) -> list[Chart]:
        """Each metric's charts, whose `figure` is matplotlib's."""
        from harness.report.canvas import house_style

        with house_style():
            return self._gather(lambda metric: metric.figures(self))

    def report(self, plugins: Iterable[Any] = ()) -> Path:
        """Draw the figures and `report.html` from the tables; returns the report's path.

        `plugins` are modules or objects with hooks, or the paths of plugin files or of a suite that names them.
        """
        from harness.report.page import Page
        from harness.suite.loading import plugin_files

        for plugin in plugins:
            if not isinstance(plugin, str | Path):
                self._plugins().add(plugin, "the caller")
                continue
            for file in plugin_files(Path(plugin)) if Path(plugin).suffix == ".toml" else [Path(plugin)]:
                self._plugins().add_file(file)
        self.faults = list(self.manifest.get("faults", ()))
        page = Page(self)
        self._gather(page.draw)
        wanted = {entry["plugin"] for entry in self.manifest["suite"]["metrics"]}
        for name in sorted(wanted - {metric.name for metric in self._metrics()}):
            if not page.keep_figures_of(name):
                self._fault(f"The metric plugin '{name}' is not installed; to draw it, name its file or its suite.")
        return page.save()

    def _repr_html_(self) -> str:
        from harness.report.page import notebook_html

        return notebook_html(self, self.figures)


def load(folder: str | Path) -> DrawableResults:
    """Reopen a run, such as `results/quickstart`."""
    return DrawableResults(Path(folder), *read_run(Path(folder)), None)
