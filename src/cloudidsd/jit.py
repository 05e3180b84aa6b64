"""How functions become machine code.

Nothing compiled here may allocate: reference counting is off, because it costs more than the work of a
per-packet helper. Callers pass in the arrays that a kernel fills.
"""

import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from cloudidsd.kernel_cache import KernelCache
from cloudidsd.shortcuts import (
    KNOWN_NUMBA,
    HelperCompiler,
    KernelCompiler,
    LlvmRelease,
    load_without_compiler,
    share_among_constants,
    typed_once,
)

# NumPy's types cannot express the fields of a structured array.
Array: TypeAlias = np.ndarray[Any, Any]
Record: TypeAlias = Any

widened = cast(Callable[[Any], int], np.int64)
"""Numba makes a float of an unsigned and a signed number together, so unsigned fields pass through this."""

_log = logging.getLogger(__name__)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Tables = TypeVar("_Tables")
_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_TAKE_SHORTCUTS = KNOWN_NUMBA and not numba.config.DISABLE_JIT
_SOURCE_ROOT = Path(__file__).parent.parent
_OWN_IMPORT = re.compile(r"^from (cloudidsd[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and keep the result on disk."""
    return _cached(function, boundscheck=False)


def checked_kernel(function: _Function) -> _Function:
    """A kernel that reads hostile bytes, so that every index is checked."""
    return _cached(function, boundscheck=True)


def helper(function: _Function) -> _Function:
    """Compile a function that only other compiled functions call. It becomes a part of each caller."""
    return _internal(function, boundscheck=False)


def checked_helper(function: _Function) -> _Function:
    """A helper that reads hostile bytes, so that every index is checked."""
    return _internal(function, boundscheck=True)


def routine(function: _Function) -> _Function:
    """A helper that is too long, or has too many callers, to be copied into each of them."""
    return _internal(function, boundscheck=False, inline=False)


def checked_routine(function: _Function) -> _Function:
    return _internal(function, boundscheck=True, inline=False)


def bound(
    function: Callable[Concatenate[_Tables, _Rest], _Result], tables: _Tables
) -> Callable[_Rest, _Result]:
    """A kernel with its first argument, for one that is called often with a large tuple of arrays."""
    return (typed_once if _TAKE_SHORTCUTS else functools.partial)(function, tables)


def _internal(function: _Function, *, boundscheck: bool, inline: bool = True) -> _Function:
    options: dict[str, Any] = {"no_cpython_wrapper": True, "forceinline": inline}
    if _TAKE_SHORTCUTS:
        options["pipeline_class"] = HelperCompiler
    compiled = numba.njit(function, boundscheck=boundscheck, **options, **_OPTIONS)
    if _TAKE_SHORTCUTS:
        share_among_constants(compiled)
    return cast(_Function, compiled)


def _cached(function: _Function, *, boundscheck: bool) -> _Function:
    # Numba watches only the kernel's own file, but names its cache after the function. With a digest of
    # everything that the file imports in that name, an edit or an upgrade can never run stale code.
    function.__qualname__ += "_" + source_digest(function.__module__)
    if not _TAKE_SHORTCUTS:
        return cast(_Function, numba.njit(function, cache=True, boundscheck=boundscheck, **_OPTIONS))
    dispatcher = numba.njit(function, pipeline_class=KernelCompiler, boundscheck=boundscheck, **_OPTIONS)
    dispatcher._cache = KernelCache(function)
    load_without_compiler(dispatcher)
    return cast(_Function, dispatcher)


@functools.cache
def source_digest(module: str) -> str:
    """A digest of a module's source and of the source of all our modules that it imports."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        path = _SOURCE_ROOT / f"{name.replace('.', '/')}.py"
        if name not in sources and path.is_file():
            sources[name] = path.read_text(encoding="utf-8")
            for parent, names in _OWN_IMPORT.findall(sources[name]):
                waiting += [parent, *(f"{parent}.{child}" for child in re.findall(r"\w+", names))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first start."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("cloudidsd"):
            self.said = True
            _log.info("compiling for this machine; later starts skip this")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
event.register("numba:compiler_lock", LlvmRelease())  # held while a kernel is loaded or compiled
# Helpers come after the listeners: the first function that Numba wraps makes it run LLVM.


@helper
def check_range(data: Array, at: int, size: int) -> None:
    """Once and not at each byte, so that the bytes can be loaded together."""
    if at < 0 or at + size > len(data):
        raise IndexError
