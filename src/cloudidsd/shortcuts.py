"""Work that Numba would do at our start and that no kernel needs. All use of its internals is here."""

import contextlib
import ctypes
import logging
import mmap
import re
from pathlib import Path
from typing import Any

from numba import types
from numba.core import caching, codegen, compiler

_log = logging.getLogger(__name__)

# In /proc/self/smaps: a read-only part of LLVM's library that is still the same as the file.
_UNCHANGED_LLVM = re.compile(
    rb"\n(\w+)-(\w+) r-.p .*/libllvmlite\.so\n(?:(?!Anonymous:).*\n)*Anonymous: +0 kB"
)


class LeanCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba readies its whole compiler, and SciPy with it, before it looks on disk: 0.25 s and 60 MB.

    Machine code that does not allocate needs none of that. On a miss, compiling readies it anyway.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = self._load_overload(signature, context)
        _let_go_of_llvm()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if re.search(r"^declare .*@NRT_", compiled.library.get_llvm_str(), re.MULTILINE):
            _log.warning("%s needs Numba's allocator, so it is compiled at every start", self._name)
        else:
            super().save_overload(signature, compiled)


def _let_go_of_llvm() -> None:
    """Loading leaves 50 MB of LLVM's code resident, which no kernel runs. If needed, it comes back."""
    with contextlib.suppress(OSError):
        for bounds in _UNCHANGED_LLVM.findall(Path("/proc/self/smaps").read_bytes()):
            start, stop = (int(bound, 16) for bound in bounds)
            ctypes.CDLL(None).madvise(
                ctypes.c_void_p(start), ctypes.c_size_t(stop - start), mmap.MADV_DONTNEED
            )


class HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    """A helper runs only as part of a kernel, so it is optimised and made into machine code only there."""

    def define_pipelines(self) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class _HelperLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # takes the copy that callers get
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


def share_among_constants(dispatcher: Any) -> None:
    """Numba would compile a helper again for each constant that is passed to it."""
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: template_for(
        tuple(map(types.unliteral, given)), named
    )
