"""A QPU's working graph and programming ranges, from a solver's properties."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness import Array, digest


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    properties: dict[str, Any]
    """As the solver API gives them."""
    graph_id: str | None = None

    @functools.cached_property
    def qubits(self) -> Array:
        return np.sort(np.asarray(self.properties["qubits"], np.int64))

    @functools.cached_property
    def couplers(self) -> Array:
        """Sorted pairs of qubits, the lower first."""
        pairs = np.sort(np.asarray(self.properties["couplers"], np.int64), axis=1)
        return pairs[np.lexsort(pairs.T[::-1])]

    @property
    def topology(self) -> dict[str, Any]:
        return dict(self.properties["topology"])

    @functools.cached_property
    def key(self) -> str:
        """Hashes the working graph, whatever the solver's name or graph id."""
        return digest(self.topology, self.qubits, self.couplers)

    def limits(self, *names: str) -> tuple[float, float]:
        """The first of these ranges that the solver has; no limit if it has none."""
        low, high = next((self.properties[name] for name in names if name in self.properties), (-np.inf, np.inf))
        return low, high


def machine_of(name: str) -> str:
    """What stays of a solver's name: D-Wave raises or drops the number after the point when it recalibrates one."""
    return re.sub(r"\.\d+$", "", name)
