"""The connection table's segments to exchanges, and what was read into its reports and records."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cloudidsd.arrays import copied, joined, viewed
from cloudidsd.connections import reports as r
from cloudidsd.connections.budgets import new_budgets, spend
from cloudidsd.connections.records import RECORD, has_record, write_record
from cloudidsd.connections.tracker import MAX_CONNECTIONS
from cloudidsd.decode import packets as p
from cloudidsd.decode.addresses import Network
from cloudidsd.decode.trust import address_ranges
from cloudidsd.jit import Array, Record, bound, checked_helper, checked_kernel, checked_routine, helper
from cloudidsd.protocols import bursts, dns, drafts, echoes, names, sip, ssh, streams, text, tls
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.dialogues import CLIENT, DIALOGUE, SERVER, with_plain_text
from cloudidsd.tables import (
    ABSENT,
    Cache,
    fetch_vacancy,
    new_cache,
    prefetch,
    prefetch_bytes,
    prefetch_start,
    release,
    take_slot,
)
from cloudidsd.units import MINUTE, SECOND

_log = logging.getLogger(__name__)

MAX_DIALOGUES = 16_384
FORGEABLE_RATE = 1000
"""Messages a second to one address that are read although anyone could have sent them."""

_BATCH = 1024
_MOST_FROM_ONE_STEP = 4 * (drafts.MOST_IN_A_DIALOGUE + streams.MOST_MESSAGES)
_ECHOES_DIALOGUE = MAX_DIALOGUES + 1
_SESSION_WORTH = 10 * MINUTE
_ECHOES, _ECHO_REPLIES = (8, 128), (0, 129)
_PLAIN_RECORD = with_plain_text(RECORD)
_AHEAD, _USUAL_MESSAGE, _USUAL_START = 6, 768, 256
_STATE = np.dtype([(name, "i8") for name in ("segment", "report", "record", "owner", "unread")])


class _Space(NamedTuple):
    state: Array
    cache: Cache
    owners: Array
    """For each slot of the connection table, 1 + its latest dialogue."""
    budgets: Array
    heads: Array
    pool: drafts.Drafts
    streams: streams.Streams


class ProtocolReader:
    def __init__(
        self, heads: Array, proxies: Sequence[Network] = (), max_connections: int = MAX_CONNECTIONS
    ) -> None:
        """`heads` are the decoder's."""
        # Two more: one that is copied to wipe the others, and one that stands for all of ICMP's.
        dialogues = np.zeros(MAX_DIALOGUES + 2, DIALOGUE)
        dialogues["burst"][MAX_DIALOGUES:] = ABSENT
        self._space = _Space(
            np.zeros(1, _STATE),
            new_cache(MAX_DIALOGUES),
            np.zeros(max_connections, np.int16),
            new_budgets(),
            heads,
            drafts.new_drafts(dialogues, _BATCH + _MOST_FROM_ONE_STEP),
            streams.new_streams(address_ranges(proxies)),
        )
        self._space.streams.span["seed"] = self._space.pool.state["seed"]
        self._space.state["owner"], self.faults = ABSENT, 0
        self._read = bound(_read, self._space)
        self._given, self._given_count = (
            viewed(self._space.pool.given, x.EXCHANGE),
            self._space.pool.state["given"],
        )

    def trust(self, proxies: Sequence[Network]) -> None:
        self._space = self._space._replace(
            streams=self._space.streams._replace(proxies=address_ranges(proxies))
        )
        self._read = bound(_read, self._space)

    def read(
        self,
        data: Array,
        packets: Array,
        segments: Array,
        reports: Array,
        records: Array,
        clock: int,
        *,
        interim: bool = True,
    ) -> Array:
        """Returns the exchanges that were over by `clock`. `records` are those of these reports."""
        space, parts, plain = self._space, [], viewed(records, _PLAIN_RECORD)
        occasions, is_done = r.FINAL | r.INTERIM * interim, False
        while not is_done:
            try:
                is_done = self._read(data, packets, segments, reports, plain, occasions, clock)
            except IndexError:
                if space.state[0]["owner"] == ABSENT:
                    raise
                self._abandon_dialogue()
            parts.append(copied(self._given[: self._given_count.item()]))
        return joined(parts)

    def _abandon_dialogue(self) -> None:
        """A bounds check has caught a reader's mistake. That costs the rest of one connection."""
        pool, state = self._space.pool, self._space.state[0]
        if not self.faults:
            _log.error("a protocol reader failed; its connection is no longer read", exc_info=True)
        dialogue = pool.dialogues[state["owner"]]
        dialogue["reader"], dialogue["tries"] = x.UNRECOGNISED, streams.TRIES
        pool.all[pool.order[pool.state[0]["held"]]] = pool.all[-1]
        self._space.streams.span["claims_name"] = False
        self.faults, state["owner"] = self.faults + 1, ABSENT

    def caches(self) -> dict[str, Cache]:
        return {"dialogues": self._space.cache, "names": self._space.pool.names.cache}

    def shed(self) -> dict[str, int]:
        """Messages that were not read, and exchanges that were not followed to their end."""
        space = self._space
        return {"messages": int(space.state[0]["unread"]), "exchanges": int(space.pool.state[0]["evicted"])}


