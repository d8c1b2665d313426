"""The disconnectivity graph, and its finding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from harness import Results, report
from harness.report import Finding

if TYPE_CHECKING:
    import pandas as pd

_LANDSCAPES, _SAMPLERS = 2, 16
_EXACT, _BOUND = {"color": "0.15", "linewidth": 0.9}, {"color": "#B0563B", "linewidth": 0.9, "linestyle": (0, (2, 1))}


def _trees(results: Results, most: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, pd.Series]]]:
    """A few landscapes of each problem, the last first, with each sampler's share of reads in each valley."""
    for _, rows in report.by_problem(results, "tree"):
        for name, tree in report.evenly(list(rows.groupby("problem", sort=False)), most)[::-1]:
            jobs = results.table("jobs")
            reads = jobs[jobs.problem == name].groupby("sampler", sort=False).reads.sum()
            hits = results.table("tree_hits") if "tree_hits" in results.tables else jobs[:0].assign(valley="", hits=0)
            hits = hits[hits.problem == name].drop_duplicates(["sampler", "repeat", "valley"])
            shares = {
                str(sampler): hits[hits.sampler == sampler]
                .groupby("valley")
                .hits.sum()
                .reindex(tree.valley, fill_value=0)
                / max(1, total)
                for sampler, total in reads.items()
            }
            yield str(name), tree.reset_index(drop=True), shares


def findings(results: Results) -> Iterator[str]:
    for name, tree, shares in _trees(results, 1):
        counts = sorted(((int((own > 0).sum()), sampler) for sampler, own in shares.items()), key=lambda pair: -pair[0])
        listed = ", ".join(f"{results.shown(sampler)} {count}" for count, sampler in report.evenly(counts, 8))
        text = f"Of the {len(tree)} lowest known valleys of {name}, the samplers reach, in all repeats: {listed}."
        yield Finding(text, f"tree-{name}")


def _places(tree: pd.DataFrame) -> dict[str, int]:
    """Each branch lies beside its parent, outside those that merge lower, so that no lines cross."""
    branches = {valley: [valley] for valley in tree.valley}
    joining = tree[1:].iloc[::-1].sort_values("merge_energy", kind="stable")
    for valley, parent in zip(joining.valley, joining.parent, strict=True):
        own, trunk = branches.pop(valley), branches[parent]
        branches[parent] = [*trunk, *own] if 2 * trunk.index(parent) >= len(trunk) else [*own, *trunk]
    return {valley: place for place, valley in enumerate(branches[tree.valley[0]])}


def _draw_tree(axes: Any, tree: pd.DataFrame, places: dict[str, int]) -> None:
    top = np.fmax(tree.merge_energy.max(), tree.energy.max())
    top += 0.05 * (top - tree.energy[0] or 1)
    for row in tree.itertuples():
        x, is_root = places[str(row.valley)], row.Index == 0
        axes.plot([x, x], [row.energy, top if is_root else row.merge_energy], **_EXACT)
        if not is_root:
            axes.plot([x, places[str(row.parent)]], [row.merge_energy] * 2, **_EXACT if row.exact else _BOUND)
    axes.set_ylabel("energy")
    axes.spines.bottom.set_visible(False)


def figures(results: Results) -> Iterator[report.Chart]:
    for name, tree, shares in _trees(results, _LANDSCAPES):
        samplers, places = report.evenly(list(shares), _SAMPLERS), _places(tree)
        names = [report.wrap(results.shown(sampler), 24) for sampler in samplers]
        below = 0.17 * len(samplers) * max(one.count("\n") + 1 for one in names) + 0.1
        figure = report.new_figure(3.4 + below)
        graph, marks = figure.subplots(2, sharex=True, height_ratios=[3, below])
        _draw_tree(graph, tree, places)
        graph.set_title(report.wrap(name, 70))
        for row, sampler in enumerate(samplers):
            hit, colour = shares[sampler][shares[sampler] > 0], report.style(results, sampler)["color"]
            sizes = 2 + 60 * np.sqrt(hit.to_numpy(float))
            marks.scatter([places[valley] for valley in hit.index], [row] * len(hit), sizes, colour, linewidths=0)
        marks.set(xticks=[], yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.4, -0.6))
        marks.set_xlabel("a dot: the sampler reached this valley; larger, more often")
        legend = [("the pass between two valleys: exact", _EXACT), ("at most this high", _BOUND)]
        report.add_legend(figure, legend[: 1 if tree.exact.all() else 2])
        caption = (
            f"Each of the {len(tree)} lowest known valleys is a vertical line, from its bottom up to the energy at "
            f"which single flips connect it to a lower one.{report.shown_of(len(samplers), len(shares), 'samplers')}"
        )
        yield report.Chart(f"tree-{name}", f"The lowest valleys, and how they join: {name}", caption, figure)
