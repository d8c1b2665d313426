"""The protocol of a sampler that costs money. The core does the budget, journal and lock."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

from harness.api.sampler import Sampler
from harness.base.errors import HarnessError
from harness.models.landscape import Landscape

if TYPE_CHECKING:
    import dimod

    from harness.api.context import Context
    from harness.base.arrays import Array
    from harness.models.states import Reads
    from harness.storage.store import Record


class RefusedError(HarnessError):
    """The service turned a call down, and charged nothing. The run buys no more, unless `plan_again`."""

    def __init__(self, message: str, plan_again: bool = False) -> None:
        super().__init__(message)
        self.plan_again = plan_again


class ForgottenError(HarnessError):
    """The service may have charged for a call, and will never again be able to tell."""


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
    kind: str = ""
    """Tells apart calls that `grouping` files together. An equal order must give an equal one."""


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
    """The last of the calls that the job has already, if any."""
    owned: Sequence[Call] = ()
    """All of those."""
    source: str | None = None
    """With `after`: a key of the sampler that it starts from."""
    starts: Array | None = None
    """Its packed starts; None while they are not known yet, and the calls are only costed."""


@dataclass(frozen=True)
class Answer:
    """A call's raw result. It is stored durably before anything reads it."""

    label: str
    seconds: float
    """The real charge."""
    data: Record


class PaidSampler(Sampler):
    """Implement `estimate`, `submit`, `recover` and `decode`. All run on the driver.

    The other methods let a sampler match what it bought by what was sent, and spare requests; `dwave` has them all.
    """

    drifts = True
    hardware = True
    free_keys: ClassVar[frozenset[str]] = frozenset()
    """Settings that do not change what is bought, such as how answers are decoded."""
    settle_seconds: ClassVar[float] = 5.0
    """How long after a submission that was cut off the service may still not list it."""

    def physical(self) -> dict[str, Any]:
        """The settings that decide what is bought, where they differ from their defaults."""
        return self.model_dump(exclude_defaults=True, exclude={"reads", *self.free_keys, *self.references})

    def estimate(self, order: Order, context: Context) -> Sequence[Call]:
        """Check every limit and split the order into calls. Send nothing that is charged.

        An equal order must give equal `reads` and `setup`. Raise `InputError` to refuse the suite.
        """
        raise NotImplementedError

    def submit(self, landscape: Landscape, call: Call, label: str, accepted: Callable[[str], None]) -> Answer:
        """Send the call once, under `label`; never retry. Pass its id to `accepted` as soon as it is known.

        Raise `RefusedError` if it is certain that nothing was charged.
        """
        raise NotImplementedError

    def recover(self, prefix: str, receipt: str | None) -> Answer | None:
        """Fetch the answer with the id `receipt` or, without one, with a label that starts with `prefix`.

        Wait for it if it is pending. Return None only if the service holds no such call, or only
        ones that failed without charge. If that cannot be established, raise; `ForgottenError` if it never will be.
        """
        raise NotImplementedError

    def decode(self, landscape: Landscape, call: Call, answer: Answer) -> dimod.SampleSet | Array | Reads:
        """Turn a stored answer into reads, as `sample` would return them, without the network."""
        raise NotImplementedError

    def close(self) -> None:
        """Release connections. Called when the buying is over."""

    def grouping(self) -> dict[str, Any]:
        """With the landscape, repeat and seed: the key under which its calls are filed, for `choose` to pick from."""
        return self.physical()

    def bind(self, calls: Sequence[Call]) -> Self:
        """This sampler with its choices fixed for a run, given the calls filed for all its jobs."""
        return self

    def device_name(self) -> str | None:
        """Once bound: the machine that its reads come from."""
        return None

    def choose(self, order: Order, calls: Sequence[Call]) -> list[int]:
        """How many reads a whole job takes from each of the calls that are filed for it."""
        missing, taken = order.reads, []
        for call in calls:
            taken.append(min(missing, call.reads))
            missing -= taken[-1]
        return taken

    def listed(self, prefix: str) -> Sequence[str] | None:
        """The labels with this prefix in the service's list of calls, as of `refresh`; None without one."""
        return None

    def refresh(self) -> None:
        """Forget the listing."""

    def about_to_send(self, call: Call) -> Call:
        """The call as it is journalled, with whatever `trace` will need."""
        return call

    def trace(self, call: Call, prefix: str, receipt: str | None, sent: float) -> Answer | None:
        """As `recover`, for a journalled call that was sent at this time and has no answer."""
        return self.recover(prefix, receipt)

    def spellings(self, samples: Sequence[tuple[Call, Answer | None]]) -> Sequence[Self]:
        """Format 1 files calls by how the settings were written: the ways to try, given a call of each purchase."""
        return [self]

    def recall(self, calls: Sequence[Call], first: Answer | None) -> Sequence[Call]:
        """One purchase that these settings made in format 1, with all that `choose` needs."""
        return calls
