"""`dimod`: any dimod sampler, by the name of its class."""

from __future__ import annotations

import functools
import inspect
import pkgutil
import sys
import uuid
from typing import Any, Literal, Self

from pydantic import Field, model_validator

import harness
from harness import Request, describe, suggest
from harness_plugins.samplers.offline import offline, refuse_cloud_class, refuse_cloud_sampler

_SOUND_BATCHES = ("dimod.", "dwave.", "harness_plugins.", "harness.")
_RESERVED = {"seed": "the harness derives seeds from the suite's seed", "num_reads": "set reads instead"}


def _accepted(sampler: Any) -> set[str]:
    named = list(inspect.signature(sampler.sample).parameters.values())[1:]
    keywords = {item.name for item in named if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)}
    return keywords | set(getattr(sampler, "parameters", None) or ())


class AnyDimod(harness.ChainedSampler):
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

    @functools.cached_property
    def _class(self) -> type:
        """It stays with the plugin, so that a class from a script or a notebook reaches the workers."""
        try:
            cls = pkgutil.resolve_name(self.sampler_class)
        except Exception as error:
            raise ValueError(f"class: '{self.sampler_class}' cannot be imported ({describe(error)})") from None
        if not (isinstance(cls, type) and hasattr(cls, "sample")):
            raise ValueError(f"class: '{self.sampler_class}' is not a class with a sample method")
        return cls

    def _build(self) -> Any:
        cls = self._class
        try:
            refuse_cloud_class(cls)
            with offline(cls):
                return cls(**self.init)
        except Exception as error:
            raise ValueError(f"class: {cls.__name__} cannot be used: {describe(error)}") from None

    @model_validator(mode="after")
    def _known_params(self) -> Self:
        accepted = _accepted(self._build())
        for key in self.params:
            if key in _RESERVED:
                raise ValueError(f"params.{key}: {_RESERVED[key]}")
            if key == "initial_states" and self.after:
                raise ValueError("params.initial_states: set it or after, not both")
            if key not in accepted:
                raise ValueError(f"params.{key}: {self.sampler_class} has no such parameter; {suggest(key, accepted)}")
        return self

    @functools.cached_property
    def _wrapped_code(self) -> str:
        bases = self._class.__mro__
        modules = [sys.modules[base.__module__] for base in bases if base.__module__ in sys.modules]
        if any(module.__name__ == "__main__" and not hasattr(module, "__file__") for module in modules):
            return uuid.uuid4().hex  # a notebook's class has no file that would show an edit
        return harness.fingerprint(modules)

    def takes_starts(self) -> bool:
        return "initial_states" in _accepted(self._build())

    def code(self) -> list[str]:
        return [*super().code(), self._wrapped_code]

    def chunk_size(self, landscape: harness.Landscape) -> int:
        """A call's set-up grows with the couplings, so a dense model needs more reads to spread it over."""
        return max(1000, 10 * len(landscape.free.couplings) // len(landscape.free))

    def warm_up(self, request: Request) -> None:
        with offline(type(self._build())):
            pass

    def sample(self, request: Request) -> harness.Reads:
        sampler = self._build()
        accepted, origin = _accepted(sampler), type(sampler).__module__
        seeding = self.seeding or ("chunk" if origin.startswith(_SOUND_BATCHES) else "read")
        batch = request.reads if "num_reads" in accepted and ("seed" not in accepted or seeding == "chunk") else 1
        bqm, starts, parts = request.bqm, request.starts, []
        for row in range(0, request.reads, batch):
            offered = {"num_reads": batch, "seed": request.seed_of(request.first + row)}
            ours: dict[str, Any] = {key: value for key, value in offered.items() if key in accepted}
            if starts is not None:
                ours["initial_states"] = starts[row : row + batch], list(request.model.variables)
            with offline(type(sampler)):
                reads = sampler.sample(bqm, **self.params, **ours)
                getattr(reads, "record", None)  # a promise may do its work only now
            if batch == 1:
                reads.info.clear()  # a thousand calls' notes would swamp the manifest
            if origin == "dwave.system.testing":
                reads.info["simulated"] = True
            parts.append(harness.admit(request.landscape, reads, batch))
        return harness.Reads.merge(request.landscape, parts)


class GivenDimod(AnyDimod):
    """A dimod sampler that was handed to `compare` as an object."""

    on_driver = True

    instance: Any = Field(exclude=True)
    called: str
    """Its name in the comparison, which tells it from other objects of its class."""

    @classmethod
    def of(cls, name: str, instance: Any, reads: int) -> Self:
        refuse_cloud_sampler(instance)
        path = f"{type(instance).__module__}:{type(instance).__qualname__}"
        return cls.model_validate({"class": path, "instance": instance, "called": name, "reads": reads})

    def _build(self) -> Any:
        return self.instance

    @functools.cached_property
    def _wrapped_code(self) -> str:
        return uuid.uuid4().hex  # nothing shows whether an object has changed, so its reads are never reused
