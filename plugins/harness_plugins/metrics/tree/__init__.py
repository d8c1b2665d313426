"""`tree`: the lowest valleys, the energies at which they join, and which sampler reaches which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from harness import Array, Context, Job, Results, Row, Task, digest, kernels, report
from harness_plugins import exact
from harness_plugins.metrics.tree import presenting
from harness_plugins.metrics.tree.merges import merges

_FLOOD_WORK = 1 << 26  # states × variables


class Tree(exact.EnumeratingMetric):
    """The landscape's disconnectivity graph (Becker and Karplus, 1997), with each sampler's hits."""

    name = "tree"

    limit: int = Field(100, ge=2, le=1000)
    """How many of the lowest valleys: of all there are where those are known, else of those that were found."""
    flood_states: int | None = Field(None, ge=0, le=100_000_000)
    """States to flood for exact merges; above that, paths give upper bounds. By default as many as take seconds."""

    def _lowest(self, jobs: Sequence[Job], context: Context) -> Array:
        landscape = jobs[0].landscape
        states = exact.truth(landscape, context).minima if self.enumerates(landscape) else None
        if states is None:
            found = (job.valleys.certain for job in jobs)
            states = np.concatenate(
                [one.states[np.lexsort([*one.states.T, one.levels])[: self.limit]] for one in found]
            )
        states = states[kernels.unique_rows(states)[0]]
        return states[np.lexsort([*states.T, landscape.free.energies(states)])[: self.limit]]

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        landscape, model, minima = jobs[0].landscape, jobs[0].landscape.free, self._lowest(jobs, context)
        if not len(minima):
            context.note("tree: where no read ends in a resolved valley, there is no tree.")
            return
        most = _FLOOD_WORK // max(32, len(model)) if self.flood_states is None else self.flood_states
        seed = context.seed("tree", landscape.valley_key, minima)
        joined = context.run(Task(digest(seed, most), merges, (landscape, minima, most, seed // 2)))
        names = np.array([digest(state)[:12] for state in minima])
        hits = {job: job.valleys.counts_of(minima) for job in jobs}
        yield Row(
            "tree",
            jobs,
            valley=names,
            energy=model.energies(minima) + model.offset,
            parent=[None, *names[joined["parent"][1:]].tolist()],
            merge_energy=joined["level"] + model.offset,
            exact=joined["exact"],
            found_by=[
                "; ".join(dict.fromkeys(job.sampler for job in jobs if hits[job][row])) or None
                for row in range(len(minima))
            ],
        )
        for job, own in hits.items():
            if own.any():
                yield Row("tree_hits", job, valley=names[own > 0], hits=own[own > 0], reads=job.valleys.total)

    def findings(self, results: Results) -> Iterator[str]:
        return presenting.findings(results)

    def figures(self, results: Results) -> Iterator[report.Chart]:
        return presenting.figures(results)
