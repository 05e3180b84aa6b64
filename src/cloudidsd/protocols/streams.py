"""One side of a TCP connection as messages for its reader: in order, each byte once, joined where cut."""

from typing import NamedTuple

import numpy as np

from cloudidsd.connections.reports import SYNCHRONIZED
from cloudidsd.connections.tcp import distance
from cloudidsd.decode.trust import is_among
from cloudidsd.jit import Array, Record, checked_helper, checked_routine, helper
from cloudidsd.protocols import (
    dns,
    drafts,
    ftp,
    http,
    imap,
    mysql,
    names,
    pop3,
    postgresql,
    proxies,
    redis,
    sip,
    smtp,
    ssh,
    stratum,
    telnet,
    text,
    tls,
)
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.dialogues import CLIENT, LONGEST_MESSAGE, ROW, SERVER, SPAN
from cloudidsd.protocols.recognition import TELLING_BYTES, recognise_opening, recognise_turn

MOST_MESSAGES = 256
"""In one segment."""
TRIES = 8
"""At recognising a connection."""
_BUFFERS = 256
_LONGEST_REQUEST = 1 << 20


class Streams(NamedTuple):
    span: Array
    ends: Array
    """A row to hold a connection's two ends."""
    carried: Array
    owners: Array
    """Of each buffer in `carried`, and last the next buffer to take."""
    proxies: Array
    scratch: tls.Scratch


def new_streams(proxies: Array) -> Streams:
    carried, owners = np.zeros(_BUFFERS * LONGEST_MESSAGE, np.uint8), np.zeros(_BUFFERS + 1, np.int64)
    return Streams(np.zeros(1, SPAN), np.zeros(1, ROW), carried, owners, proxies, tls.new_scratch())


@helper
def wants(dialogue: Record, packet: Record, segment: Record) -> bool:
    if segment.offset + packet.payload <= dialogue.next[segment.side]:
        return False
    if dialogue.service:
        return bool(dialogue.reader)
    is_turn = dialogue.speaker != segment.side or segment.offset == 0 or not dialogue.has_spoken[segment.side]
    return bool(is_turn and dialogue.tries < TRIES)


@checked_routine
def follow(
    streams: Streams, pool: drafts.Drafts, owner: int, data: Array, packet: Record, segment: Record
) -> None:
    dialogue, span, side = pool.dialogues[owner], streams.span[0], segment.side
    at, ahead = packet.header_at + packet.header_length, segment.offset - dialogue.next[side]
    span.end, span.stop, at = at + packet.captured, at + packet.payload, at - min(ahead, 0)
    span.side, span.role, span.clock = side, side ^ dialogue.client, segment.clock
    span.is_proven = segment.marks & SYNCHRONIZED != 0
    span.is_adrift = dialogue.is_adrift[side] != 0 or ahead > 0
    if len(streams.proxies):
        high, low = (
            (packet.src_high, packet.src_low) if span.role == CLIENT else (packet.dst_high, packet.dst_low)
        )
        span.is_from_proxy = is_among(high, low, streams.proxies)
    else:
        span.is_from_proxy = False
    if dialogue.carried[side]:
        if ahead > 0 or streams.owners[dialogue.carry[side]] != 2 * owner + side:
            span.is_adrift = True
        else:
            at, data = _join(streams, dialogue, data, at), streams.carried
        dialogue.carried[side] = 0
    is_waiting = False
    if not dialogue.service:
        at, is_waiting = _recognise(dialogue, data, at, span, segment.midstream)
        if not (dialogue.service or is_waiting) and ahead > 0:
            return  # the opening may yet come, out of order
    if dialogue.service:
        at, is_waiting = _read_messages(streams, pool, owner, data, at, packet, segment)
    if is_waiting and at < span.end and text.may_grow(at, span):
        _carry(streams, dialogue, 2 * owner + side, data, at)
    dialogue.is_adrift[side] = at < span.stop and not dialogue.carried[side]
    dialogue.next[side] = segment.offset + packet.payload + max(at - span.stop, 0)


