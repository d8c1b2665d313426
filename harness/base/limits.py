"""The largest inputs that are accepted. Each is checked before the memory is taken."""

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
