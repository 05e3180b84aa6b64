"""Connection records: one when a connection ends, and one a minute while a long one is in use.

Unlike snapshots they are no sample, but for a flood's failed connections.
Their counts are totals since the connection's start.
"""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.decode.packets import ADDRESSES, PIECE
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.tables import mix

CONNECTION_FIELDS = [
    ("clock", "i8"),  # see decode.clock
    ("time", "i8"),  # when this was written, in nanoseconds since 1970
    ("start", "i8"),
    ("last", "i8"),  # its latest packet
    ("src_bytes", "i8"),  # payload
    ("dst_bytes", "i8"),
    ("src_packets", "i8"),
    ("dst_packets", "i8"),
    ("duration", "i8"),
    *ADDRESSES,  # see decode.addresses
    ("marks", "i4"),  # see connections.reports
    ("src_port", "u2"),
    ("dst_port", "u2"),
    ("protocol", "u1"),  # IP protocol number
    ("failed", "?"),  # refused, unanswered or abandoned in the handshake
    ("proven", "?"),  # the source acknowledged the target's SYN-ACK, outside any tunnel
    ("reply_only", "?"),  # `src` seems to be the responder; the originator was never heard
    ("state", "i1"),  # a position in connections.reports.STATES
]
RECORD = np.dtype(
    [
        ("id", "i8"),
        *CONNECTION_FIELDS,
        ("slot", "i4"),  # in the connection table; 0 if it comes from a log
        ("is_final", "?"),
        ("turns", "u1"),  # TCP: a turn is all that one side says before the other speaks; at most 255
        ("server_first", "?"),
        ("server_last", "?"),
        ("midstream", "?"),  # its opening was not seen
        # The rest is what `protocols` read. Its constants are in protocols.exchanges.
        ("origin", "u1"),
        ("service", "u1"),
        ("was_cut", "?"),  # the capture kept too little to tell its service or its name
        ("login", "u1"),  # the outcome of the latest attempt, or else BEGUN or UNKNOWN
        ("login_failures", "u2"),  # without refusals of SSH keys
        ("was_looked_up", "?"),  # `name` is from a DNS answer to `src`, and not merely the client's word
        ("name", "S127"),  # of `dst`: looked up, or else the TLS server name or HTTP host; its end, if longer
        ("alpn", "S15"),  # the client's first choice
        ("ja4", "S36"),
        ("client_banner", "S47"),  # SSH
        ("server_banner", "S47"),
    ],
    align=True,
)
_ID_SEED = 0x2545F4914F6CDD1D  # fixed, so that the same traffic gives the same ids


def records_of(reports: Array, *, interim: bool = True) -> Array:
    """The reports must come from a tracker that reports every end."""
    occasions = r.FINAL | r.INTERIM * interim
    records = np.zeros(np.count_nonzero(reports["occasion"] & occasions), RECORD)
    return records[: _write_records(reports, occasions, records)]


@kernel
def _write_records(reports: Array, occasions: int, records: Array) -> int:
    count = 0
    for number in range(len(reports)):
        report = reports[number]
        if has_record(report, occasions):
            record = records[count]
            write_record(report, record)
            record.id, record.slot = id_of(record), report.slot
            record.is_final = report.occasion & r.FINAL != 0
            record.turns, record.midstream = report.turns, report.midstream
            record.server_first, record.server_last = report.server_first, report.server_last
            count += 1
    return count


@helper
def id_of(record: Record) -> int:
    # A sum, because a late answer can swap the two ends.
    ends = mix(_ID_SEED + record.src_port, record.src_high, record.src_low)
    ends += mix(_ID_SEED + record.dst_port, record.dst_high, record.dst_low)
    return mix(_ID_SEED + record.protocol, ends, record.start)


@helper
def has_record(report: Record, occasions: int) -> bool:
    """Fragments belong to the connection of their datagram, unless they are wrong."""
    is_own = report.wrong_fragments or not report.marks & PIECE
    return bool(report.occasion & occasions and is_own and not report.marks & r.UNRECORDED)


@helper
def write_record(report: Record, record: Record) -> None:
    record.clock, record.time, record.start = report.clock, report.time, report.start_time
    record.duration, record.last = report.duration, report.start_time + report.duration
    record.src_high, record.src_low, record.src_port = report.src_high, report.src_low, report.src_port
    record.dst_high, record.dst_low, record.dst_port = report.dst_high, report.dst_low, report.dst_port
    record.src_bytes, record.dst_bytes = report.src_bytes, report.dst_bytes
    record.src_packets, record.dst_packets = report.src_packets, report.dst_packets
    record.protocol, record.state, record.marks = report.protocol, report.state, report.marks
    record.proven, record.reply_only = report.marks & r.PROVEN != 0, report.reply_only
    record.failed = report.outcome not in (r.ANSWERED, r.RELATED)
