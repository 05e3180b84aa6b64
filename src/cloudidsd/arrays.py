"""Structured arrays, moved as plain bytes. NumPy would move one field at a time, many times more slowly."""

import functools
from collections.abc import Sequence

import numpy as np

from cloudidsd.jit import Array


@functools.cache
def _bytes(size: int) -> np.dtype[np.void]:
    return np.dtype((np.void, size))


def _opaque(rows: Array) -> Array:
    return rows.view(_bytes(rows.itemsize)) if rows.dtype.names else rows


def copied(rows: Array) -> Array:
    return _opaque(rows).copy().view(rows.dtype)


def as_bytes(rows: Array) -> bytes:
    return _opaque(rows).tobytes()


def picked(rows: Array, which: Array) -> Array:
    """By positions or by a mask."""
    return _opaque(rows)[which].view(rows.dtype)


def joined(parts: Sequence[Array]) -> Array:
    return np.concatenate([_opaque(part) for part in parts]).view(parts[0].dtype)
