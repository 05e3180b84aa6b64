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
def discard_bitcode_after_loading() -> None:
    """Numba keeps each cached kernel parsed as well, in case another function is compiled that calls it."""
    if not KNOWN_NUMBA:
        return
    load = JITCodeLibrary._unserialize
    # Only glibc needs to be told to give freed memory back.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)

    read, rereads = IndexDataCacheFile._load_data, list[Callable[[], Any]]()

    def read_and_note(files: Any, name: str) -> Any:
        rereads[:] = [functools.partial(read, files, name)]
        return read(files, name)

    def load_and_discard(codegen: Any, state: Any) -> Any:
        library, (_, kind, _) = load(codegen, state), state
        if kind == "object" and rereads:
            library._shared_module.close()
            library._get_module_for_linking = functools.partial(_parsed_again, rereads.pop())
            trim(0)
        return library

    IndexDataCacheFile._load_data = read_and_note
    JITCodeLibrary._unserialize = staticmethod(load_and_discard)


def _parsed_again(reread: Callable[[], Any]) -> Any:
    (_, _, (_, bitcode)), *_ = reread()
    return binding.parse_bitcode(bitcode)
