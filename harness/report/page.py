"""`report.html`: findings, figures, tables and provenance in one file that opens offline."""

from __future__ import annotations

import base64
import io
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from harness.report.selection import SHOWN_PROBLEMS
from harness.store import write_atomically

if TYPE_CHECKING:
    from harness.plugin import Metric
    from harness.results import Results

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


def _save_figures(results: Results) -> list[dict[str, Any]]:
    """Write each chart as PNG and PDF, and remove the last report's others."""
    import matplotlib

    from harness.report.canvas import RC

    folder, earlier = results.folder / "figures", results.figure_files()
    files: dict[str, bytes] = {}

    def saved(metric: Metric) -> Iterator[dict[str, Any]]:
        for chart in metric.figures(results):
            stem = re.sub(r"[^a-z0-9]+", "-", chart.name.lower()).strip("-")[:100] or "figure"
            stem += f"-{len(files) // 2 + 1}" * (f"{stem}.png" in files)
            for kind in ("png", "pdf"):
                buffer = io.BytesIO()
                chart.figure.savefig(buffer, format=kind, dpi=_DPI)
                chart.figure.set_layout_engine("none")  # the layout is found once
                files[f"{stem}.{kind}"] = buffer.getvalue()
            image = base64.b64encode(files[f"{stem}.png"]).decode()
            size = (chart.figure.get_size_inches() * _DPI).astype(int).tolist()
            yield {"title": chart.title, "caption": chart.caption, "stem": stem, "image": image, "size": size}

    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        charts = results.gather(saved)
    for name, data in files.items():
        write_atomically(folder / name, data)
    write_atomically(folder / "index.txt", "".join(f"{name}\n" for name in files).encode())
    for path in earlier:
        if path.name not in files:
            path.unlink(missing_ok=True)
    return charts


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
    suite = results.manifest["suite"]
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


def write_report(results: Results) -> Path:
    charts, path = _save_figures(results), results.folder / "report.html"
    problems = len({entry["table"] for entry in results.manifest["suite"]["problems"]})
    cut = [f"Findings and figures cover {SHOWN_PROBLEMS} of {problems} problem tables."] * (problems > SHOWN_PROBLEMS)
    page = _render(
        "report.html.jinja",
        results,
        manifest=results.manifest,
        notes=results.manifest["notes"] + cut,
        faults=results.faults,
        charts=charts,
        tables=[_table(results, name) for name in results.tables],
        settings=_settings(results),
    )
    write_atomically(path, page.encode())
    return path


def notebook_html(results: Results) -> str:
    return _render("overview.html.jinja", results, table_names=results.tables)