@checked_kernel
def _read(
    space: _Space,
    data: Array,
    packets: Array,
    segments: Array,
    reports: Array,
    records: Array,
    occasions: int,
    until: int,
) -> bool:
    """Takes segments and reports in the order in which they were made. False if it ran out of room first."""
    state, pool = space.state[0], space.pool.state[0]
    pool.given = 0
    while pool.given < _BATCH:
        is_segment = state.segment < len(segments) and segments[state.segment].reports <= state.report
        is_report = not is_segment and state.report < len(reports)
        clock = (
            segments[state.segment].clock
            if is_segment
            else reports[state.report].clock
            if is_report
            else until
        )
        if pool.next_due <= clock:
            drafts.give_out_due(space.pool, _BATCH)
        elif is_segment:
            segment, state.owner = segments[state.segment], _ECHOES_DIALOGUE
            state.segment += 1
            _look_ahead(space, data, packets, segments, state.segment)
            _take_segment(space, data, packets[segment.packet], segment)
            state.owner = ABSENT
        elif is_report:
            _look_ahead_in_reports(space, reports, state.report)
            _take_report(space, reports[state.report], records, occasions)
            state.report += 1
        else:
            state.segment = state.report = state.record = 0
            return True
    return False


@helper
def _look_ahead(space: _Space, data: Array, packets: Array, segments: Array, number: int) -> None:
    if number + 2 * _AHEAD < len(segments):
        soon = segments[number + _AHEAD]
        prefetch(space.owners, segments[number + 2 * _AHEAD].slot)
        prefetch(packets, segments[number + 2 * _AHEAD].packet)
        owner = space.owners[soon.slot]
        if owner:
            prefetch_start(space.pool.dialogues, owner - 1)
            prefetch(space.cache.keys, owner - 1)
        packet = packets[soon.packet]
        at = packet.header_at + packet.header_length
        is_wanted = not owner or packet.marks & p.HTTP_REQUEST or packet.protocol != p.TCP
        prefetch_bytes(data, at, at + min(packet.captured, _USUAL_MESSAGE if is_wanted else _USUAL_START))


@helper
def _look_ahead_in_reports(space: _Space, reports: Array, number: int) -> None:
    if number + 2 * _AHEAD < len(reports) and space.cache.cursor[0].used:
        soon = reports[number + _AHEAD]
        prefetch(space.owners, reports[number + 2 * _AHEAD].slot)
        owner = space.owners[soon.slot]
        if owner:
            prefetch(space.pool.dialogues, owner - 1)
        if soon.occasion & (r.FINAL | r.INTERIM):
            names.expect_ends(space.pool.names, space.pool.state[0].seed, soon)


@helper
def _dialogue_of(space: _Space, connection: Record) -> int:
    owner = space.owners[connection.slot] - 1
    if owner == ABSENT:
        return ABSENT
    dialogue = space.pool.dialogues[owner]
    return int(owner) if dialogue.is_alive and dialogue.start_time == connection.start_time else ABSENT


