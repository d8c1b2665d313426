"""What a problem yields and a sampler samples: a model, its clamps and its descent rule."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from harness import kernels
from harness.base.arrays import Array, frozen, unpack
from harness.base.errors import InputError
from harness.base.keys import digest
from harness.models.model import Model

Rule = Literal["block", "steepest"]
DESCENT_VERSION = 2
"""Raise it when any read would descend elsewhere: all that rests on valleys is then computed again."""


@dataclass(frozen=True, eq=False)
class Landscape:
    """States of a landscape hold its free variables only; `expand` puts the clamps back."""

    model: Model
    labels: Mapping[str, Any] = field(default_factory=dict)
    """What tells it from its problem's other landscapes, such as the epoch. Each is a column."""
    clamps: Mapping[Any, int] = field(default_factory=dict)
    """Variables that are held, with their values."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What metrics may want to know, such as an image's true class. Like `labels`, not hashed."""
    descent: Rule | None = None
    """By default `block` for an RBM, else `steepest`."""
    ground_energy: float | None = None
    symmetry: Literal["flip"] | None = None
    """With `flip`, a state and its mirror image are one."""

    def __post_init__(self) -> None:
        if len(self.model) <= len(self.clamps):
            raise InputError("every variable is clamped" if self.clamps else "the model is empty: it has no variables")
        if self.descent not in (None, "block", "steepest"):
            raise InputError(f"descent must be 'block' or 'steepest', not {self.descent!r}")
        if self.descent == "block" and self.model.visible is None:
            raise InputError("descent = 'block' needs an RBM; use 'steepest'")
        known = set(self.model.variables) if self.clamps else set()
        for variable, value in self.clamps.items():
            if variable not in known or value not in (self.model.low, 1):
                raise InputError(f"variable {variable!r} of a {self.model.vartype} model cannot be clamped to {value}")
        if self.symmetry and not self.mirrors:
            raise InputError(
                "symmetry = 'flip' needs a model without fields or clamps, in which mirror images are equal"
            )

    @functools.cached_property
    def mirrors(self) -> bool:
        """Whether turning every variable over changes no energy."""
        spin = self.free.with_vartype("SPIN")
        return bool((np.abs(spin.linear) <= 1e-12 * spin.sum_by_variable(np.abs(spin.couplings))).all())

    @property
    def rule(self) -> Rule:
        return self.descent or ("steepest" if self.model.visible is None else "block")

    @functools.cached_property
    def held(self) -> Array:
        """For each of the model's variables: 1 if clamped on, −1 if clamped off, 0 if free."""
        held = np.zeros(len(self.model), np.int8)
        if self.clamps:
            signs = {variable: 1 if value > 0 else -1 for variable, value in self.clamps.items()}
            held[:] = [signs.get(variable, 0) for variable in self.model.variables]
        return frozen(held)

    @property
    def free(self) -> Model:
        """The model of the free variables, with the same energies."""
        return _eliminate(self.model, self.held.tobytes()) if self.clamps else self.model

    @functools.cached_property
    def key(self) -> str:
        """Hashes what decides a sampler's reads."""
        return digest(self.model.key, self.held if self.clamps else None)

    @functools.cached_property
    def valley_key(self) -> str:
        """Hashes what decides the valleys."""
        return digest(self.key, self.rule, DESCENT_VERSION, self.symmetry)

    @property
    def descender(self) -> kernels.Descender:
        """The free model laid out for the descent and basin kernels."""
        return _descender(self.free, self.rule, self.symmetry is not None)

    def expand(self, states: Array) -> Array:
        """Packed states as rows of values of all the model's variables."""
        free = unpack(states, len(self.model) - len(self.clamps), self.model.low)
        if not self.clamps:
            return free
        values = np.tile(np.where(self.held > 0, 1, self.model.low).astype(np.int8), (len(free), 1))
        values[:, self.held == 0] = free
        return values


# Derived views are kept for the landscapes in use only: a suite may have thousands.
@functools.lru_cache(maxsize=64)
def _eliminate(model: Model, signs: bytes) -> Model:
    held = np.frombuffer(signs, np.int8)
    return model.fix(held == 0, np.where(held > 0, 1, model.low))


@functools.lru_cache(maxsize=4)
def _descender(model: Model, rule: Rule, mirrored: bool) -> kernels.Descender:
    binary = model.with_vartype("BINARY")
    visible = model.visible if rule == "block" else None
    return kernels.make_descender(binary.linear, binary.rows, binary.cols, binary.couplings, visible)._replace(
        mirrored=mirrored
    )
