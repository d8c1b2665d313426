"""How landscapes and samplers are named in tables: a section of the suite, and what varies within it."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


def show(value: Any) -> str:
    """A varied value as labels and tables write it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)


@dataclass(frozen=True, eq=False)
class Label:
    section: str
    """The NAME of `[samplers.NAME]`, `[problems.NAME]` or `[metrics.NAME]`."""
    varied: Mapping[str, Any]

    @functools.cached_property
    def text(self) -> str:
        """Such as `gibbs[k=1]`."""
        values = ",".join(f"{key}={show(value)}" for key, value in self.varied.items())
        return f"{self.section}[{values}]" if values else self.section


def natural(value: Any) -> tuple[Any, ...]:
    """A sort key for any values: numbers by size, and `G2` before `G11`."""
    if isinstance(value, int | float):
        return (0, value)
    if isinstance(value, list | tuple):
        return (2, [natural(item) for item in value])
    parts = re.split(r"([0-9]{1,18})", str(value))
    return (1, [int(part) if i % 2 else part for i, part in enumerate(parts)], str(value))


def duration(seconds: float) -> str:
    """A rough length of time.

    >>> duration(0.2), duration(500), duration(3e9)
    ('1 s', '8 min', '95 years')
    """
    for unit, length in ("years", 365.25 * 86400), ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(1, seconds):.0f} s"
