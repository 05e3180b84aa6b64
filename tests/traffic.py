"""Traffic for tests, in memory or as a pcap file. None of it is ever put on a wire.

    traffic = Traffic()
    traffic.dialogue("> S, < SA, > A, > PA 100, < PA 2000, wait 3, > FA, < FA, > A", port=443)
    traffic.scan(range(1, 1001), at=5)
    traffic.flood(ip(ATTACKER, SERVER, tcp(1, 80, "S")), 20_000, at=10, rate=5000, src="32.0.0.0/3")
    (scan, flood) = traffic.replay().incidents

Times are seconds from the start. Whatever has no `at` follows the latest packet so far.
"""

import functools
import re
import struct
from ipaddress import ip_address, ip_network
from typing import NamedTuple

import numpy as np

from cloudidsd.capture.frames import FRAME, MAX_BATCH, Frames
from cloudidsd.decode.packets import ICMP, TCP, UDP
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.text import RecordText
from cloudidsd.model.bundle import load_bundle
from cloudidsd.replaying import replay_frames
from cloudidsd.units import SECOND

CLIENT, SERVER, ATTACKER = "192.0.2.10", "198.51.100.1", "203.0.113.66"
START = 1_700_000_000 * SECOND
HANDSHAKE, GOODBYE = "> S, < SA, > A", "> FA, < FA, > A"
PAGE_LOAD = f"{HANDSHAKE}, > PA 300, < PA 1400, < PA 900, > A, {GOODBYE}"

_FLAGS = "FSRPAU"
_STEP = re.compile(r"([<>]) ([FSRPAU]+|-)(?: (\d+))?( lost| again)?|wait ([\d.]+)")
_ETHERNET_SIZE = 14
_packed = functools.lru_cache(4096)(lambda address: ip_address(address).packed)
default_bundle = functools.cache(lambda: load_bundle("default"))


class Segment(NamedTuple):
    """What an IP packet carries."""

    protocol: int
    data: bytes


def tcp(src_port, dst_port, flags, payload=0, *, seq=0, ack=0, window=64240, options=b""):
    """`flags` are letters of FSRPAU. Every `payload` here is bytes, or a number of zero bytes."""
    bits = sum(1 << _FLAGS.index(letter) for letter in flags.strip("-"))
    words = 5 + len(options) // 4
    fields = (src_port, dst_port, seq % 2**32, ack % 2**32, words << 4, bits, window)
    return Segment(TCP, struct.pack("!HHIIBBH4x", *fields) + options + bytes(payload))


def udp(src_port, dst_port, payload=0):
    payload = bytes(payload)
    return Segment(UDP, struct.pack("!HHH2x", src_port, dst_port, 8 + len(payload)) + payload)


def icmp(message_type, code=0, payload=0, *, protocol=ICMP):
    return Segment(protocol, struct.pack("!BB6x", message_type, code) + bytes(payload))


def ip(src, dst, segment, *, ident=0, offset=0, more=False):
    """An IPv4 or IPv6 packet, without checksums. `offset` or `more` makes it a fragment."""
    protocol, data = segment
    addresses = _packed(src) + _packed(dst)
    if ":" not in src:
        place = more << 13 | offset // 8
        return struct.pack("!BxHHHBB2x", 0x45, 20 + len(data), ident, place, 64, protocol) + addresses + data
    if offset or more:
        protocol, data = 44, struct.pack("!BxHI", protocol, offset | more, ident) + data
    return struct.pack("!B3xHBB", 0x60, len(data), protocol, 64) + addresses + data


def fragments(src, dst, segment, size, ident=1):
    """The packet in pieces of `size` bytes, a multiple of 8."""
    protocol, data = segment
    pieces = [(at, Segment(protocol, data[at : at + size])) for at in range(0, len(data), size)]
    return [ip(src, dst, piece, ident=ident, offset=at, more=at + size < len(data)) for at, piece in pieces]


