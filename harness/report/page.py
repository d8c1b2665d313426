"""`report.html`: findings, figures, tables and provenance in one file that opens offline."""

from __future__ import annotations

import base64
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from harness.report.selection import SHOWN_PROBLEMS
from harness.results.drawings import KINDS, REPORT, Drawing, Easel, saved_drawings

if TYPE_CHECKING:
    from harness.api.plugin import Metric
    from harness.results.results import Results

_TABLE_ROWS = 300
_SHOWN_SETTINGS = 100
_DPI = 170


def _render(template: str, results: Results, **values: Any) -> str:
    loader = jinja2.PackageLoader("harness.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template(template).render(
        name=results.name,
        simulated=[name for name, entry in results.samplers.items() if entry["simulated"]],
        findings=results.findings(),
        summaries=results.summaries(),
        failures=results.failures,
        **values,
    )


def _inline(drawing: Drawing, png: bytes) -> dict[str, Any]:
    return vars(drawing) | {"image": base64.b64encode(png).decode()}


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    return str(value)


def _table(results: Results, name: str) -> dict[str, Any]:
    layout = results.manifest["tables"][name]
    frame = results.table(name).head(_TABLE_ROWS)
    for column in {"sampler", "other"} & set(frame):
        frame[column] = frame[column].map(results.shown, na_action="ignore")
    rows = [list(map(_cell, row)) for row in frame.itertuples(index=False)]
    return {
        "name": name,
        "columns": [(column, column in layout["text"]) for column in frame],
        "rows": rows,
        "total": layout["rows"],
    }


def _settings(results: Results) -> list[list[str]]:
    suite: Any = results.manifest["suite"]
    return [
        [
            results.shown(entry["label"]) if kind == "samplers" else entry["label"],
            f"{entry['plugin']} {entry['version']}",
            json.dumps(
                {key: value for key, value in entry["settings"].items() if value is not None}, ensure_ascii=False
            ),
        ]
        for kind in ("problems", "samplers", "metrics")
        for entry in suite[kind][:_SHOWN_SETTINGS]
    ]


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
                stem = self._easel.free_stem(
                    re.sub(r"[^a-z0-9]+", "-", chart.name.lower()).strip("-")[:100] or "figure"
                )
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
            charts=[_inline(drawing, easel.png(drawing)) for drawing in easel.drawings],
            tables=[_table(results, name) for name in results.tables],
            settings=_settings(results),
        )
        easel.save(results.manifest, page.encode())
        return results.folder / REPORT


def notebook_html(results: Results) -> str:
    drawings = saved_drawings(results.folder, results.manifest)
    charts = [_inline(drawing, drawing.path(results.folder, "png").read_bytes()) for drawing in drawings]
    return _render(
        "overview.html.jinja", results, table_names=results.tables, charts=charts, notes=results.manifest["notes"]
    )
