"""`report.html`: findings, figures, tables and provenance in one file that opens offline."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from harness.report.embedding import encoded, packed_tables, small_png
from harness.report.selection import SHOWN_PROBLEMS
from harness.report.terms import explanations
from harness.results.drawings import KINDS, REPORT, Drawing, Easel, saved_drawings

if TYPE_CHECKING:
    from harness.api.plugin import Metric
    from harness.report.canvas import Chart
    from harness.results.results import Results

_SHOWN_SETTINGS = 100
_DPI = 170


def _render(template: str, results: Results, **values: Any) -> str:
    loader = jinja2.PackageLoader("harness.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template(template).render(
        name=results.name,
        simulated=[name for name, entry in results.samplers.items() if entry["simulated"]],
        findings=list(zip(results.findings(), explanations(results.findings()), strict=True)),
        summaries=results.summaries(),
        failures=results.failures,
        **values,
    )


def _inline(drawing: Drawing, png: bytes) -> dict[str, Any]:
    return vars(drawing) | {"image": encoded(small_png(png))}


def _stem(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100] or "figure"


def _links(results: Results, drawings: list[Drawing]) -> dict[str, int]:
    """For each finding that has one, the number of its figure: the one that it names, or else its metric's first."""
    links = {}
    for finding, (metric, name) in results.manifest.get("figures_of", {}).items():
        own = {drawing.stem: number for number, drawing in enumerate(drawings, 1) if drawing.metric == metric}
        near = [own[stem] for stem in own if f"{stem}-".startswith(f"{_stem(name)}-")]
        if own:
            links[finding] = own.get(_stem(name)) or min(near or own.values())
    return links


def _settings(results: Results) -> str:
    suite: Any = results.manifest["suite"]
    lines = []
    for entry in (entry for kind in ("problems", "samplers", "metrics") for entry in suite[kind][:_SHOWN_SETTINGS]):
        settings = {key: value for key, value in entry["settings"].items() if value is not None}
        name = results.shown(entry["label"]) if "simulated" in entry else entry["label"]
        lines.append(f"{name}: {entry['plugin']} {entry['version']} {json.dumps(settings, ensure_ascii=False)}")
    return "\n".join(lines)


class Page:
    """Gathers the figures of one report, and saves them with it."""

    def __init__(self, results: Results) -> None:
        self._results, self._easel = results, Easel(results.folder)

    def draw(self, metric: Metric) -> Iterator[Drawing]:
        from harness.report.canvas import house_style

        with house_style():
            for chart in metric.figures(self._results):
                images = {}
                for kind in KINDS:
                    buffer = io.BytesIO()
                    chart.figure.savefig(buffer, format=kind, dpi=_DPI)
                    chart.figure.set_layout_engine("none")  # the layout is found once
                    images[kind] = buffer.getvalue()
                stem = self._easel.free_stem(_stem(chart.name))
                width, height = (chart.figure.get_size_inches() * _DPI).astype(int).tolist()
                drawing = Drawing(metric.name, chart.title, chart.caption, stem, (width, height))
                self._easel.add(drawing, images)
                yield drawing

    def keep_figures_of(self, metric: str) -> bool:
        """Carry over the figures of a metric whose plugin is not there to draw them; false if it has none."""
        folder = self._results.folder
        kept = [drawing for drawing in saved_drawings(folder, self._results.manifest) if drawing.metric == metric]
        for drawing in kept:
            self._easel.keep(drawing)
        return bool(kept)

    def save(self) -> Path:
        results, easel = self._results, self._easel
        notes = list(results.manifest["notes"])
        if (problems := len({entry["table"] for entry in results.manifest["suite"]["problems"]})) > SHOWN_PROBLEMS:
            notes.append(f"Findings and figures cover {SHOWN_PROBLEMS} of {problems} problem tables.")
        page = _render(
            "report.html.jinja",
            results,
            manifest=results.manifest,
            notes=notes,
            faults=results.faults,
            charts=[
                _inline(one, easel.image(one, "png")) | {"pdf": encoded(easel.image(one, "pdf"))}
                for one in easel.drawings
            ],
            links=_links(results, easel.drawings),
            tables=packed_tables(results),
            suite_file=encoded((results.manifest["suite"].get("text") or "").encode()),
            settings=_settings(results),
        )
        easel.save(results.manifest, page.encode())
        return results.folder / REPORT


def notebook_html(results: Results, charts: Callable[[], Iterable[Chart]]) -> str:
    """With the figures that are saved or, if there are none, with `charts()`."""
    from harness.report.canvas import house_style

    drawings = saved_drawings(results.folder, results.manifest)
    shown = [_inline(drawing, drawing.path(results.folder, "png").read_bytes()) for drawing in drawings]
    with house_style():
        for chart in () if drawings else charts():
            chart.figure.savefig(buffer := io.BytesIO(), format="png", dpi=_DPI)
            shown.append({"title": chart.title, "caption": chart.caption, "image": encoded(buffer.getvalue())})
    notes = results.manifest["notes"]
    return _render("overview.html.jinja", results, table_names=results.tables, charts=shown, notes=notes)
