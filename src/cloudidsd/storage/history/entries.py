"""Connection records and logins to the journal's entries. It runs in the capture thread."""

import numpy as np

from cloudidsd.arrays import as_bytes, viewed
from cloudidsd.connections import reports as r
from cloudidsd.connections.records import RECORD, id_of
from cloudidsd.decode.packets import SCTP, TCP, UDP
from cloudidsd.decode.trust import address_ranges, is_among
from cloudidsd.incidents.home import FROM_INSIDE, FROM_US, TO_INSIDE, TO_US, sides_of, zones_of
from cloudidsd.incidents.site import PRIVATE, Site
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.dialogues import with_plain_text
from cloudidsd.storage.history import journal as j
from cloudidsd.storage.history.journal import ENTRY, Chunk
from cloudidsd.tables import mix, prefetch

_BATCH, _RECORDS_AHEAD = 2048, 8
_MOST_FROM_ONE_ROW = 4
_LONGEST_TEXT = RECORD["name"].itemsize
_FIRST_EPHEMERAL_PORT = 32768
_MOST_COUNTED = 0xFFFF
_PLAIN_RECORD, _PLAIN_EXCHANGE = with_plain_text(RECORD), with_plain_text(x.EXCHANGE)
_FILLED = np.dtype([("entries", "i8"), ("texts", "i8")])
# What a long connection's records have said so far, by its slot in the connection table
_TOLD = np.dtype(
    [
        ("src_bytes", "i8"),
        ("dst_bytes", "i8"),
        ("id", "i4"),  # its upper half
        ("records", "u2"),
        ("order", "?"),  # of its two ends, which a late answer can swap
        ("failed", "?"),
    ],
    align=True,
)


class EntryMaker:
    def __init__(self, max_connections: int) -> None:
        self._told = np.zeros(max_connections, _TOLD)
        self._filled = np.zeros(1, _FILLED)
        self._entries = np.zeros(_BATCH + _MOST_FROM_ONE_ROW, ENTRY)
        self._texts = np.zeros(len(self._entries) * _LONGEST_TEXT, np.uint8)
        self._private = address_ranges(PRIVATE)

    def warm_up(self) -> None:
        for layout in (RECORD, x.EXCHANGE):
            self.take(np.zeros(0, layout), Site())

    def take(self, rows: Array, site: Site) -> list[Chunk]:
        """Connection records, or exchanges that are logins."""
        is_record = "is_final" in (rows.dtype.fields or ())
        write, layout = (_write_records, _PLAIN_RECORD) if is_record else (_write_logins, _PLAIN_EXCHANGE)
        rows, chunks = viewed(rows, layout), list[Chunk]()
        while True:
            done = write(
                rows, zones_of(site), self._private, self._told, self._entries, self._texts, self._filled
            )
            entries, texts = self._filled.item(0)
            if entries:
                chunks.append(
                    Chunk(as_bytes(self._entries[:entries]).tobytes(), self._texts[:texts].tobytes())
                )
            if not len(rows := rows[done:]):
                return chunks


@kernel
def _write_records(
    records: Array, zones: Array, private: Array, told: Array, entries: Array, texts: Array, fill: Array
) -> int:
    """Works until the entries are full. Returns how many records it has taken."""
    filled = fill[0]
    filled.entries = filled.texts = 0
    for number in range(len(records)):
        if filled.entries >= _BATCH:
            return number
        prefetch(told, records[min(number + _RECORDS_AHEAD, len(records) - 1)].slot)
        record = records[number]
        before, sides = told[record.slot % len(told)], sides_of(record, zones)
        is_known = before.records > 0 and before.id == record.id >> 32
        src_bytes, dst_bytes = record.src_bytes, record.dst_bytes
        if is_known:
            is_swapped = _order_of(record) != before.order
            src_bytes -= before.dst_bytes if is_swapped else before.src_bytes
            dst_bytes -= before.src_bytes if is_swapped else before.dst_bytes
        for peer_is_src in (True, False):
            if not _is_peer(sides, peer_is_src):
                continue
            entry = _begin(record, sides, peer_is_src, private, entries, filled)
            entry.flags |= j.ADDS | j.WHOLE * (record.is_final and not is_known)
            entry.id = mix(entry.id, record.id, before.records * is_known)
            entry.connections, entry.failed = not is_known, record.failed - (is_known and before.failed)
            _describe(record, sides, peer_is_src, src_bytes, dst_bytes, entry, texts, filled)
            if record.is_final and is_known:
                entry = _begin(record, sides, peer_is_src, private, entries, filled)
                entry.flags |= j.WHOLE
                entry.connections, entry.failed = 1, record.failed
                _describe(
                    record, sides, peer_is_src, record.src_bytes, record.dst_bytes, entry, texts, filled
                )
        if not record.is_final:
            before.records = (before.records * is_known) % _MOST_COUNTED + 1
            before.id, before.order, before.failed = record.id >> 32, _order_of(record), record.failed
            before.src_bytes, before.dst_bytes = record.src_bytes, record.dst_bytes
        elif is_known:
            before.records = 0
    return len(records)


