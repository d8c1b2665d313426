"""Reads for a model that changes at every step, as in training."""

from collections.abc import Sequence
from typing import Protocol

from harness.api.sampler import Sampler
from harness.models.landscape import Landscape
from harness.models.states import Reads


class Stream(Protocol):
    """A sampler of the suite, with those that it comes `after`. `context.stream(key)` gives one."""

    name: str
    stages: list[Sampler]
    """The first source first."""
    key: str
    """Hashes what decides its reads, for the keys of tasks that use them."""
    paid: bool
    """If so, run each step as a task: once it has bought reads, a task's result is kept for good."""
    trail: list[str]
    """Save it with each step's result, and set it before the next, so that a stopped run stays on its device."""

    def reserve(self, example: Landscape, steps: int) -> bool:
        """Say how many steps are still to come. If false, the run is only being costed: make do with stand-ins."""

    def draw(self, landscapes: Sequence[Landscape], seed: int, retune: bool) -> list[Reads]:
        """One step: each stage's reads on its own landscape. `seed` names the step."""