@checked_helper
def _join(streams: Streams, dialogue: Record, data: Array, at: int) -> int:
    """Put what fits after the bytes that were carried, and move the span there."""
    span = streams.span[0]
    start = int(dialogue.carry[span.side]) * LONGEST_MESSAGE
    seam = start + int(dialogue.carried[span.side])
    size = max(min(span.end - at, start + LONGEST_MESSAGE - seam), 0)
    text.move(data, at, size, streams.carried, seam)
    span.end, span.stop = seam + size, seam + span.stop - at
    return start


@checked_helper
def _carry(streams: Streams, dialogue: Record, owner: int, data: Array, at: int) -> None:
    span = streams.span[0]
    if streams.owners[dialogue.carry[span.side]] != owner or not dialogue.has_carried[span.side]:
        dialogue.carry[span.side], dialogue.has_carried[span.side] = streams.owners[_BUFFERS], True
        streams.owners[dialogue.carry[span.side]] = owner
        streams.owners[_BUFFERS] = (streams.owners[_BUFFERS] + 1) % _BUFFERS
    start = int(dialogue.carry[span.side]) * LONGEST_MESSAGE
    text.move(data, at, span.end - at, streams.carried, start)
    dialogue.carried[span.side] = span.end - at


@checked_routine
def _recognise(dialogue: Record, data: Array, at: int, span: Record, midstream: bool) -> tuple[int, bool]:
    """Returns where the protocol's own bytes begin, and whether to wait for more of them."""
    is_opening = not (dialogue.has_spoken[span.side] or span.is_adrift)
    if is_opening and span.role == CLIENT and at < span.end:
        start, at = at, proxies.read_header(dialogue, data, at, span)
        if at > start and at >= span.stop:
            return at, False
    service, role = recognise_turn(data, at, span.end, span.role)
    if service and role != span.role and not midstream:
        service = x.UNRECOGNISED
    if not service and is_opening and at < span.end:
        service, role = recognise_opening(data, at, span.end, span.role), span.role
        if midstream and service not in (x.SSH, x.DNS, x.REDIS):  # any reply may look like a greeting
            service = x.UNRECOGNISED
    if service:
        dialogue.service = dialogue.reader = service
        dialogue.client, dialogue.was_cut, span.role = span.side ^ role, False, role
        return at, False
    if is_opening and span.end - at < TELLING_BYTES and text.may_grow(at, span):
        return at, True
    dialogue.was_cut |= span.end < span.stop and span.end - at < 4 * TELLING_BYTES and not dialogue.tries
    if is_opening:
        dialogue.has_spoken[span.side] = True
    dialogue.tries += 1
    return int(span.stop), False


@checked_helper
def _read_messages(
    streams: Streams, pool: drafts.Drafts, owner: int, data: Array, at: int, packet: Record, segment: Record
) -> tuple[int, bool]:
    """Returns where the reader got to, and whether it waits there for more."""
    dialogue, span = pool.dialogues[owner], streams.span[0]
    if dialogue.reader == x.HTTP and span.role == SERVER and span.is_adrift:
        while dialogue.drafts > 1:  # their replies may be among what was missed
            drafts.give_out(pool, dialogue.first, span.clock)
    if dialogue.reader != x.SSH and span.role == CLIENT and tls.hello_from(data, at, span.end) == CLIENT:
        dialogue.reader = x.TLS  # as after STARTTLS
    for _ in range(MOST_MESSAGES):
        if at >= span.end or not dialogue.reader:
            break
        after, has_changed = read_one(streams, pool, owner, data, at, packet, segment)
        if after == at and not has_changed:
            return at, True
        at, span.is_adrift = after, False
    return int(span.stop) if dialogue.reader == x.SSH else at, False


