"""The cache of compiled kernels, in place of numba's, which crashes on a damaged file and may write into the package.

It relies on numba's internals, so pyproject.toml caps numba.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

from harness.base.keys import digest

_CHECKSUM_BYTES = 32


@functools.cache
def _source_digest(module: str) -> str:
    """Hash a kernel module and those it imports."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from harness\.kernels\.(\w+) import", source, re.MULTILINE)
    return digest(source, *map(_source_digest, imported))


class KernelCache(caching.NullCache):
    """One file for each signature and CPU, with a checksum. What cannot be read is compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__.rpartition(".")[2], function.__name__

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = _source_digest(self._module), numba.__version__, sys.implementation.cache_tag
        key = digest(versions, str(signature), str(codegen.magic_tuple()))
        folder = numba.config.CACHE_DIR or platformdirs.user_cache_dir("sampler-harness")
        return Path(folder, f"{self._module}.{self._name}-{key}.kernel")

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            data = self._path(signature, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # its addresses hold in this process alone
            return
        path, payload = self._path(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError):  # a read-only cache only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(payload).digest() + payload)
