"""Every record and exchange of our hosts, boiled down to a bounded number of notes."""

from typing import NamedTuple

import numpy as np

from cloudidsd.arrays import copied, viewed
from cloudidsd.behaviour import meters, occasions, series
from cloudidsd.behaviour.meters import METER
from cloudidsd.behaviour.series import SERIES
from cloudidsd.connections.direction import DNS_PORT, FIRST_UNPRIVILEGED_PORT
from cloudidsd.connections.records import RECORD
from cloudidsd.connections.reports import REJ
from cloudidsd.decode.addresses import address_halves
from cloudidsd.decode.packets import TCP, UDP
from cloudidsd.incidents.home import FROM_INSIDE, FROM_US, TO_INSIDE, TO_US, sides_of
from cloudidsd.jit import Array, Record, bound, helper, kernel, widened
from cloudidsd.protocols import exchanges as x
from cloudidsd.tables import ABSENT, Cache, claim, find, mix, new_cache, new_seed, release
from cloudidsd.units import DAY, HOUR, MINUTE, NEVER, SECOND

SMTP_PORT, DNS_OVER_TLS_PORT = 25, 853
LEAST_UPLOAD = 1_000_000
"""Bytes. Less in a day is no upload."""

_CHANNELS, _SESSIONS, _METERS, _TRANSFERS, _HOSTS = 16_384, 8192, 32_768, 8192, 256
_ROOM, _MOST_FROM_ONE_ROW = 256, 8
# Each occasion has an allowance of its own. So that a busy host's ordinary series cannot use up that of the
# likely beacons, they have two others.
_INTERVAL, _BURST = SECOND // 20, 400
_YOUNG_SESSIONS, _OTHER_SERIES, _ALLOWANCES = range(occasions.COUNT, occasions.COUNT + 3)
_LEAST_SURPLUS, _LEAST_FETCH = 1000, 10 * LEAST_UPLOAD
_EAGER_COMMANDS, _LONGEST_COMMAND = 12, 128
_NAME_WORDS, _ZERO, _NINE = 15, ord("0"), ord("9")
_METADATA, _METADATA_V6 = address_halves("169.254.169.254"), address_halves("fd00:ec2::254")

NOTE = np.dtype(
    [
        ("row", "i8"),  # a position in the records, or in the exchanges
        ("is_exchange", "?"),
        ("occasion", "u1"),
        ("sides", "u1"),
        ("was_refused", "?"),  # SERVICE: the host has refused connections to this port
        ("amount", "i8"),
        ("series", SERIES),
    ],
    align=True,
)
_STATE = np.dtype(
    [
        *((name, "i8") for name in ("seed", "records", "exchanges", "notes", "sides")),
        ("spent_until", "i8", (_ALLOWANCES,)),
        ("in_exchanges", "?"),
    ],
    align=True,
)


def _with_name_as_words(layout: np.dtype[np.void]) -> np.dtype[np.void]:
    """The same rows, with their numbers alone and a name that a kernel can digest."""
    assert layout.fields
    fields = {name: field[:2] for name, field in layout.fields.items() if field[0].kind != "S"}
    fields["name"] = (np.dtype(("i8", _NAME_WORDS)), layout.fields["name"][1])
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": layout.itemsize})


_RECORD, _EXCHANGE = _with_name_as_words(RECORD), _with_name_as_words(x.EXCHANGE)


class _Book(NamedTuple):
    state: Array
    notes: Array
    channel_keys: Cache
    channels: Array
    session_keys: Cache
    sessions: Array
    meter_keys: Cache
    meters: Array
    transfer_keys: Cache
    transfers: Array
    """The surplus that has been counted of each long, large connection."""
    host_keys: Cache
    refusals: Array
    """A bit for each TCP port of each host."""


class NoteTaker:
    def __init__(self) -> None:
        self._book = _Book(
            *(np.zeros(1, _STATE), np.zeros(_ROOM + _MOST_FROM_ONE_ROW, NOTE)),
            *(new_cache(_CHANNELS), np.zeros(_CHANNELS, SERIES)),
            *(new_cache(_SESSIONS), np.zeros(_SESSIONS, SERIES)),
            *(new_cache(_METERS), np.zeros(_METERS, METER)),
            *(new_cache(_TRANSFERS), np.zeros(_TRANSFERS, np.int64)),
            *(new_cache(_HOSTS), np.zeros((_HOSTS, 1 << 13), np.uint8)),
        )
        self._take = bound(_take, self._book)
        self._state: Record = self._book.state[0]
        self._state["seed"], self._state["spent_until"] = new_seed(), NEVER

    def take(self, records: Array, exchanges: Array, zones: Array) -> list[Array]:
        """Arrays of NOTE."""
        rows = viewed(records, _RECORD), viewed(exchanges, _EXCHANGE)
        found, is_first = [], True
        while count := self._take(*rows, zones, is_first):
            found.append(copied(self._book.notes[:count]))
            is_first = False
        return found


