"""Settings of glibc's allocator and Python's collector, whose own guesses cost memory and time."""

import ctypes
import gc

from cloudidsd.libraries import library_code, release_code

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from malloc.h
_SMALLEST_TABLE, _LARGEST_BATCH = 128 << 10, 4 << 20
_OBJECTS_OF_A_BATCH = 20_000
_set = getattr(ctypes.CDLL(None), "mallopt", lambda option, value: 0)


def expect_tables() -> None:
    """A table mapped by itself takes memory only as it fills. On the heap it may take all at once."""
    _set(_MMAP_THRESHOLD, _SMALLEST_TABLE)
    _set(_ARENA_MAX, 1)  # threads take turns anyway


def expect_batches() -> None:
    """These come and go, and mapping each anew would cost more than filling it."""
    _set(_MMAP_THRESHOLD, _LARGEST_BATCH)
    _set(_TRIM_THRESHOLD, 2 * _LARGEST_BATCH)
    gc.freeze()  # Numba's many objects stay for good, and walking them would pause capture
    gc.set_threshold(_OBJECTS_OF_A_BATCH)


def release_start_up() -> None:
    """Most of the code that has run until now never will again."""
    release_code(library_code())
