"""`classification`: labels read from a sampler's reads of clamped test images (El Yazizi et al., figs 1 and 2)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import harness
from harness import Context, InputError, Job, Landscape, Reads, Results, Row, report
from harness.report import percent, spread, summarize
from harness_plugins.metrics.intervals import wilson

if TYPE_CHECKING:
    import pandas as pd


def read_labels(reads: Reads) -> dict[str, Any]:
    """The class by vote and by the lowest read; ties go to the lowest class. None if no label is on."""
    if not len(reads):
        return {"vote": None, "lowest": None}
    classes, visible = reads.landscape.facts["classes"], reads.landscape.model.visible or 0
    on = reads.values()[:, visible - len(classes) : visible] > 0
    scores = {"vote": reads.counts @ on, "lowest": on[reads.levels.argmin()]}
    return {rule: classes[score.argmax()] if score.any() else None for rule, score in scores.items()}


def _error(rule: str, rows: pd.DataFrame) -> str:
    error = spread(rows[f"error_{rule}"], percent)
    undecided = rows[f"undecided_{rule}"].mean() if f"undecided_{rule}" in rows else 0
    return f"{error} ({percent(undecided)} undecided)" if undecided else error


class Classification(harness.Metric):
    """Test error of an `rbm` problem whose task is `classify` or `reconstruct`."""

    name = "classification"
    scope = "problem"
    thread_safe = True

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        chosen = [one for one in landscapes if "true_class" in one.facts and "image" in one.labels]
        if not chosen:
            raise InputError("it needs an RBM with labels and task = 'classify' or 'reconstruct'")
        return chosen

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        tests: dict[Any, list[tuple[Job, dict[str, Any]]]] = {}
        for job in jobs:
            labels = read_labels(job.reads) | {"true_class": job.landscape.facts["true_class"]}
            job.unload()
            yield Row("predictions", job, **labels)
            tests.setdefault((job.landscape.labels.get("epoch"), job.sampler, job.repeat), []).append((job, labels))
        for test in tests.values():
            job = test[0][0]
            errors: dict[str, Any] = {}
            for column, rule in ("error_vote", "vote"), ("error_lowest", "lowest"):
                wrong = sum(labels[rule] != labels["true_class"] for _, labels in test)
                errors[column] = wrong / len(test)
                errors[f"undecided_{rule}"] = sum(labels[rule] is None for _, labels in test) / len(test)
                errors[f"{column}_low"], errors[f"{column}_high"] = wilson(wrong, len(test))
            facts = job.landscape.facts
            known = facts.get("test_error") if facts.get("task") == "classify" else None
            yield Row("classification", job, pooled=["image"], images=len(test), **errors, error_exact=known)

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        yield from summarize(
            results,
            "classification",
            "Test error",
            {
                "by vote": lambda rows: _error("vote", rows),
                "by lowest read": lambda rows: _error("lowest", rows),
                "exact": lambda rows: spread(rows.error_exact, percent),
            },
        )

    def findings(self, results: Results) -> Iterator[str]:
        for problem, rows in report.by_problem(results, "classification"):
            rows = report.at_last(results, "classification", rows)
            means = rows.groupby("sampler", sort=False)[["error_vote", "error_vote_low", "error_vote_high"]].mean()
            means = means.sort_values("error_vote", kind="stable")
            tied = list(map(results.shown, means.index[means.error_vote_low <= means.error_vote_high.iloc[0]]))
            who = f"{report.listed(tied)} tie as best" if tied[1:] else f"{tied[0]} is best"
            yield report.Finding(
                f"On {report.place(problem, rows)}, {who} at classifying by vote: "
                f"{percent(means.error_vote.iloc[0])} of {rows.images.iloc[0]:,} test images are wrong.",
                f"classification-error-vote-{problem}",
            )

    def figures(self, results: Results) -> Iterator[report.Chart]:
        for column, rule in ("error_vote", "by vote"), ("error_lowest", "from the lowest read"):
            yield from report.curves(
                results, "classification", column, f"Test error {rule}", f"error {rule}", share=True
            )
