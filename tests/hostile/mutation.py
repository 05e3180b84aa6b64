"""Valid frames of every sort, and an endless supply of damaged copies."""

import functools

import numpy as np

from cloudidsd.capture.frames import FRAME, MAX_BATCH, NO_TIME, Frames
from cloudidsd.decode.packets import ICMPV6, SCTP
from cloudidsd.units import SECOND
from tests.decode.reading import LINKS, RAW, TUNNELS, tunnelled
from tests.traffic import CLIENT, SERVER, START, Segment, fragments, icmp, ip, tcp, udp

WIDTH = 256
_AWKWARD_BYTES = np.array([0, 1, 4, 6, 8, 17, 41, 43, 44, 47, 0x45, 0x4F, 0x60, 0x7F, 0x80, 0xFF], np.uint8)
_HEADERS = 100
_LINK_TYPES = sorted({link_type for link_type, _ in LINKS.values()})
_SEPARATOR = b"NEXT"


def _packets(client, server):
    for flags in ("S", "SA", "A", "PA", "FA", "R", "FPU"):
        yield ip(client, server, tcp(40_000, 22, flags, 9 * ("P" in flags), seq=len(flags), ack=2))
        yield ip(server, client, tcp(22, 40_000, flags, 9 * ("P" in flags), seq=1, ack=2, options=bytes(4)))
    query = ip(client, server, udp(40_000, 53, 12))
    yield from (query, ip(server, client, udp(53, 40_000, 30)), ip(client, server, Segment(SCTP, bytes(20))))
    yield ip(server, client, icmp(1, 4, query, protocol=ICMPV6) if ":" in client else icmp(3, 3, query))
    yield ip(client, server, icmp(128, protocol=ICMPV6) if ":" in client else icmp(8))
    yield from fragments(client, server, tcp(40_000, 80, "S", 20), 16)
    yield from fragments(client, server, Segment(41 if ":" in client else 4, query), 32, ident=2)
    yield ip(client, server, Segment(0, b"\x2b" + bytes(7) + b"\x11\x02\x00\x01" + bytes(20) + query[-20:]))


@functools.cache
def valid_frames():
    """Pairs of link type and frame."""
    v4, v6 = list(_packets(CLIENT, SERVER)), list(_packets("2001:db8::1", "2001:db8::2"))
    frames = [(RAW, packet) for packet in v4 + v6] * 4
    for packet in (v4[0], v4[-2], v6[6]):
        frames += [(link_type, bytes(wrap(packet))) for link_type, wrap in LINKS.values()]
        frames += [(RAW, tunnelled(packet, name, 4)) for name in TUNNELS]
        frames += [(RAW, tunnelled(tunnelled(packet, name, 6), "gre")) for name in TUNNELS]
    return frames


def mutated(count, seed, frames=None):
    """Batches of frames with some bytes changed, and now and then a wrong length, link type or time."""
    random, frames = np.random.default_rng(seed), frames or valid_frames()
    link_types = np.array([link_type for link_type, _ in frames])
    sizes = np.array([min(len(frame), WIDTH) for _, frame in frames])
    rows = np.array([list(frame[:WIDTH].ljust(WIDTH, b"\0")) for _, frame in frames], np.uint8)
    now = START
    for done in range(0, count, MAX_BATCH):
        size = min(MAX_BATCH, count - done)
        # A wide choice makes variety, and a narrow one makes floods and long conversations.
        choice = (2000, 20, 2)[done // MAX_BATCH % 3]
        chosen = random.choice(random.integers(len(frames), size=choice), size)
        data, index = rows[chosen], np.zeros(size, FRAME)
        for _ in range(random.choice([1, 1, 2, 4, 16])):
            reach = np.minimum(sizes[chosen], random.choice([_HEADERS, WIDTH])).clip(1)
            places = (np.arange(size), random.integers(reach))
            flipped = data[places] ^ (1 << random.integers(8, size=size))
            changes = (flipped, random.integers(256, size=size), random.choice(_AWKWARD_BYTES, size))
            data[places] = np.choose(random.integers(len(changes), size=size), changes)

        index["offset"], index["link_type"] = np.arange(size) * WIDTH, link_types[chosen]
        index["captured"] = index["length"] = sizes[chosen]
        index["time"] = now + np.cumsum(random.integers(random.choice([10**4, 10**6, 10**8]), size=size))
        now = int(index["time"][-1]) + SECOND
        for field, share, values in (
            ("captured", 0.05, random.integers(sizes[chosen] + 1)),
            ("length", 0.02, random.integers(WIDTH, 2**32, size)),
            ("link_type", 0.02, random.choice([*link_types, 147], size)),
            ("time", random.choice([0, 0, 0.001]), random.choice([NO_TIME, 0, 2**63 - 1, START], size)),
            ("time", random.choice([0, 0, 0.001]), random.integers(2**62, size=size)),
        ):
            index[field] = np.where(random.random(size) < share, values, index[field])
        yield Frames(data.reshape(-1), index)


def apart(frames, filling):
    """The same frames with other bytes between them. A decoder that stays in bounds sees no difference."""
    rows = frames.data.reshape(-1, WIDTH)
    is_captured = np.arange(WIDTH) < frames.index["captured"][:, None]
    return Frames(np.where(is_captured, rows, np.uint8(filling)).reshape(-1), frames.index)


def pack(frames):
    """As one input for a guided fuzzer."""
    return _SEPARATOR.join(bytes([_LINK_TYPES.index(link_type)]) + frame for link_type, frame in frames)


def unpack(data):
    return [(_LINK_TYPES[part[0] % len(_LINK_TYPES)], part[1:]) for part in data.split(_SEPARATOR) if part]
