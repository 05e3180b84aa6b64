"""Big-endian fields of packet bytes, as signed 64-bit numbers."""

import numpy as np

from cloudidsd.jit import Array, checked_helper, widened


@checked_helper
def u8(data: Array, at: int) -> int:
    # As an unsigned index, a negative offset fails the bounds check and cannot wrap round.
    return widened(data[np.uint64(at)])


@checked_helper
def u16(data: Array, at: int) -> int:
    return u8(data, at) << 8 | u8(data, at + 1)


@checked_helper
def u32(data: Array, at: int) -> int:
    return u16(data, at) << 16 | u16(data, at + 2)


@checked_helper
def i64(data: Array, at: int) -> int:
    return u32(data, at) << 32 | u32(data, at + 4)