@kernel
def _take(book: _Book, records: Array, exchanges: Array, zones: Array, is_first: bool) -> int:
    """Goes on, in the order of the clock, until the notes are full. Returns how many there are."""
    state = book.state[0]
    state.notes = 0
    if is_first:
        state.records = state.exchanges = 0
    while state.notes < _ROOM and state.records + state.exchanges < len(records) + len(exchanges):
        state.in_exchanges = state.records == len(records) or (
            state.exchanges < len(exchanges)
            and exchanges[state.exchanges].clock <= records[state.records].clock
        )
        if state.in_exchanges:
            _take_exchange(book, exchanges[state.exchanges], zones)
            state.exchanges += 1
        else:
            _take_record(book, records[state.records], zones)
            state.records += 1
    return int(state.notes)


@helper
def _take_record(book: _Book, record: Record, zones: Array) -> None:
    is_telling = not record.failed or record.state == REJ or record.dst_port == SMTP_PORT
    if not is_telling or record.protocol not in (TCP, UDP) or record.reply_only:
        return
    # Where the opening was not seen, only the ports tell who called.
    if record.midstream and not record.dst_port < FIRST_UNPRIVILEGED_PORT <= record.src_port:
        return
    sides = book.state[0].sides = sides_of(record, zones)
    if sides & TO_US:
        _take_served(book, record)
    if sides & FROM_US:
        _take_call(book, record)
    is_upload = sides & (FROM_US | TO_INSIDE) == FROM_US
    if is_upload or sides & (TO_US | FROM_INSIDE) == TO_US:
        _take_bytes(book, record, is_upload)


@helper
def _take_served(book: _Book, record: Record) -> None:
    state, port = book.state[0], widened(record.dst_port)
    host = mix(state.seed, record.dst_high, record.dst_low)
    if record.state == REJ:
        slot, is_new = claim(book.host_keys, host, record.clock, DAY)
        for position in range(book.refusals.shape[1] * is_new):
            book.refusals[slot, position] = 0
        book.refusals[slot, port >> 3] |= 1 << (port & 7)
    elif not record.failed and record.dst_bytes:
        key = mix(host + occasions.SERVICE, port << 8 | record.protocol, state.sides)
        if _meter(book, key, record, occasions.SERVICE, 1, HOUR, 1):
            slot = find(book.host_keys.lookup, book.host_keys.keys, host)
            is_set = slot != ABSENT and book.refusals[slot, port >> 3] >> (port & 7) & 1 != 0
            book.notes[state.notes - 1].was_refused = is_set


@helper
def _take_call(book: _Book, record: Record) -> None:
    state = book.state[0]
    host = mix(state.seed, record.src_high, record.src_low)
    if record.dst_port == SMTP_PORT and record.protocol == TCP and not state.sides & TO_INSIDE:
        server = mix(host + occasions.MAIL, record.dst_high, record.dst_low)
        if book.meters[meters.add(book.meter_keys, book.meters, server, record, 1, HOUR)].amount == 1:
            _meter(book, mix(host, occasions.MAIL, 0), record, occasions.MAIL, 1, HOUR, 1)
    if record.failed:
        return
    port = _port_key(state, record)
    slot, is_new = claim(book.channel_keys, _peer_key(port, record), record.clock, series.LONGEST_GAP)
    channel = book.channels[slot]
    if is_new:
        series.restart(channel)
    if is_new or abs(record.time - channel.counted_at) >= HOUR:
        channel.counted_at = record.time
        occasion = occasions.RESOLVER if record.dst_port in (DNS_PORT, DNS_OVER_TLS_PORT) else occasions.CALL
        _note(book, record.clock, occasion, occasion, 0)
        _meter(book, port, record, occasions.PORT, 1, HOUR, 1)
    is_whole = record.is_final and not record.midstream
    if is_whole and series.add(channel, record.start, record.src_bytes, record.dst_bytes, 0):
        _note_series(book, channel, record, False)


@helper
def _take_bytes(book: _Book, record: Record, is_upload: bool) -> None:
    surplus = record.src_bytes - record.dst_bytes if is_upload else record.dst_bytes - record.src_bytes
    is_small = surplus < LEAST_UPLOAD
    if record.failed or surplus < _LEAST_SURPLUS or (is_small and not (is_upload and record.is_final)):
        return
    fresh = surplus
    if not is_small:
        slot, is_new = claim(book.transfer_keys, record.id, record.clock, DAY if is_upload else MINUTE)
        counted = 0 if is_new else book.transfers[slot]
        fresh, book.transfers[slot] = surplus - counted, max(surplus, counted)
        if record.is_final:
            release(book.transfer_keys, slot)
        if is_new and record.duration > DAY:  # a log tells of a connection only at its end
            fresh = int(fresh * (DAY / record.duration))
    if fresh <= 0:
        return
    occasion, least = (occasions.UPLOAD, LEAST_UPLOAD) if is_upload else (occasions.FETCH, _LEAST_FETCH)
    caller = mix(book.state[0].seed + occasion, record.src_high, record.src_low)
    _meter(book, _peer_key(caller, record), record, occasion, fresh, DAY, least)