@checked_routine
def read_one(
    streams: Streams, pool: drafts.Drafts, owner: int, data: Array, at: int, packet: Record, segment: Record
) -> tuple[int, bool]:
    """Returns where the next message begins, and whether a draft was closed or given out."""
    dialogue, span, tag = pool.dialogues[owner], streams.span[0], 0
    if dialogue.reader == x.SIP:
        span.role = SERVER if sip.is_reply(data, at, span.end) else CLIENT
        tag = sip.tag_of(span.seed, data, at, span.end)
    elif dialogue.reader == x.DNS:
        tag = dns.tag_of(span.seed, data, at if span.is_datagram else at + 2, span.end)
    if tag:
        number = drafts.tagged(pool, dialogue, tag)
    else:
        number = drafts.left_open(pool, dialogue) if span.role == CLIENT else drafts.oldest(pool, dialogue)
    if dialogue.reader == x.TLS or (dialogue.reader == x.DNS and not tag):
        number = drafts.blank(pool)
    draft = pool.all[number]
    is_new, was_open = not draft.row.kind, draft.is_open
    after = _dispatch(streams, dialogue, draft, data, at)
    if span.claims_name:
        _take_name(streams, pool, dialogue, draft.row, packet, segment)
    if not draft.row.kind:
        return after, False
    drafts.describe(draft.row, packet, segment, span.role == CLIENT)
    if is_new:
        draft.seq, draft.tag, draft.is_heard = (
            packet.seq,
            tag or draft.tag,
            span.is_proven or span.is_datagram,
        )
        drafts.hold(pool, owner)
    # Whoever forges a request blindly cannot make the server acknowledge it.
    draft.is_heard |= span.role == SERVER and (
        is_new or 0 < distance(packet.ack, draft.seq) <= _LONGEST_REQUEST
    )
    if draft.is_done:
        drafts.give_out(pool, number, span.clock)
        return after, not is_new
    drafts.schedule(pool, draft)
    return after, was_open and not draft.is_open


@checked_helper
def _take_name(
    streams: Streams, pool: drafts.Drafts, dialogue: Record, row: Record, packet: Record, segment: Record
) -> None:
    streams.span[0].claims_name = False
    if not dialogue.is_named and row.name[0]:
        drafts.describe(streams.ends[0], packet, segment, True)
        names.settle(pool.names, pool.state[0].seed, dialogue, streams.ends[0], row.name[:])
        dialogue.is_named = True
    if not row.kind:
        text.copy(row.name[:], 0, 0, row.name[:])


@checked_helper
def _dispatch(streams: Streams, dialogue: Record, draft: Record, data: Array, at: int) -> int:
    reader, span = dialogue.reader, streams.span[0]
    if reader == x.HTTP:
        if span.role == CLIENT:
            return http.read_request(dialogue, draft, data, at, span, streams.proxies)
        return http.read_reply(dialogue, draft, data, at, span)
    if reader == x.TLS:
        return tls.read(dialogue, draft, data, at, span, streams.scratch)
    if reader == x.DNS:
        return dns.read(dialogue, draft, data, at, span)
    if reader == x.SSH:
        return ssh.read(dialogue, draft, data, at, span)
    if reader == x.FTP:
        return ftp.read(dialogue, draft, data, at, span)
    if reader == x.TELNET:
        return telnet.read(dialogue, draft, data, at, span)
    if reader == x.SMTP:
        return smtp.read(dialogue, draft, data, at, span)
    if reader == x.IMAP:
        return imap.read(dialogue, draft, data, at, span)
    if reader == x.POP3:
        return pop3.read(dialogue, draft, data, at, span)
    if reader == x.REDIS:
        return redis.read(dialogue, draft, data, at, span)
    if reader == x.MYSQL:
        return mysql.read(dialogue, draft, data, at, span)
    if reader == x.POSTGRESQL:
        return postgresql.read(dialogue, draft, data, at, span)
    if reader == x.SIP:
        return sip.read(dialogue, draft, data, at, span)
    return stratum.read(dialogue, draft, data, at, span)