@helper
def _is_affordable(space: _Space, packet: Record, clock: int) -> bool:
    is_affordable = spend(space.budgets, packet, 0, clock, SECOND // FORGEABLE_RATE, SECOND)
    space.state[0].unread += not is_affordable
    return is_affordable


@checked_helper
def _take_segment(space: _Space, data: Array, packet: Record, segment: Record) -> None:
    at = packet.header_at + packet.header_length
    end = at + packet.captured
    if packet.protocol == p.TCP:
        _take_tcp(space, data, packet, segment)
    elif packet.protocol == p.UDP:
        data = data if packet.header_length else space.heads
        if dns.has_header(data, at, end):
            _take_datagram(space, data, packet, segment, x.DNS, dns.is_reply(data, at))
        elif sip.is_request(data, at, end) or sip.is_reply(data, at, end):
            _take_datagram(space, data, packet, segment, x.SIP, sip.is_reply(data, at, end))
    elif packet.protocol in (p.ICMP, p.ICMPV6):
        version = 0 if packet.protocol == p.ICMP else 1
        is_echo = packet.src_port in (_ECHOES[version], _ECHO_REPLIES[version])
        is_odd = is_echo and not echoes.is_ping(data, at, end, at + packet.payload)
        if is_odd and _is_affordable(space, packet, segment.clock):
            _take_echo(space, data, packet, segment, packet.src_port == _ECHO_REPLIES[version])


@checked_helper
def _take_tcp(space: _Space, data: Array, packet: Record, segment: Record) -> None:
    owner = _dialogue_of(space, segment)
    if owner != ABSENT and segment.is_session:
        key = space.cache.keys[owner]
        key.used_at, key.keep_until = segment.clock, segment.clock + _SESSION_WORTH
    is_wanted = owner == ABSENT or streams.wants(space.pool.dialogues[owner], packet, segment)
    if is_wanted and not (segment.is_session or _is_affordable(space, packet, segment.clock)):
        return
    if owner == ABSENT:
        owner = _begin(space, packet, segment, segment.side == 0)
    dialogue, space.state[0].owner = space.pool.dialogues[owner], owner
    if is_wanted and segment.offset + packet.payload > 0:
        space.streams.span[0].is_datagram = False
        streams.follow(space.streams, space.pool, owner, data, packet, segment)
    dialogue.speaker = segment.side
    if segment.fresh > 0:
        if bursts.begins_one(segment):
            bursts.begin(space.pool, owner, data, packet, segment)
        if dialogue.burst != ABSENT:
            bursts.add(space.pool, dialogue, packet, segment)


@checked_helper
def _take_datagram(
    space: _Space, data: Array, packet: Record, segment: Record, service: int, is_reply: bool
) -> None:
    owner = ABSENT
    if is_reply:
        owner = _dialogue_of(space, segment)
        if owner == ABSENT or (service == x.DNS and not space.pool.dialogues[owner].drafts):
            return
    if (not is_reply or service == x.SIP) and not _is_affordable(space, packet, segment.clock):
        return
    _read_datagram(space, data, packet, segment, service, is_reply)


@checked_routine
def _read_datagram(
    space: _Space, data: Array, packet: Record, segment: Record, service: int, is_reply: bool
) -> None:
    span, at = _span_of(space, packet, segment, is_reply), packet.header_at + packet.header_length
    if service == x.DNS and dns.question_end(data, at, span.end) == text.NOWHERE:
        return
    owner = _dialogue_of(space, segment)
    if owner == ABSENT:
        owner = _begin(space, packet, segment, True)
        space.pool.dialogues[owner].service = space.pool.dialogues[owner].reader = service
    space.state[0].owner = owner
    # A question to everyone on the link is no look-up.
    if space.pool.dialogues[owner].reader == service and not packet.marks & p.TO_GROUP:
        streams.read_one(space.streams, space.pool, owner, data, at, packet, segment)


@helper
def _span_of(space: _Space, packet: Record, segment: Record, is_reply: bool) -> Record:
    span, at = space.streams.span[0], packet.header_at + packet.header_length
    span.end, span.stop, span.clock = at + packet.captured, at + packet.payload, segment.clock
    span.side, span.role, span.is_datagram = segment.side, SERVER if is_reply else CLIENT, True
    return span


@checked_routine
def _take_echo(space: _Space, data: Array, packet: Record, segment: Record, is_reply: bool) -> None:
    number = drafts.blank(space.pool)
    draft, span = space.pool.all[number], _span_of(space, packet, segment, is_reply)
    echoes.read(draft, data, packet.header_at + packet.header_length, span, is_reply)
    drafts.describe(draft.row, packet, segment, not is_reply)
    _give_out_at_once(space.pool, _ECHOES_DIALOGUE, segment.clock)


@checked_routine
def _give_out_at_once(pool: drafts.Drafts, owner: int, clock: int) -> None:
    number = drafts.blank(pool)
    pool.all[number].is_heard = True
    drafts.hold(pool, owner)
    drafts.give_out(pool, number, clock)


@checked_routine
def _begin(space: _Space, packet: Record, segment: Record, from_client: bool) -> int:
    pool, ends = space.pool, space.streams.ends[0]
    owner = take_slot(space.cache, segment.clock)
    fetch_vacancy(space.cache, pool.dialogues, segment.clock)
    dialogue = pool.dialogues[owner]
    if dialogue.is_alive:
        drafts.give_out_all(pool, dialogue, segment.clock)
    if space.owners[dialogue.slot] == owner + 1:
        space.owners[dialogue.slot] = 0
    pool.dialogues[owner] = pool.dialogues[MAX_DIALOGUES]
    dialogue.slot, dialogue.start_time, space.owners[segment.slot] = (
        segment.slot,
        segment.start_time,
        owner + 1,
    )
    dialogue.is_alive, dialogue.speaker = True, ABSENT
    drafts.describe(ends, packet, segment, from_client)
    slot = names.slot_of(pool.names, pool.state[0].seed, ends)
    if slot != ABSENT:
        names.give(pool.names, slot, dialogue)
    return owner


@checked_helper
def _take_report(space: _Space, report: Record, records: Array, occasions: int) -> None:
    if report.occasion == r.TICK:
        return
    has_payload = (report.src_bytes or report.dst_bytes) and space.cache.cursor[0].used
    owner = _dialogue_of(space, report) if has_payload else ABSENT
    if owner != ABSENT:
        _note_report(space, owner, report)
    if has_record(report, occasions):
        record = records[space.state[0].record]
        space.state[0].record += 1
        if owner != ABSENT:
            _fill_record(space.pool.dialogues[owner], record)
        if not record.name[0]:
            slot = names.slot_of(space.pool.names, space.pool.state[0].seed, record)
            if slot != ABSENT:
                names.give(space.pool.names, slot, record)


@checked_routine
def _note_report(space: _Space, owner: int, report: Record) -> None:
    pool, dialogue = space.pool, space.pool.dialogues[owner]
    if report.closed or report.occasion & r.FINAL:
        drafts.give_out_all(pool, dialogue, report.clock)
        is_whole = not report.midstream and (report.closed or not report.marks & r.CUT_OFF)
        if dialogue.reader == x.SSH and report.outcome == r.ANSWERED and report.dst_bytes and is_whole:
            draft = pool.all[drafts.blank(pool)]
            ssh.conclude(dialogue, draft)
            if draft.row.kind:
                write_record(report, draft.row)
                _give_out_at_once(pool, owner, report.clock)
            dialogue.reader = x.UNRECOGNISED
    for count in range(r.CONTENT_COUNTS):
        report.content[count] = dialogue.content[count]
    if report.occasion & r.FINAL:
        dialogue.is_alive, space.owners[report.slot] = False, 0
        release(space.cache, owner)


@checked_routine
def _fill_record(dialogue: Record, record: Record) -> None:
    record.service, record.was_cut, record.was_looked_up = (
        dialogue.service,
        dialogue.was_cut and not dialogue.is_named,
        dialogue.was_looked_up,
    )
    record.login, record.login_failures = dialogue.login, dialogue.failures
    names.copy_end(dialogue.name[:], record.name[:])
    if dialogue.service == x.SSH:
        names.copy_end(dialogue.words[CLIENT], record.client_banner[:])
        names.copy_end(dialogue.words[SERVER], record.server_banner[:])
    else:
        names.copy_end(dialogue.words[tls.JA4], record.ja4[:])
        names.copy_end(dialogue.words[tls.ALPN], record.alpn[:])
