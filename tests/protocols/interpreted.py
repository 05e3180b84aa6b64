"""The readers' source run as plain Python, over the strict arrays of tests/hostile/interpreted.py.

An input is a connection's segments. Each follows SEPARATOR and a byte of flags.
"""

from ipaddress import ip_network

import numpy as np

from cloudidsd import jit, tables
from cloudidsd.decode.packets import ICMP, PACKET, TCP, UDP
from tests.hostile.interpreted import Array, Record, blank
from tests.protocols.samples import CONVERSATIONS, LOGINS, dns

jit.widened, tables.mix = int, lambda *words: hash(words)

from cloudidsd.connections import reports as r  # noqa: E402
from cloudidsd.protocols import exchanges as x  # noqa: E402
from cloudidsd.protocols import reader, text  # noqa: E402

text._distance_to = lambda data, at, size, byte: next((n for n in range(size) if data[at + n] == byte), size)

SEPARATOR = b"\xfe\xfd"
FROM_SERVER, AFTER_GAP, CUT, AFTER_PAUSE, OVERLAPS, MIDSTREAM = (1 << bit for bit in range(6))
_PROTOCOLS = (TCP, TCP, UDP, ICMP)  # by the first segment's two highest flags
_SPACE = reader.ProtocolReader(np.zeros(0, np.uint8), [ip_network("::/1"), ip_network("10.0.0.0/8")])._space


def seeds(name):
    def packed(steps, protocol=TCP):
        flags = _PROTOCOLS.index(protocol) << 6
        payloads = (step for step in steps if isinstance(step, bytes))
        return b"".join(SEPARATOR + bytes([flags | (step[:1] == b"<")]) + step[2:] for step in payloads)

    others = {
        "dns": [packed([b"> " + dns(b"a.test"), b"< " + dns(b"a.test", answers=["192.0.2.1", "::1"])], UDP)],
        "sip": [packed(LOGINS["sip"], UDP)],
        "echo": [packed([b"> " + bytes(range(56)), b"< whoami\n"], ICMP)],
    }
    return [*map(packed, CONVERSATIONS.get(name, ())), *others.get(name, ())]


def _fresh_space():
    space = blank(_SPACE)
    for name in ("state", "order", "places"):
        _fill(getattr(space.pool, name), getattr(_SPACE.pool, name))
    _fill(space.streams.proxies, _SPACE.streams.proxies)
    space.pool.state[0].seed = 1
    for spare in range(reader.MAX_DIALOGUES, len(space.pool.dialogues)):
        space.pool.dialogues[spare].burst = tables.ABSENT
    scratch = space.streams.scratch._replace(hashing=np.zeros_like(_SPACE.streams.scratch.hashing))
    return space._replace(streams=space.streams._replace(scratch=scratch))


def _fill(stand_in, real):
    if not real.dtype.names:
        stand_in._items.update(enumerate(real.tolist()))
        return
    for place, row in enumerate(real.tolist()):
        vars(stand_in[place]).update(zip(real.dtype.names, row, strict=True))


def _plain(value):
    if isinstance(value, Record):
        return [_plain(part) for name, part in vars(value).items() if name != "_kind"]
    return list(map(_plain, value._items.values())) if isinstance(value, Array) else value


def _is_blank(value):
    return all(map(_is_blank, value)) if isinstance(value, list) else not value


def _step(space, data, packets, segments, reports, clock):
    state, records = space.state[0], Array(reader._PLAIN_RECORD, 1)
    state.segment = state.report = state.record = 0
    assert reader._read(space, data, packets, segments, reports, records, r.FINAL, clock)
    pool = space.pool
    assert _is_blank(_plain(pool.all[pool.order[pool.state[0].held]])), "a reader wrote in a blank draft"
    rows = [pool.given[number] for number in range(pool.state[0].given)]
    for row in rows:
        assert ord("?") not in row.path._items.values()
        may_name = row.outcome == x.SUCCEEDED or (row.authentication == x.BASIC and 0 < row.status < 400)
        assert may_name or _is_blank(_plain(row.account))
    return len(rows)


def read_strictly(content):
    """Returns how many exchanges the input made."""
    parts = [part for part in content.split(SEPARATOR) if len(part) > 1][:64]
    space, sent, clock, total = _fresh_space(), [0, 0], 10**12, 0
    for part in parts:
        flags, data, packet, segment = part[0], part[1:], Record(PACKET), Record(r.SEGMENT)
        side, pause = flags & FROM_SERVER, 400 * bool(flags & AFTER_PAUSE)
        packet.protocol, packet.src_port = _PROTOCOLS[parts[0][0] >> 6], 0 if side else 8
        packet.header_at, packet.header_length = -1, 1
        packet.captured, packet.payload = len(data), len(data) + 50 * bool(flags & CUT)
        packet.clock = packet.time = segment.clock = clock = clock + (1 + pause) * 10**6
        segment.side, segment.pause, segment.fresh, segment.is_session = side, pause, packet.payload, True
        segment.midstream = parts[0][0] & MIDSTREAM
        segment.marks, packet.ack = 0 if segment.midstream else r.SYNCHRONIZED, 1
        segment.offset = sent[side] + 9 * bool(flags & AFTER_GAP) - 3 * bool(flags & OVERLAPS)
        if flags & AFTER_GAP and flags & OVERLAPS:  # a blind forger's
            segment.offset = (data[0] - 128) * 999
        sent[side] = segment.offset + packet.payload
        total += _step(space, data, [packet], [segment], [], clock)
    end = Record(r.REPORT)
    end.occasion, end.clock, end.closed, end.src_bytes, end.dst_bytes = r.FINAL, clock, True, 1, 1
    total += _step(space, b"\0", [], [], [end], clock)
    assert space.pool.state[0].held == 0
    return total
