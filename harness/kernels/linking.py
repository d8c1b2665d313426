"""Compiles a function only as far as its callers need it.

numba optimises every function and makes its machine code, and then does both again inside each caller. For one that
only kernels call, the first time is wasted. This relies on numba's internals, so pyproject.toml caps numba.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler


class _LinkOnly(codegen.JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to give an environment to

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class ForLinking(compiler.Compiler):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), "routine")
