"""The TCP sessions from one source to one service, which show guessing and held connections."""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.features.traits import is_abandoned, is_empty, is_turned_away
from cloudidsd.features.windows import MINUTES, add, move_holding, window_fields
from cloudidsd.jit import Record, helper
from cloudidsd.tables import mix
from cloudidsd.units import DAY

MAX_CHANNELS = 16_384

COUNTERS = ("sessions", "closed", "short", "alike", "cut_off", "turned_away", "wasted", "packets")
SESSIONS, CLOSED, SHORT, ALIKE, CUT_OFF, TURNED_AWAY, WASTED, PACKETS = range(len(COUNTERS))

SHORT_SESSION_BYTES = 12_000
"""A failed login, with its key exchange or certificates, stays under this."""
_NAME_LENGTHS = 32  # guesses differ by about this many bytes

CHANNEL = np.dtype(
    [
        *window_fields(len(COUNTERS)),
        ("src_bytes", "i8"),
        ("dst_bytes", "i8"),
        ("streak", "i8"),  # short sessions in a row
        ("short_at", "i8"),
        ("holding", "i4", (r.HOLDINGS,)),
    ],
    align=True,
)


@helper
def channel_key(seed: int, report: Record) -> int:
    """Sessions that anyone could have forged are counted apart from those of the address's real owner."""
    seed += report.dst_port + (report.marks & r.SYNCHRONIZED)
    return mix(mix(seed, report.src_high, report.src_low), report.dst_high, report.dst_low)


@helper
def count_channel(channel: Record, report: Record) -> None:
    if report.occasion & r.FIRST or report.outcome_before != r.ANSWERED:
        add(channel, SESSIONS, 1)
    add(channel, PACKETS, report.fresh_packets)
    if report.occasion & r.CLOSING:
        add(channel, CLOSED, 1)
        add(channel, CUT_OFF, 1 if report.server_closed else 0)
        add(channel, TURNED_AWAY, 1 if is_turned_away(report) else 0)
        add(channel, WASTED, 1 if is_empty(report) or is_abandoned(report) else 0)
        if report.src_bytes and not is_short(report):
            channel.streak = 0
        if is_short(report):
            channel.streak = 1 + (channel.streak if report.clock - channel.short_at < DAY else 0)
            channel.short_at = report.clock
            add(channel, SHORT, 1)
            if is_near(report.src_bytes, channel.src_bytes) and is_near(report.dst_bytes, channel.dst_bytes):
                add(channel, ALIKE, 1)
            channel.src_bytes, channel.dst_bytes = report.src_bytes, report.dst_bytes
    move_holding(channel, report)


@helper
def is_short(report: Record) -> bool:
    return bool(report.src_bytes and report.src_bytes + report.dst_bytes < SHORT_SESSION_BYTES)


@helper
def is_near(size: int, other: int) -> bool:
    return abs(size - other) <= _NAME_LENGTHS + size // 16


@helper
def only_wastes(channel: Record) -> bool:
    """Any visitor may hang up once. This one has done so again, and little else."""
    wasted, closed = channel.totals[MINUTES, WASTED], channel.totals[MINUTES, CLOSED]
    return bool(wasted > 1 and 4 * wasted >= 3 * closed)
