"""`images`: generated and reconstructed images (El Yazizi et al., fig. 3)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

import harness
from harness import Array, Context, InputError, Job, Landscape, Results, Row, kernels, report

_SHOWN_IMAGES = 10
_SHOWN_ROWS = 14
_SHADES = {".": 0.0, "?": 0.3, "#": 1.0}


def _drawn(pixels: Array, shape: Sequence[int], unknown: Array | bool = False) -> str:
    """Rows of `#` (on), `.` (off) and `?` (left free), joined by `/`."""
    marks = np.where(unknown, "?", np.where(pixels > 0, "#", "."))
    return "/".join(map("".join, marks.reshape(-1, shape[-1])))


class Images(harness.Metric):
    """The lowest-energy images of an `rbm` problem whose task is `generate` or `reconstruct`."""

    name = "images"
    thread_safe = True

    keep: int = Field(3, ge=1, le=100)
    """Distinct images to keep for each job, lowest energy first."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        chosen = [one for one in landscapes if one.facts.get("task") in ("generate", "reconstruct")]
        if not chosen:
            raise InputError("it needs an RBM with task = 'generate' or 'reconstruct'")
        return chosen

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        (job,) = jobs
        facts, reads = job.landscape.facts, job.reads
        shape, truth = facts["shape"], facts.get("pixels")
        order = np.argsort(reads.levels, kind="stable")
        pixels = job.landscape.expand(reads.states[order])[:, : math.prod(shape)] > 0
        free = job.landscape.held[: math.prod(shape)] == 0
        for rank, row in enumerate(kernels.unique_rows(harness.pack(pixels))[0][: self.keep]):
            values = {"rank": rank, "energy": reads.energies[order[row]], "pixels": _drawn(pixels[row], shape)}
            if truth is not None:
                wrong = (pixels[row] != truth)[free]
                values |= {"original": _drawn(truth, shape), "given": _drawn(truth, shape, free)}
                values["pixel_error"] = wrong.mean() if len(wrong) else None
            yield Row("images", job, **values, true_class=facts.get("true_class"))

    def figures(self, results: Results) -> Iterator[report.Chart]:
        for problem, rows in report.by_problem(results, "images"):
            rows = report.at_last(results, "images", rows[rows.repeat == 0])
            columns = list(dict.fromkeys(rows.problem))[:_SHOWN_IMAGES]
            rebuilt = "given" in rows and rows.given.notna().any()
            first = rows.drop_duplicates("problem").set_index("problem")
            strips = {name: first[name] for name in ("original", "given") if rebuilt}
            for (sampler, rank), part in rows[rows["rank"] < (1 if rebuilt else 3)].groupby(
                ["sampler", "rank"], sort=True
            ):
                name = results.shown(sampler) + ("" if rebuilt else f" #{rank + 1}")
                strips[name] = part.drop_duplicates("problem").set_index("problem").pixels
            strips = dict(list(strips.items())[:_SHOWN_ROWS])
            figure = report.new_figure(0.4 + 0.55 * len(strips))
            grid = figure.subplots(len(strips), len(columns), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
            for panels, (name, images) in zip(grid, strips.items(), strict=True):
                panels[0].set_ylabel(report.wrap(name, 22), rotation=0, ha="right", va="center")
                for axes, column in zip(panels, columns, strict=True):
                    axes.spines[:].set(visible=True, color="0.8")
                    if column in images:
                        shades = [[_SHADES[mark] for mark in line] for line in images[column].split("/")]
                        axes.imshow(shades, cmap="Greys", vmin=0, vmax=1)
            for axes, label in zip(grid[0], first.true_class[columns], strict=True):
                axes.set_title("" if np.isnan(label) else f"{label:g}")
            title = "Reconstructed images" if rebuilt else "Generated images"
            caption = "Grey pixels were left free." if rebuilt else "The label is clamped; #1 has the lowest energy."
            yield report.Chart(f"images-{problem}", f"{title}: {problem}", f"{caption} Repeat 0.", figure)