@helper
def _take_exchange(book: _Book, exchange: Record, zones: Array) -> None:
    is_burst = exchange.kind == x.BURST and not exchange.midstream
    if not (is_burst or exchange.kind == x.MINING or _names_metadata(exchange)):
        return
    state = book.state[0]
    state.sides = sides_of(exchange, zones)
    if not state.sides & FROM_US:
        return
    if not is_burst:
        occasion = occasions.MINING if exchange.kind == x.MINING else occasions.REBINDING
        _note(book, exchange.clock, occasion, occasion, 0)
        return
    slot, is_new = claim(book.session_keys, exchange.id, exchange.clock, 5 * MINUTE)
    session = book.sessions[slot]
    marks = series.BY_PEER * exchange.server_first | series.IS_TEXT * exchange.is_text
    if is_new:
        series.restart(session)
        _add_opening(session, exchange, marks)
    if not series.add(session, exchange.asked_at, exchange.request_bytes, exchange.reply_bytes, marks):
        return
    is_command = exchange.server_first and exchange.reply_bytes != session.command_bytes
    if is_command:
        session.commands, session.command_bytes = session.commands + 1, exchange.reply_bytes
    is_eager = series.LEAST_COMMANDS <= session.commands <= _EAGER_COMMANDS
    # A slow answer is a burst of its own.
    is_answer = not exchange.server_first and session.latest[1].marks & series.BY_PEER != 0
    is_answer = is_answer and not session.latest[1].sent and series.is_young(session)
    _note_series(book, session, exchange, is_eager and (is_command or is_answer))


@helper
def _add_opening(session: Record, first: Record, marks: int) -> None:
    """A session's opening talk makes no burst, yet to a shell without a prompt it is the first command."""
    sent, received = first.src_bytes - first.request_bytes, first.dst_bytes - first.reply_bytes
    if first.server_first and first.service == x.UNRECOGNISED and 0 < received <= _LONGEST_COMMAND:
        series.add(session, first.asked_at - max(first.pause, SECOND), sent, received, marks)
        session.commands, session.command_bytes = 1, received


@helper
def _names_metadata(exchange: Record) -> bool:
    for number in range(min(exchange.address_count, x.MAX_ANSWERS) * (exchange.kind == x.LOOKUP)):
        address = exchange.addresses[number, 0], exchange.addresses[number, 1]
        if address == _METADATA or address == _METADATA_V6:  # noqa: SIM109
            return True
    return False


@helper
def _has_name(row: Record) -> bool:
    """A client that gives an address for a name gives none, and no domain ends in a digit."""
    last = 0
    for position in range(_NAME_WORDS):
        if not row.name[position]:
            break
        last = row.name[position]
    while last >> 8 > 0:
        last >>= 8
    return last != 0 and not _ZERO <= last <= _NINE


@helper
def _port_key(state: Record, row: Record) -> int:
    """Named peers, bare addresses and the site's own machines are counted apart."""
    host = mix(state.seed + occasions.PORT, row.src_high, row.src_low)
    return mix(host, widened(row.dst_port) << 8 | row.protocol, state.sides & TO_INSIDE | _has_name(row))


@helper
def _peer_key(key: int, row: Record) -> int:
    """By the name of `dst` where it has one, since a name's addresses come and go."""
    if not _has_name(row):
        return mix(key, row.dst_high, row.dst_low)
    for position in range(_NAME_WORDS):
        if not row.name[position]:
            break
        key = mix(key, row.name[position], position)
    return key


@helper
def _meter(book: _Book, key: int, row: Record, occasion: int, amount: int, period: int, least: int) -> bool:
    """Add to a meter. Returns whether that led to a note."""
    meter = book.meters[meters.add(book.meter_keys, book.meters, key, row, amount, period)]
    if meters.is_due(meter, row.time, least) and _note(book, row.clock, occasion, occasion, meter.amount):
        meters.set_noted(meter, row.time)
        return True
    return False


@helper
def _note_series(book: _Book, grown: Record, row: Record, has_commands: bool) -> None:
    if not (has_commands or series.is_due(grown, row.time)):
        return
    state = book.state[0]
    occasion = occasions.COMMANDS if has_commands else occasions.RHYTHM
    allowance = _YOUNG_SESSIONS if series.is_young(grown) and state.in_exchanges else _OTHER_SERIES
    if has_commands or (series.is_young(grown) and series.is_even(grown)):
        allowance = occasion
    peers = meters.lately(book.meter_keys, book.meters, _port_key(state, row))
    if _note(book, row.clock, occasion, allowance, peers):
        grown.noted_at = row.time
        book.notes[state.notes - 1].series = grown


@helper
def _note(book: _Book, clock: int, occasion: int, allowance: int, amount: int) -> bool:
    """A note of the present row, if the allowance has room."""
    state = book.state[0]
    if state.spent_until[allowance] + _INTERVAL > clock:
        return False
    state.spent_until[allowance] = max(state.spent_until[allowance], clock - _BURST * _INTERVAL) + _INTERVAL
    note = book.notes[state.notes]
    note.row = state.exchanges if state.in_exchanges else state.records
    note.is_exchange, note.occasion, note.sides = state.in_exchanges, occasion, state.sides
    note.amount, note.was_refused, note.series.count = amount, False, 0
    state.notes += 1
    return True
