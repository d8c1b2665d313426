"""The protocol of a sampler that costs money. The core does the budget, journal and lock."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from harness.api.sampler import Sampler
from harness.base.keys import digest
from harness.models.landscape import Landscape

if TYPE_CHECKING:
    import dimod

    from harness.api.context import Context
    from harness.base.arrays import Array
    from harness.models.states import Reads
    from harness.storage.store import Record


@dataclass(frozen=True)
class Call:
    """One submission. It is journalled before it is sent."""

    reads: int
    seconds: float
    """The estimated charge."""
    setup: Record = field(default_factory=dict)
    """All that `decode` needs besides the answer, such as an embedding. Its hash ends the label."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """JSON values chosen for the user, such as the solver, to be kept for the job's later calls."""


@dataclass(frozen=True)
class Order:
    """What is left to buy for one job."""

    landscape: Landscape
    reads: int
    """The reads that are still missing."""
    first: int
    """How many the job has already."""
    seed: int
    previous: Call | None = None
    """The last call that was answered, if any."""


@dataclass(frozen=True)
class Answer:
    """A call's raw result. It is stored durably before anything reads it."""

    label: str
    seconds: float
    """The real charge."""
    data: Record


class PaidSampler(Sampler):
    """Implement `estimate`, `submit`, `recover` and `decode`. All run on the driver."""

    drifts = True
    hardware = True
    free_keys: ClassVar[frozenset[str]] = frozenset()
    """Settings that do not change what is bought, such as how answers are decoded."""
    settle_seconds: ClassVar[float] = 5.0
    """How long after a submission that was cut off the service may still not list it."""

    def physical(self) -> dict[str, Any]:
        """What the purchase key hashes: the settings that differ from their defaults."""
        return self.model_dump(exclude_defaults=True, exclude=set(self.free_keys)) | {"reads": self.reads}

    def origins(self) -> list[str]:
        return [digest(self.name, {key: value for key, value in self.physical().items() if key != "reads"})]

    def estimate(self, order: Order, context: Context) -> Sequence[Call]:
        """Check every limit and split the order into calls. Send nothing that is charged.

        An equal order must give equal `reads` and `setup`. Raise `InputError` to refuse the suite.
        """
        raise NotImplementedError

    def submit(self, landscape: Landscape, call: Call, label: str, accepted: Callable[[str], None]) -> Answer:
        """Send the call once, under `label`; never retry. Pass its id to `accepted` as soon as it is known."""
        raise NotImplementedError

    def recover(self, prefix: str, receipt: str | None) -> Answer | None:
        """Fetch the answer with the id `receipt` or, without one, with a label that starts with `prefix`.

        Wait for it if it is pending. Return None only if the service holds no such call, or only
        ones that failed without charge. If that cannot be established, raise.
        """
        raise NotImplementedError

    def decode(self, landscape: Landscape, call: Call, answer: Answer) -> dimod.SampleSet | Array | Reads:
        """Turn a stored answer into reads, as `sample` would return them, without the network."""
        raise NotImplementedError

    def close(self) -> None:
        """Release connections. Called when the buying is over."""
