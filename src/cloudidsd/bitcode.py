"""One more of the shortcuts. It changes no machine code, so it stays out of what kernels import."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core.caching import IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary

from cloudidsd.shortcuts import KNOWN_NUMBA


@functools.cache
def load_without_bitcode() -> None:
    """Numba parses each cached kernel's bitcode too, in case another function is compiled that calls it."""
    if not KNOWN_NUMBA:
        return
    load, read = JITCodeLibrary._unserialize, IndexDataCacheFile._load_data
    # Only glibc needs to be told to give freed memory back.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
    blank = binding.parse_assembly("").as_bitcode()
    latest: list[tuple[Any, Callable[[], Any]]] = []

    def read_and_note(files: Any, name: str) -> Any:
        _, description, *_ = entry = read(files, name)
        latest[:] = [(description, functools.partial(read, files, name))]
        return entry

    def load_machine_code(codegen: Any, state: Any) -> Any:
        name, kind, code = state
        if kind != "object" or not latest:
            return load(codegen, state)
        description, reread = latest.pop()
        library = load(codegen, (name, kind, (code[0], blank)))
        codegen._engine._defined_symbols |= {
            description.llvm_func_name,
            description.llvm_cpython_wrapper_name,
        }
        library._get_module_for_linking = functools.partial(_parsed, reread)
        trim(0)
        return library

    IndexDataCacheFile._load_data = read_and_note
    JITCodeLibrary._unserialize = staticmethod(load_machine_code)


def _parsed(reread: Callable[[], Any]) -> Any:
    (_, _, (_, bitcode)), *_ = reread()
    return binding.parse_bitcode(bitcode)
