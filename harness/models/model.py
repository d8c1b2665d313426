"""An immutable Ising or QUBO model, in canonical form."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from harness import kernels
from harness.base import limits
from harness.base.arrays import Array, frozen, words
from harness.base.errors import InputError
from harness.base.keys import digest

if TYPE_CHECKING:
    import dimod

Vartype = Literal["SPIN", "BINARY"]
_PAIRS = ("rows", "cols", "couplings")


def as_vartype(given: Any) -> Vartype:
    """A vartype's name in any letter case, or dimod's own constant."""
    name = str(getattr(given, "name", given)).upper()
    if name not in ("SPIN", "BINARY"):
        raise InputError(f"the vartype must be 'SPIN' or 'BINARY', not {given!r}")
    return cast(Vartype, name)


def _numbers(values: ArrayLike, what: str, dimensions: int = 1) -> Array:
    array = np.asarray(values)
    if array.ndim != dimensions or array.dtype.kind not in "biufO":
        raise InputError(
            f"the {what} must be a {dimensions}-dimensional array of real numbers, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return array


def _check_pairs(size: int, rows: Array, cols: Array, couplings: Array) -> None:
    if not len(rows) == len(cols) == len(couplings):
        raise InputError(f"there are {len(rows)} rows, {len(cols)} columns and {len(couplings)} couplings")
    for ends in (rows, cols):
        if ends.dtype.kind not in "iu" and (ends % 1 != 0).any():
            raise InputError("a coupling names a variable by a position that is not whole")
        if len(ends) and (ends.min() < 0 or ends.max() >= size):
            raise InputError(f"a coupling names a variable outside 0 … {size - 1}")
    if (rows == cols).any():
        raise InputError("a coupling joins a variable to itself")


def _check_labels(size: int, labels: Sequence[Hashable]) -> None:
    if len(labels) != size:
        raise InputError(f"there are {len(labels)} labels for {size} biases")
    if not isinstance(labels, range) and len(set(labels)) < size:
        raise InputError(f"the label {Counter(labels).most_common(1)[0][0]!r} is repeated")


def _rank(label: Hashable) -> tuple[Any, ...]:
    if isinstance(label, int | float | np.number):
        return (0, label)
    if isinstance(label, tuple):
        return (2, [_rank(part) for part in label])
    return (1, label) if isinstance(label, str) else (3, repr(label))


def _canonical_order(labels: Sequence[Hashable]) -> tuple[Sequence[Hashable], Array]:
    """The labels sorted (numbers, then strings, then tuples), and where each came from."""
    if isinstance(labels, range) and labels.step == 1:
        return labels, np.arange(len(labels))
    plain: list[Any] = [label.item() if isinstance(label, np.generic) else label for label in labels]
    integers = all(type(label) is int for label in plain)
    ranks = plain if integers else [_rank(label) for label in plain]
    order = sorted(range(len(plain)), key=ranks.__getitem__)
    if integers and plain and max(plain) - min(plain) == len(plain) - 1:
        return range(min(plain), max(plain) + 1), np.array(order)
    return tuple(plain[i] for i in order), np.array(order, np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """E = offset + Σ linear[i]·x[i] + Σ couplings[e]·x[rows[e]]·x[cols[e]]; lower is better.

    Build one with `from_arrays`, `from_bqm` or `from_rbm`, which sort the variables
    and couplings, so that equal models give equal results. Arrays are read-only.
    """

    variables: Sequence[Hashable]
    vartype: Vartype
    linear: Array
    rows: Array
    cols: Array
    couplings: Array
    offset: float = 0.0
    visible: int | None = None
    """For an RBM, how many variables form the visible layer; they come first."""
    patterns: Array | None = None
    """An RBM's training patterns, as rows of 0 and 1."""

    def __post_init__(self) -> None:
        """Kernels trust a model, so nothing that would mislead them gets past here."""
        object.__setattr__(self, "vartype", as_vartype(self.vartype))
        size = len(_numbers(self.linear, "biases"))
        _check_pairs(size, *(_numbers(getattr(self, name), name) for name in _PAIRS))
        _check_labels(size, self.variables)
        if self.patterns is not None:
            patterns = _numbers(self.patterns, "patterns", 2)
            if not len(patterns) or patterns.shape[1] != self.visible or not np.isin(patterns, (-1, 0, 1)).all():
                raise InputError(f"the patterns must be rows of {self.visible} values, each 0/1 or ±1")
            object.__setattr__(self, "patterns", patterns > 0)
        self._freeze()
        if (self.rows > self.cols).any() or (np.diff(self.rows * np.int64(size) + self.cols) <= 0).any():
            raise InputError("the couplings are not in canonical order; build the model with Model.from_arrays")
        if self.visible is not None and ((self.rows >= self.visible) | (self.cols < self.visible)).any():
            raise InputError("a coupling of an RBM must join a visible variable to a hidden one")

    def _freeze(self) -> None:
        for name, dtype in ("linear", "<f8"), ("rows", "<i4"), ("cols", "<i4"), ("couplings", "<f8"):
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))
        if self.patterns is not None:
            object.__setattr__(self, "patterns", frozen(self.patterns, np.uint8))

    def shelved(self, load: Callable[[], Model]) -> Model:
        """The same model without its couplings in memory. Whenever they are used, they are taken from `load()`."""
        _ = self.full_key
        light = object.__new__(Model)
        light.__dict__.update({name: value for name, value in vars(self).items() if name not in _PAIRS}, _load=load)
        return light

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Array:
            if name in _PAIRS and "_load" in vars(self):
                return getattr(self._load(), name)
            raise AttributeError(f"a Model has no attribute '{name}'")

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {name: getattr(self, name) for name in _PAIRS}
        state.pop("_load", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._freeze()  # unpickled arrays are writable

    @classmethod
    def from_arrays(
        cls,
        vartype: Vartype,
        linear: ArrayLike,
        quadratic: tuple[ArrayLike, ArrayLike, ArrayLike],
        offset: float = 0.0,
        variables: Sequence[Hashable] | None = None,
    ) -> Model:
        """From biases and (rows, columns, couplings), by position. Repeated pairs add up."""
        linear = _numbers(linear, "biases").astype(np.float64)
        size = len(linear)
        if len(quadratic) != 3 or isinstance(quadratic, dict):
            raise InputError("give the couplings as three arrays: rows, columns and values")
        rows, cols, couplings = map(_numbers, quadratic, ("rows", "columns", "couplings"))
        limits.check_model(size, len(couplings))
        _check_pairs(size, rows, cols, couplings)
        rows, cols, couplings = np.asarray(rows, np.int64), np.asarray(cols, np.int64), np.asarray(couplings, float)
        if variables is not None:
            _check_labels(size, variables)
        labels, order = _canonical_order(range(size) if variables is None else variables)
        if (np.diff(order) < 0).any():
            position = np.argsort(order)
            linear, rows, cols = linear[order], position[rows], position[cols]
        rows, cols = np.minimum(rows, cols), np.maximum(rows, cols)
        if (np.diff(rows * size + cols) <= 0).any():
            rows, cols, couplings = kernels.merge_pairs(size, rows, cols, couplings)
        if not couplings.all():
            rows, cols, couplings = (values[couplings != 0] for values in (rows, cols, couplings))
        # Adding zero turns -0.0, which would hash differently, into 0.0.
        model = cls(labels, vartype, linear + 0.0, rows, cols, couplings + 0.0, float(offset) + 0.0)
        model._check_finite()
        return model

    @classmethod
    def from_bqm(cls, bqm: dimod.BinaryQuadraticModel) -> Model:
        labels = list(bqm.variables)
        linear, quadratic, offset = bqm.to_numpy_vectors(labels, sort_labels=False)[:3]
        return cls.from_arrays(bqm.vartype.name, linear, quadratic, offset, labels)

    @classmethod
    def from_rbm(
        cls,
        weights: Array,
        visible_bias: Array,
        hidden_bias: Array,
        vartype: Vartype = "BINARY",
        patterns: Array | None = None,
    ) -> Model:
        """E = −vᵀWh − b·v − c·h, with the visible units first."""
        weights = _numbers(weights, "weights", 2)
        visible, hidden = weights.shape
        biases = len(_numbers(visible_bias, "visible biases")), len(_numbers(hidden_bias, "hidden biases"))
        if biases != weights.shape:
            raise InputError(f"the weights are {visible}×{hidden}, but the biases are {biases[0]} and {biases[1]}")
        limits.check_model(visible + hidden, weights.size)
        rows, cols = np.divmod(np.arange(weights.size), hidden)
        linear = -np.concatenate([visible_bias, hidden_bias], dtype=np.float64)
        model = cls.from_arrays(vartype, linear, (rows, cols + visible, -weights.astype(np.float64).ravel()))
        return replace(model, visible=visible, patterns=patterns)

    def rbm_arrays(self) -> tuple[Array, Array, Array]:
        """An RBM's weights, visible biases and hidden biases, as `from_rbm` takes them."""
        visible = self.visible or 0
        weights = np.zeros((visible, len(self) - visible))
        weights[self.rows, self.cols - visible] = -self.couplings
        return weights, -self.linear[:visible], -self.linear[visible:]

    def _check_finite(self) -> None:
        for kind, values in ("bias", self.linear), ("coupling", self.couplings), ("offset", [self.offset]):
            sound = np.abs(values) <= limits.COEFFICIENT
            if not sound.all():
                bad = int(sound.argmin())
                if kind == "bias":
                    kind += f" of variable {self.variables[bad]!r}"
                elif kind == "coupling":
                    kind += f" of {self.variables[self.rows[bad]]!r} and {self.variables[self.cols[bad]]!r}"
                raise InputError(f"the {kind} is {values[bad]}; it must be finite and within ±{limits.COEFFICIENT}")

    def __len__(self) -> int:
        return len(self.linear)

    def __repr__(self) -> str:
        return f"<Model: {len(self)} {self.vartype} variables, {len(self.couplings)} couplings>"

    @property
    def low(self) -> int:
        """The value of a variable that is off."""
        return -1 if self.vartype == "SPIN" else 0

    @functools.cached_property
    def coefficient_key(self) -> str:
        """Hashes the vartype, biases and couplings. Purchase keys rest on it: never change it."""
        return digest(self.vartype, self.linear, self.rows, self.cols, self.couplings)

    @functools.cached_property
    def key(self) -> str:
        """Hashes what a sampler can act on: the coefficients, layers and patterns."""
        return digest(self.coefficient_key, self.visible, self.patterns)

    @functools.cached_property
    def full_key(self) -> str:
        """Hashes everything, the labels and the offset too."""
        return digest(self.key, repr(self.variables), self.offset)

    def __hash__(self) -> int:
        return hash(self.full_key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.full_key == other.full_key

    def sum_by_variable(self, values: Array) -> Array:
        """For each variable, the sum of `values` over its couplings."""
        sums = np.bincount(self.rows, values, len(self)) + np.bincount(self.cols, values, len(self))
        return sums.astype(np.float64)

    def with_vartype(self, vartype: Vartype) -> Model:
        """The same energies on variables of another type."""
        vartype = as_vartype(vartype)
        if vartype == self.vartype:
            return self
        slope, shift = (0.5, 0.5) if vartype == "SPIN" else (2.0, -1.0)  # old = slope × new + shift
        return replace(
            self,
            vartype=vartype,
            linear=slope * (self.linear + shift * self.sum_by_variable(self.couplings)),
            couplings=slope**2 * self.couplings,
            offset=float(self.offset + shift * self.linear.sum() + shift**2 * self.couplings.sum()),
        )

    def fix(self, free: Array, values: Array) -> Model:
        """The model of the `free` variables (a mask), with the others held at `values`."""
        held = np.where(free, 0.0, values)
        pulls = np.bincount(self.rows, self.couplings * held[self.cols], len(self))
        pulls = pulls + np.bincount(self.cols, self.couplings * held[self.rows], len(self))
        kept, position = free[self.rows] & free[self.cols], np.cumsum(free) - 1
        return Model(
            tuple(self.variables[i] for i in np.flatnonzero(free).tolist()),
            self.vartype,
            (self.linear + pulls)[free],
            position[self.rows[kept]],
            position[self.cols[kept]],
            self.couplings[kept],
            float(self.offset + np.sum(held * (self.linear + pulls / 2))),
            None if self.visible is None else int(free[: self.visible].sum()),
        )

    def energies(self, states: Array) -> Array:
        """The energies of packed states, without the offset, which could drown their differences."""
        if states.dtype != np.uint64 or states.shape[1:] != (words(len(self)),):
            raise InputError(f"the states are {states.dtype} of shape {states.shape}; make them with pack()")
        return kernels.energies(_graph(self), states, self.low)

    def to_bqm(self) -> dimod.BinaryQuadraticModel:
        """A new dimod model."""
        import dimod

        quadratic = self.rows.copy(), self.cols.copy(), self.couplings.copy()
        return dimod.BinaryQuadraticModel.from_numpy_vectors(
            self.linear.copy(), quadratic, self.offset, self.vartype, variable_order=self.variables
        )

    def to_record(self) -> dict[str, Any]:
        """Arrays and JSON values, as a task returns them."""
        record = {name: getattr(self, name) for name in self.__dataclass_fields__}
        if isinstance(self.variables, range):
            return record | {"variables": self.variables.start}
        return record | {"variables": list(self.variables)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Model:
        def restore(label: Any) -> Any:
            return tuple(map(restore, label)) if isinstance(label, list) else label

        labels = record["variables"]
        labels = range(labels, labels + len(record["linear"])) if isinstance(labels, int) else restore(labels)
        return cls(labels, **{name: value for name, value in record.items() if name != "variables"})


@functools.lru_cache(maxsize=4)
def _graph(model: Model) -> kernels.Graph:
    return kernels.make_graph(model.linear, model.rows, model.cols, model.couplings)