def ethernet(packet):
    return bytes(12) + (b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00") + packet


def vxlan(src, dst, packet):
    return ip(src, dst, udp(50_000, 4789, b"\x08" + bytes(7) + ethernet(packet)))


def frames_of(frames, link_type=1, times=None):
    """One batch of whole frames, as given. They are a millisecond apart unless `times` says otherwise."""
    index = np.zeros(len(frames), FRAME)
    index["captured"] = index["length"] = [len(frame) for frame in frames]
    index["offset"] = np.cumsum(index["captured"]) - index["captured"]
    index["time"] = START + np.arange(len(frames)) * (SECOND // 1000) if times is None else times
    index["link_type"] = link_type
    return Frames(np.frombuffer(bytearray(b"".join(frames)), np.uint8), index)


class Traffic:
    """IP packets on one Ethernet link. They may be added in any order, and come out in order of time."""

    def __init__(self, start=START, seed=0):
        self.start, self.now = start, 0.0
        self.random = np.random.default_rng(seed)
        self._data = bytearray()
        self._singles, self._runs = [], []
        self._client_port = 0

    def add(self, *packets, at=None, gap=0.001):
        at = self.now + gap if at is None else at
        for number, packet in enumerate(packets):
            frame, time = ethernet(packet), at + number * gap
            self._singles.append((round(time * SECOND), len(self._data), len(frame), len(frame), 1))
            self._data += frame
            self.now = max(self.now, time)
        return self

    def dialogue(self, script, client=CLIENT, server=SERVER, port=80, *, at=None, gap=0.001, **options):
        """One TCP conversation, with sequence numbers filled in. Commas or new lines part its steps.

        `> PA 100` is 100 bytes from the client and `< R` a reset from the server; `-` is no flags.
        `> PA 100 lost` was sent but not captured, `> PA 100 again` is sent once more, `wait 2.5` is silence.
        Options: `client_port`, `first_numbers` (of both sides), `syn_options`, and `wrap`, which each packet
        passes through.
        """
        self._client_port = (self._client_port + 1) % 28_000
        ends = [(client, options.pop("client_port", 32_768 + self._client_port)), (server, port)]
        numbers = list(options.pop("first_numbers", None) or self.random.integers(2**32, size=2).tolist())
        wrap, syn_options = options.pop("wrap", bytes), options.pop("syn_options", b"")
        assert not options, options
        at = self.now + gap if at is None else at
        for step in filter(None, map(str.strip, re.split("[,\n]", script))):
            arrow, flags, size, fate, wait = _STEP.fullmatch(step).groups()
            if wait:
                at += float(wait) - gap
                continue
            side, size = int(arrow == "<"), int(size or 0)
            used = size + ("S" in flags) + ("F" in flags)
            numbers[side] += 0 if fate == " again" else used
            (src, src_port), (dst, dst_port) = ends[side], ends[1 - side]
            seq, ack = numbers[side] - used, numbers[1 - side] if "A" in flags else 0
            if fate != " lost":
                extra = syn_options * ("S" in flags)
                segment = tcp(src_port, dst_port, flags, size, seq=seq, ack=ack, options=extra)
                self.add(wrap(ip(src, dst, segment)), at=at)
            at += gap
        return self

    def talk(self, *steps, opening=HANDSHAKE, ending=GOODBYE, **options):
        """A dialogue with real payload: b"> GET / HTTP/1.1" is one segment. Text is steps of `dialogue`."""
        script, payloads = [opening], []
        for step in steps:
            is_payload = isinstance(step, bytes)
            script.append(f"{step[:1].decode()} PA {len(step) - 2}" if is_payload else step)
            payloads += [step[2:]] if is_payload else []
        wrap = options.pop("wrap", bytes)

        def fill(packet):
            headers = 40 if packet[0] >> 4 == 4 else 60
            return wrap(packet[:headers] + payloads.pop(0) if len(packet) > headers else packet)

        return self.dialogue(",".join([*script, ending]), wrap=fill, **options)

    def scan(self, ports, attacker=ATTACKER, target=SERVER, *, at=None, rate=1000, open_ports=(), **options):
        """A SYN scan, as nmap makes it. Closed ports answer with a reset."""
        at = self.now if at is None else at
        for number, port in enumerate(ports):
            script = "> S, < SA, > R" if port in open_ports else "> S, < RA"
            when = at + number / rate
            self.dialogue(script, attacker, target, port, at=when, gap=1e-4, client_port=61_000, **options)
        return self

    def flood(self, packet, count, *, at=None, rate=10_000, inner=0, **fields):
        """Many copies of a packet, made at once.

        `src`, `dst`, `ident` (IPv4), `src_port`, `dst_port` and `seq` may vary: give an array with a number
        for each copy, "random", or for an address a network to draw from. Numbers replace the low 32 bits of
        an address. `inner` is where in `packet` the IP header to vary starts.
        """
        frame = np.frombuffer(ethernet(packet), np.uint8)
        copies = np.tile(frame, (count, 1))
        src, dst, ports = (20, 36, 40) if packet[inner] >> 4 == 6 else (12, 16, 20)
        places = {"src": (src, 4), "dst": (dst, 4), "ident": (4, 2)}
        places |= {"src_port": (ports, 2), "dst_port": (ports + 2, 2), "seq": (ports + 4, 4)}
        for name, values in fields.items():
            offset, size = places[name]
            offset += _ETHERNET_SIZE + inner
            numbers = self._draw(values, count, size).astype(f">u{size}")
            copies[:, offset : offset + size] = numbers.view(np.uint8).reshape(count, size)
        times = (self.now if at is None else at) + np.arange(count) / rate
        index = np.zeros(count, FRAME)
        index["time"], index["link_type"] = np.round(times * SECOND), 1
        index["offset"] = len(self._data) + np.arange(count) * len(frame)
        index["captured"] = index["length"] = len(frame)
        self._runs.append(index)
        self._data += copies.data
        self.now = max(self.now, times[-1])
        return self

    def syn_flood(self, count=20_000, target=SERVER, port=80, **options):
        """From forged addresses, unanswered."""
        options = {"src": "32.0.0.0/3", "src_port": "random", "seq": "random", **options}
        return self.flood(ip(ATTACKER, target, tcp(1, port, "S")), count, **options)

    def _draw(self, values, count, size):
        if not isinstance(values, str):
            return np.asarray(values)
        if values == "random":
            return self.random.integers(1024, 256**size, count)
        network = ip_network(values)
        return int(network.network_address) % 2**32 + self.random.integers(network.num_addresses, size=count)

    def whole(self):
        """Every frame in one Frames of any size, to alter and then pass to `batches` or `write`."""
        index = np.concatenate([np.array(self._singles, FRAME), *self._runs])
        index = index[np.argsort(index["time"], kind="stable")]
        index["time"] += self.start
        return Frames(np.frombuffer(self._data.copy(), np.uint8), index)

    def frames(self, batch_size=MAX_BATCH):
        return batches(self.whole(), batch_size)

    def write(self, path):
        return write(self.whole(), path)

    def replay(self, site=None, batch_size=MAX_BATCH):
        """Its `incidents` and `statistics`, by the default bundle."""
        return replay_frames(self.frames(batch_size), default_bundle(), site)

    def rows(self, layout="zeek"):
        return rows(self.frames(), layout)


def batches(frames, size=MAX_BATCH):
    return [Frames(frames.data, frames.index[at : at + size]) for at in range(0, len(frames.index), size)]


def write(frames, path):
    """As a pcap file with nanosecond times."""
    link_type = int(frames.index["link_type"][0]) if len(frames.index) else 1
    with path.open("wb") as file:
        file.write(struct.pack("<IHH8xII", 0xA1B23C4D, 2, 4, 262_144, link_type))
        for time, offset, captured, length, _ in frames.index.tolist():
            file.write(struct.pack("<4I", *divmod(time, SECOND), captured, length))
            file.write(frames.data[offset : offset + captured])
    return path


def rows(batches, layout="zeek"):
    """What `extract` writes, as a dict of text for each connection."""
    text = RecordText(layout)
    records = connection_records(batches, layout)
    lines = (text.header + b"".join(bytes(text.lines(part)) for part in records)).decode().splitlines()
    names, *values = (line.split("\t" if layout == "zeek" else ",") for line in lines)
    return [dict(zip(names, row, strict=True)) for row in values]
