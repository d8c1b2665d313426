"""`dimod`: any dimod sampler, by the name of its class."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import sys
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

import harness
from harness import Request, describe, suggest

if TYPE_CHECKING:
    import dimod

_CLOUD = ("dwave.system.samplers", "dwave.cloud", "hybrid.")
_SOUND_BATCHES = ("dimod.", "dwave.", "harness_plugins.")
_RESERVED = {"seed": "the harness derives seeds from the suite's seed", "num_reads": "set reads instead"}
_SPENDS = "would spend QPU time outside qpu_budget; use plugin = 'dwave'"


def _no_cloud() -> contextlib.AbstractContextManager[Any]:
    """Also stop a class that builds one of Ocean's cloud samplers inside itself."""
    from unittest import mock

    if "dwave.cloud" not in sys.modules:
        return contextlib.nullcontext()
    return mock.patch("dwave.cloud.client.base.Client.__init__", side_effect=harness.InputError(f"it {_SPENDS}"))


def _accepted(sampler: Any) -> set[str]:
    named = list(inspect.signature(sampler.sample).parameters.values())[1:]
    keywords = {item.name for item in named if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)}
    return keywords | set(getattr(sampler, "parameters", None) or ())


class AnyDimod(harness.Sampler):
    """Any local dimod sampler, with no code."""

    name = "dimod"
    example = {"class": "dwave.samplers:SimulatedAnnealingSampler"}

    sampler_class: str = Field(alias="class")
    """The sampler, as `"module:Name"`."""
    params: dict[str, Any] = {}
    """Keyword arguments of its `sample`."""
    init: dict[str, Any] = {}
    """Keyword arguments of its constructor."""
    seeding: Literal["read", "chunk"] | None = None
    """One seeded call for each read, or for each chunk. Some samplers reuse a seed for all the reads of a
    call, so the default is `read`, except for Ocean's own samplers."""

    def _build(self) -> Any:
        try:
            cls = pkgutil.resolve_name(self.sampler_class)
        except Exception as error:
            raise ValueError(f"class: '{self.sampler_class}' cannot be imported ({describe(error)})") from None
        if not (isinstance(cls, type) and hasattr(cls, "sample")):
            raise ValueError(f"class: '{self.sampler_class}' is not a class with a sample method")
        if any(base.__module__.startswith(_CLOUD) for base in cls.__mro__):
            raise ValueError(f"class: {cls.__name__} {_SPENDS}")
        try:
            with _no_cloud():
                return cls(**self.init)
        except Exception as error:
            raise ValueError(f"class: {cls.__name__} cannot be constructed: {describe(error)}") from None

    @model_validator(mode="after")
    def _known_params(self) -> Self:
        accepted = _accepted(self._build())
        for key in self.params:
            if key in _RESERVED:
                raise ValueError(f"params.{key}: {_RESERVED[key]}")
            if key not in accepted:
                raise ValueError(f"params.{key}: {self.sampler_class} has no such parameter; {suggest(key, accepted)}")
        return self

    @functools.cached_property
    def _wrapped_code(self) -> str:
        bases = pkgutil.resolve_name(self.sampler_class).__mro__
        return harness.fingerprint(sys.modules[base.__module__] for base in bases if base.__module__ in sys.modules)

    def code(self) -> list[str]:
        return [*super().code(), self._wrapped_code]

    def chunk_size(self, landscape: harness.Landscape) -> int:
        """A call's set-up grows with the couplings, so a dense model needs more reads to spread it over."""
        return max(1000, 10 * len(landscape.free.couplings) // len(landscape.free))

    def warm_up(self, request: Request) -> None:
        self._build()

    def sample(self, request: Request) -> harness.Reads:
        sampler = self._build()
        accepted, origin = _accepted(sampler), type(sampler).__module__
        seeding = self.seeding or ("chunk" if origin.startswith(_SOUND_BATCHES) else "read")
        batch = request.reads if "num_reads" in accepted and ("seed" not in accepted or seeding == "chunk") else 1
        bqm, parts = request.bqm, []
        for first in request.indices[::batch]:
            ours = {
                key: value
                for key, value in {"num_reads": batch, "seed": request.seed_of(first)}.items()
                if key in accepted
            }
            with _no_cloud():
                reads: dimod.SampleSet = sampler.sample(bqm, **self.params, **ours)
            if batch == 1:
                reads.info.clear()  # a thousand calls' notes would swamp the manifest
            if origin == "dwave.system.testing":
                reads.info["simulated"] = True
            parts.append(harness.admit(request.landscape, reads, batch))
        return harness.Reads.merge(request.landscape, parts)
