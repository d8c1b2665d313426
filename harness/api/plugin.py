"""Plugins, problems and metrics. Each plugin is one class, whose typed fields are its TOML keys."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from harness.api.settings import Settings
from harness.base.code_hashes import version_of
from harness.models.landscape import Landscape, Rule

if TYPE_CHECKING:
    from harness.api.context import Context
    from harness.api.jobs import Job, Site
    from harness.api.rows import Row
    from harness.results.manifest import Summary
    from harness.results.results import Results


class Plugin(Settings):
    name: ClassVar[str]
    """What a suite calls it."""
    version: ClassVar[str] = "1"
    """Change it when results change: free results of another version are computed again."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """The installed packages that do its work. Free results of other releases of them are computed again too."""
    thread_safe: ClassVar[bool] = False
    """Whether two threads of one process may run it at once."""
    example: ClassVar[dict[str, Any]] = {}
    """The settings that `harness check-plugin` starts from."""
    references: ClassVar[tuple[str, ...]] = ()
    """Its keys that name a sampler of the suite, whose reads it needs."""
    pooled: ClassVar[tuple[str, ...]] = ("instance", "file", "image", "seed")
    """Its keys and labels that tell draws from one family apart. Figures pool them, and make axes of the others."""
    axis_titles: ClassVar[dict[str, str]] = {}
    """For keys whose name alone would not do on an axis, such as those with a unit."""

    def referenced(self) -> list[str]:
        """Those of its `references` that name a sampler now."""
        return [key for key in self.references if getattr(self, key) is not None]

    def metrics(self) -> Sequence[str]:
        """Metrics that a suite with this problem or sampler gets without asking."""
        return ()

    def code(self) -> list[str]:
        """What keys hash, and seeds do not: the versions of the code that runs."""
        return [self.version, *map(version_of, self.libraries)]


def title_of(cls: type[Plugin]) -> str:
    return f"the plugin '{cls.name}' ({cls.__module__})"


class Problem(Plugin):
    """Yields landscapes.

    >>> import harness
    >>> class Pair(Problem):
    ...     name = "pair"
    ...
    ...     def landscapes(self, context):
    ...         yield Landscape(harness.Model.from_arrays("SPIN", [0.5, 0], ([0], [1], [-1])))
    """

    descent: Rule | None = None
    """The descent rule: `block` (the default for RBMs) or `steepest`."""
    ground_energy: float | list[float] | None = None
    """The lowest known energy, or a list with one for each landscape."""
    symmetry: Literal["flip"] | None = None
    """`flip` makes mirror images one state and one valley, on a model without fields."""

    def landscapes(self, context: Context) -> Iterable[Landscape]:
        """Build the landscapes. Run anything slow or random as a task of `context`."""
        raise NotImplementedError


class Metric(Plugin):
    """Turns jobs into rows of tables, and tables into findings and figures.

    >>> import harness
    >>> class Lowest(Metric):
    ...     name = "lowest"
    ...
    ...     def measure(self, jobs, context):
    ...         return [harness.Row("lowest", job, energy=job.reads.energies.min()) for job in jobs]
    """

    scope: ClassVar[Literal["job", "landscape", "problem", "section"]] = "job"
    """Which jobs one call of `measure` sees. A problem is one cell of a grid, and a section has all its cells."""
    example_samplers: ClassVar[dict[str, Any]] = {}
    """Samplers that it needs, which `harness check-plugin` adds beside its own `coin`."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        """Before any sampling: the landscapes to measure. Raise `InputError` to refuse the suite."""
        return landscapes

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterable[Row]:
        raise NotImplementedError

    def summary(self, results: Results) -> Iterable[Summary]:
        """Short tables for the terminal, the report and notebooks."""
        return ()

    def findings(self, results: Results) -> Iterable[str]:
        """Plain sentences that lead the report."""
        return ()

    def figures(self, results: Results) -> Iterable[Any]:
        """`harness.report.Chart`s."""
        return ()


class LandscapeMetric(Metric):
    """A metric of the landscape itself. It needs no reads, and a suite with no other metric needs no sampler."""

    def measure_landscape(self, site: Site, context: Context) -> Iterable[Row]:
        raise NotImplementedError
