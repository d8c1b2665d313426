"""The largest inputs that are accepted. Each is checked before the memory is taken."""

import contextlib
import functools
from pathlib import Path

from harness.base.errors import InputError

VARIABLES = 5_000_000
COUPLINGS = 50_000_000
READS = 1_000_000_000
SWEEPS = 10_000_000
JOBS = 1_000_000
CHAIN = 100
FILE_BYTES = 1 << 30
SUITE_BYTES = 1 << 24
COEFFICIENT = 1e100


def check(count: float, limit: float, what: str) -> None:
    """Refuse `count` of `what` if it passes `limit`."""
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}")


def check_model(variables: int, couplings: int) -> None:
    """Refuse a model of this size if it is too large."""
    check(variables, VARIABLES, "variables")
    check(couplings, COUPLINGS, "couplings")
    check_memory(400 * variables + 220 * couplings, f"a model of {variables:,} variables and {couplings:,} couplings")


@functools.cache
def memory() -> int:
    """The bytes that this process may take: the machine's, or less in a container or under `ulimit -v`."""
    import psutil

    caps = [psutil.virtual_memory().total]
    with contextlib.suppress(OSError, ValueError):
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with contextlib.suppress(AttributeError):  # Linux alone has it
        caps.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(cap for cap in caps if cap > 0))


def check_memory(needed: float, what: str) -> None:
    """Refuse what needs more bytes than there are."""
    if needed > 1e8 and needed > 0.9 * memory():
        raise InputError(f"{what} needs about {needed / 1e9:,.1f} GB of memory, but there are {memory() / 1e9:,.1f} GB")
