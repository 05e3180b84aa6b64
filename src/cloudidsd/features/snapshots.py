"""What the feature stage yields."""

from dataclasses import dataclass

import numpy as np

from cloudidsd.jit import Array

SUBJECT = np.dtype(
    [
        ("time", "i8"),  # when the snapshot was taken, in nanoseconds since 1970
        ("start", "i8"),  # of the connection
        ("last", "i8"),  # its latest packet
        ("src_high", "i8"),  # see decode.addresses
        ("src_low", "i8"),
        ("dst_high", "i8"),
        ("dst_low", "i8"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("protocol", "u1"),  # IP protocol number
        ("failed", "?"),  # refused, unanswered or abandoned in the handshake
        ("proven", "?"),  # the source acknowledged the target's SYN-ACK, outside any tunnel
    ],
    align=True,
)


@dataclass(frozen=True, slots=True)
class Snapshots:
    subjects: Array
    """One SUBJECT for each row: whom the row is about. No model sees it."""
    features: Array
    """float32, one column for each of `catalog.FEATURES`."""
