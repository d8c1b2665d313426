"""What a metric yields."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.api.jobs import Job, Site
from harness.base.errors import HarnessError
from harness.base.labels import Label
from harness.results.manifest import TABLE_NAME
from harness.results.tables import PLACE_COLUMNS, Rows


class Row(Rows):
    """An observation for `table`. Values that are arrays or lists give one row for each item.

    `about` is a job, or a site or a list of one landscape's jobs for a row of no one sampler.
    `other` is the second job of a pair. `pooled` names landscape labels that the row sums over.
    For example: `Row("top_valley", job, share=job.valleys.counts.max() / job.valleys.total)`.
    """

    def __init__(
        self,
        table: str,
        about: Job | Site | Sequence[Job],
        /,
        other: Job | None = None,
        pooled: Sequence[str] = (),
        **values: Any,
    ) -> None:
        if not re.fullmatch(TABLE_NAME, table):
            raise HarnessError(f"'{table}' cannot name a table: use letters, digits and underscores")
        if taken := values.keys() & set(PLACE_COLUMNS):
            raise HarnessError(f"the column '{taken.pop()}' is filled by the harness; choose another name")
        self.values = {
            name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
            for name, value in values.items()
        }
        lengths = {len(value) for value in self.values.values() if isinstance(value, list)}
        if len(lengths) > 1:
            raise HarnessError(f"the columns of a row of '{table}' have different lengths: {sorted(lengths)}")
        self.table, self.length = table, lengths.pop() if lengths else 1
        jobs: list[Any] = [about, *([other] if other else [])] if isinstance(about, Job | Site) else list(about)
        varied = {key: value for key, value in jobs[0].problem_label.varied.items() if key not in pooled}
        self.place = {"problem": Label(jobs[0].problem_label.section, varied).text}
        self.varied = {("problem", key): value for key, value in varied.items()}
        if isinstance(about, Job):
            for role, job in zip(("sampler", "other"), jobs, strict=False):
                self.place[role] = job.sampler
                self.varied |= {(role, key): value for key, value in job.sampler_label.varied.items()}
            self.place["repeat"] = about.repeat if about.plugin.repeatable else jobs[-1].repeat
        self.place["simulated"] = any(job.simulated for job in jobs)
