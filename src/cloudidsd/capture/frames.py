"""What every source of traffic yields."""

from dataclasses import dataclass

import numpy as np

from cloudidsd.jit import Array

FRAME = np.dtype(
    [
        ("time", "i8"),  # nanoseconds since 1970; NO_TIME where the file gives none
        ("offset", "i8"),  # of the link header in `Frames.data`
        ("captured", "u4"),  # bytes present
        ("length", "u4"),  # bytes on the wire
        ("link_type", "u4"),  # a LINKTYPE_ number of the pcap format
    ],
    align=True,
)
NO_TIME = -1
MAX_BATCH = 8192


@dataclass(frozen=True, slots=True)
class Frames:
    """At most MAX_BATCH frames. Both arrays are valid only until the source is asked for its next batch."""

    data: Array
    """Writable, contiguous uint8, so that every source shares one compiled decoder."""
    index: Array
    """One FRAME for each frame, in order of arrival. It may be empty."""
    clock: int = NO_TIME
    """From a live source: the time up to which all frames have been delivered. It moves a silent link on."""
    has_more: bool = False
    """The next batch is already there, so nobody gains if this one is judged by itself."""
