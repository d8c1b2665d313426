"""The cache of compiled kernels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import harness

PROGRAM = """
import concurrent.futures, importlib, numpy
with concurrent.futures.ThreadPoolExecutor(2) as pool:
    from harness.kernels import jit
    bits, _ = pool.map(importlib.import_module, ["harness.kernels.bits", "harness.kernels.permutations"])
print(bits.unique_rows(numpy.array([[1], [2], [1]], numpy.uint64))[1].tolist())
"""


def answer(cache):
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_a_damaged_cache_is_made_again_and_a_whole_one_used():
    assert answer("cache") == "[0, 1, 0]\n"
    files = list(Path("cache").iterdir())
    for damage in (lambda data: b"", lambda data: data[:-100], lambda data: data[:999] + bytes(99) + data[1098:]):
        for path in files:
            path.write_bytes(damage(path.read_bytes()))
        assert answer("cache") == "[0, 1, 0]\n"
    written = {path: path.stat().st_mtime_ns for path in files}
    answer("cache")
    assert {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*")} == written


def test_a_cache_that_cannot_be_written_leaves_the_package_alone():
    Path("file").touch()
    assert answer("file/cache") == "[0, 1, 0]\n"
    assert not [path for path in Path(harness.__file__).parent.rglob("*") if path.suffix in (".nbi", ".nbc", ".kernel")]
