"""One more of the shortcuts. It changes no machine code, so it stays out of what kernels import."""

import ctypes
import functools
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary

from cloudidsd.shortcuts import KNOWN_NUMBA


@functools.cache
def discard_bitcode_after_loading() -> None:
    """Numba keeps each cached kernel parsed as well, in case another function is compiled that calls it."""
    if not KNOWN_NUMBA:
        return
    load = JITCodeLibrary._unserialize
    # Only glibc needs to be told to give freed memory back.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)

    def load_and_discard(codegen: Any, state: Any) -> Any:
        library, (_, kind, data) = load(codegen, state), state
        if kind == "object":
            library._shared_module.close()
            library._get_module_for_linking = functools.partial(binding.parse_bitcode, data[1])
            trim(0)
        return library

    JITCodeLibrary._unserialize = staticmethod(load_and_discard)
