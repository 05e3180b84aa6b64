"""Structured arrays, moved as plain bytes. NumPy would move one field at a time, many times more slowly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cloudidsd.jit import Array


def viewed(rows: Array, layout: np.dtype[Any]) -> Array:
    """`rows.view` would first compare the two layouts, field by field."""
    return np.frombuffer(np.ascontiguousarray(rows), layout)


def as_bytes(rows: Array) -> Array:
    return np.frombuffer(np.ascontiguousarray(rows), np.uint8)


def copied(rows: Array) -> Array:
    return np.frombuffer(as_bytes(rows).copy(), rows.dtype) if rows.dtype.names else rows.copy()


def picked(rows: Array, which: Array) -> Array:
    """By positions or by a mask."""
    return rows.compress(which, axis=0) if which.dtype == bool else rows.take(which, axis=0)


def joined(parts: Sequence[Array]) -> Array:
    """A single part is not copied."""
    if len(parts) == 1:
        return parts[0]
    if not parts[0].dtype.names:
        return np.concatenate(parts)
    return np.frombuffer(np.concatenate([as_bytes(part) for part in parts]), parts[0].dtype)
