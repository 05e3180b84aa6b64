#!/usr/lib/cloudidsd/bin/python3 -I
import ctypes

from cloudidsd.cli import main

CAPABILITY_VERSION_3, CAP_NET_RAW = 0x20080522, 1 << 13


def use_the_right_to_capture() -> None:
    """The image's Python only permits it. If that made it effective too, it could not start without it."""
    libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable, twice
    if libc.capget(header, sets) == 0 and (unused := sets[1] & ~sets[0] & CAP_NET_RAW):
        sets[0] |= unused
        libc.capset(header, sets)


if __name__ == "__main__":
    use_the_right_to_capture()
    main()
