"""Big-endian fields of packet bytes, as signed 64-bit numbers."""

import numpy as np

from cloudidsd.jit import Array, check_range, checked_helper, helper, widened


@checked_helper
def u8(data: Array, at: int) -> int:
    # As an unsigned index, a negative offset fails the bounds check and cannot wrap round.
    return widened(data[np.uint64(at)])


@helper
def big_endian(data: Array, at: int, size: int) -> int:
    check_range(data, at, size)
    number = 0
    for position in range(size):
        number = number << 8 | widened(data[np.uint64(at) + np.uint64(position)])
    return number


@helper
def u16(data: Array, at: int) -> int:
    return big_endian(data, at, 2)


@helper
def u32(data: Array, at: int) -> int:
    return big_endian(data, at, 4)


@helper
def i64(data: Array, at: int) -> int:
    return big_endian(data, at, 8)
