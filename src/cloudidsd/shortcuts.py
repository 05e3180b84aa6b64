"""Time and memory that Numba would spend at our start for nothing. docs/architecture.md has the figures."""

import functools
import logging
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import codegen, compiler, event

from cloudidsd.libraries import library_code, release_code

KNOWN_NUMBA = numba.__version__.startswith("0.68.")
"""Only then are its internals used. A change in them could crash compiled code, which no `except` catches."""

_log = logging.getLogger(__name__)


def load_without_compiler(kernel: Any) -> None:
    """Numba readies its whole compiler, and SciPy with it, before it looks on disk.

    Machine code that does not allocate needs none of that. On a miss, compiling readies it anyway.
    """
    cache, save = kernel._cache, kernel._cache.save_overload

    def save_unless_it_allocates(signature: Any, compiled: Any) -> None:
        if re.search(r"^declare .*@NRT_", compiled.library.get_llvm_str(), re.MULTILINE):
            _log.warning("%s needs Numba's allocator, so it is compiled at every start", kernel.__name__)
        else:
            save(signature, compiled)

    def reduce_to_essentials(compiled: Any) -> Any:
        """Annotated source is for debugging, and helpers use no Python objects."""
        *essentials, _annotated_source, reloaders, _helpers_environments = compiled._reduce()
        return *essentials, "", reloaders, ()

    cache.load_overload, cache.save_overload = cache._load_overload, save_unless_it_allocates
    cache._impl.reduce = reduce_to_essentials


def share_among_constants(helper: Any) -> None:
    """Numba would compile a helper again for each constant that is passed to it."""
    template_for = helper.get_call_template
    helper.get_call_template = lambda given, named: template_for(
        tuple(map(numba.types.unliteral, given)), named
    )


def typed_once(kernel: Any, tables: Any) -> Callable[..., Any]:
    """At each call Numba would spell out the type of every array in the tables, which cannot change."""
    entry_points: dict[bytes, Callable[..., Any]] = {}

    def call(*given: Any) -> Any:
        if (types := numba._dispatcher.compute_fingerprint(given)) not in entry_points:
            entry_points[types] = kernel.compile(tuple(map(kernel.typeof_pyval, (tables, *given))))
        return entry_points[types](tables, *given)

    return call


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel, and is optimised and assembled as a part of that."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba would make machine code of each helper with all that it calls, and never run it."""

    def define_pipelines(self) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class _Whole(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN9cloudidsd"):
                function.linkage = "internal"
        super()._optimize_final_module()


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """An array is passed as seven words. Told that a routine has no other callers, LLVM drops the unused."""

    def define_pipelines(self) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class LlvmRelease(event.Listener):  # type: ignore[misc]
    """Loading a kernel leaves LLVM's code resident, which no kernel runs. If needed, it comes back."""

    depth = 0

    def on_start(self, started: Any) -> None:
        self.depth += 1

    def on_end(self, ended: Any) -> None:
        self.depth -= 1
        if not self.depth:
            release_code(_llvm_code())


@functools.cache
def _llvm_code() -> list[range]:
    return library_code(b"libllvmlite.so")