@kernel
def _write_logins(
    logins: Array, zones: Array, private: Array, told: Array, entries: Array, texts: Array, fill: Array
) -> int:
    filled = fill[0]
    filled.entries = filled.texts = 0
    for number in range(len(logins)):
        if filled.entries >= _BATCH:
            return number
        login = logins[number]
        if login.outcome not in (x.FAILED, x.SUCCEEDED):
            continue
        is_logged = login.origin == x.HOST_LOG
        sides = sides_of(login, zones)
        sides = sides & ~FROM_US | TO_US if is_logged else sides
        for peer_is_src in (True, False):
            if _is_peer(sides, peer_is_src):
                entry = _begin(login, sides, peer_is_src, private, entries, filled)
                entry.flags |= j.LOGIN | j.BY_KEY * login.by_key | j.FROM_LOG * is_logged
                entry.flags |= j.FORGEABLE * (login.protocol == UDP)
                entry.flags |= j.ANSWERED_BY_US * (peer_is_src and sides & TO_US != 0)
                entry.id = mix(entry.id + login.outcome, login.time, login.failures)
                entry.first_seen = entry.last_seen = login.time
                entry.protocol = TCP if is_logged else login.protocol
                entry.port = login.dst_port
                entry.connections, entry.failed = 1, login.outcome == x.FAILED
                if login.outcome == x.SUCCEEDED:
                    _add_text(login.account[:], entry, texts, filled)
    return len(logins)


@helper
def _order_of(record: Record) -> bool:
    src = mix(record.src_port, record.src_high, record.src_low)
    return src < mix(record.dst_port, record.dst_high, record.dst_low)


@helper
def _is_peer(sides: int, is_src: bool) -> bool:
    """An end is a peer if the other is ours. Where neither is, each is the other's."""
    return bool(sides & (TO_US if is_src else FROM_US) or not sides & (TO_US | FROM_US))


@helper
def _begin(
    row: Record, sides: int, peer_is_src: bool, private: Array, entries: Array, filled: Record
) -> Record:
    entry = entries[filled.entries]
    filled.entries += 1
    if peer_is_src:
        entry.peer_high, entry.peer_low = row.src_high, row.src_low
        entry.host_high, entry.host_low = row.dst_high, row.dst_low
    else:
        entry.peer_high, entry.peer_low = row.dst_high, row.dst_low
        entry.host_high, entry.host_low = row.src_high, row.src_low
    is_inside = sides & (FROM_INSIDE if peer_is_src else TO_INSIDE)
    is_public = not (is_inside or is_among(entry.peer_high, entry.peer_low, private))
    entry.flags = j.OUTBOUND * (peer_is_src == row.reply_only) | j.PUBLIC * is_public
    entry.id = mix(id_of(row), entry.peer_high, entry.peer_low + peer_is_src)
    entry.protocol, entry.service, entry.state = row.protocol, row.service, row.state
    entry.port = entry.client_port = entry.text_size = entry.bytes_in = entry.bytes_out = 0
    if row.protocol in (TCP, UDP, SCTP):
        entry.port = row.src_port if row.reply_only else row.dst_port
        entry.client_port = row.dst_port if row.reply_only else row.src_port
    return entry


@helper
def _describe(
    record: Record,
    sides: int,
    peer_is_src: bool,
    src_bytes: int,
    dst_bytes: int,
    entry: Record,
    texts: Array,
    filled: Record,
) -> None:
    entry.first_seen, entry.last_seen = record.start, record.last
    entry.bytes_in, entry.bytes_out = (src_bytes, dst_bytes) if peer_is_src else (dst_bytes, src_bytes)
    host_is_ours = sides & (TO_US if peer_is_src else FROM_US) != 0
    is_outbound = entry.flags & j.OUTBOUND != 0
    if _is_forgeable(record, host_is_ours and not peer_is_src):
        entry.flags |= j.FORGEABLE
    if host_is_ours and not is_outbound and _port_answered(record, entry):
        entry.flags |= j.ANSWERED_BY_US
    if is_outbound and not peer_is_src:  # a name in an inbound connection is the client's word for us
        _add_text(record.name[:], entry, texts, filled)


@helper
def _is_forgeable(record: Record, is_our_call: bool) -> bool:
    """Whether packets with forged sources can have made it, alone or with what they draw from us."""
    if record.failed:
        return True
    if is_our_call and record.dst_packets and not record.marks & r.SWAPPED:
        return False
    has_talked = record.protocol == TCP and record.src_bytes > 0 and record.dst_bytes > 0
    return not (record.proven or record.marks & r.SYNCHRONIZED or has_talked)


@helper
def _port_answered(record: Record, entry: Record) -> bool:
    if record.protocol not in (TCP, UDP, SCTP):
        return False
    if record.midstream:  # which side serves is a guess, and a client's port is no service
        return bool(not record.failed and entry.port < min(entry.client_port, _FIRST_EPHEMERAL_PORT))
    if record.protocol == TCP and record.failed:  # a SYN scan finds a port open without ever connecting
        return bool(not record.reply_only and record.state in (r.S1, r.RSTO))
    return not record.failed


@helper
def _add_text(text: Array, entry: Record, texts: Array, filled: Record) -> None:
    size = 0
    while size < len(text) and text[size]:
        texts[filled.texts + size] = text[size]
        size += 1
    entry.text_size = size
    filled.texts += size
