import os
import signal
from pathlib import Path
from unittest import mock

import hypothesis
import numpy  # noqa: F401
import pytest

import harness

# Importing it sets BLAS variables, which would make child processes round differently from this one.
with mock.patch.dict(os.environ):
    import benchmarks  # noqa: F401

# A shell's background jobs ignore Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["buying"]
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_real_dwave(monkeypatch, tmp_path, tmp_path_factory):
    """Whatever the user has configured, no test can reach D-Wave: only a closed port on loopback."""
    for name in list(os.environ):
        if name.startswith("DWAVE_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (tmp_path / "dwave.conf").write_text("[defaults]\n")
    monkeypatch.setenv("DWAVE_CONFIG_FILE", str(tmp_path / "dwave.conf"))
    for name in ("DWAVE_API_ENDPOINT", "DWAVE_METADATA_API_ENDPOINT", "DWAVE_LEAP_API_ENDPOINT"):
        monkeypatch.setenv(name, "http://127.0.0.1:9/")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))  # for the lock on buying
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if "HARNESS_TEST_DATA" not in os.environ:
        pytest.skip("HARNESS_TEST_DATA does not name the folder of public test data (see docs/development.md)")
    return Path(os.environ["HARNESS_TEST_DATA"])


@pytest.fixture
def run(tmp_path):
    """Run a throwaway suite, given by its top-level keys."""

    def run(*, out="results", classes=(), workers=1, scheduler=None, report=False, **suite):
        from helpers import hooks

        options = {"workers": workers, "scheduler": scheduler, "report": report, "plugins": [hooks(*classes)]}
        return harness.run(suite, tmp_path / out, **options)

    return run
