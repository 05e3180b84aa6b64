"""Makes from a recording what would take hours, or the whole internet, to record. Only files are changed."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Mapping
from ipaddress import ip_network
from itertools import accumulate
from random import Random

from lab import pcap
from lab.pcap import Packet

Packets = list[Packet]
IPV4_CHECKSUM = slice(pcap.ETHERNET + 10, pcap.ETHERNET + 12)
IPV4_ADDRESSES = pcap.ETHERNET + 12


def within(cidr: str) -> Callable[[bytes], bool]:
    """A test of whether a packed address lies in a range."""
    network = ip_network(cidr)
    first, last = network.network_address.packed, network.broadcast_address.packed
    return lambda address: len(address) == len(first) and first <= address <= last


def between(packets: Packets, one: str, other: str) -> tuple[Packets, Packets]:
    """The packets between two ranges, and the rest."""
    here, there = within(one), within(other)
    chosen: Packets = []
    rest: Packets = []
    for packet in packets:
        ip = pcap.header(packet.frame)
        belongs = ip and ((here(ip.source) and there(ip.target)) or (there(ip.source) and here(ip.target)))
        (chosen if belongs else rest).append(packet)
    return chosen, rest


def shift(packets: Packets, seconds: float) -> Packets:
    return [Packet(time + seconds, length, frame) for time, length, frame in packets]


def insert_pauses(packets: Packets, pauses: list[tuple[float, float]]) -> Packets:
    """Lets time pass: each pause is (when, for how many seconds)."""
    moments, totals = [when for when, _ in pauses], [0.0, *accumulate(seconds for _, seconds in pauses)]
    return [Packet(time + totals[bisect(moments, time)], length, frame) for time, length, frame in packets]


def space_out(packets: Packets, gap: Callable[[], float]) -> Packets:
    """Starts each connection `gap()` seconds after the last. Within a connection the timing stays."""
    flows: dict[object, Packets] = defaultdict(list)
    for packet in packets:
        if ip := pcap.header(packet.frame):
            flows[pcap.flow(packet.frame, ip)].append(packet)
    spaced, start = [], packets[0].time
    for members in flows.values():
        spaced += shift(members, start - members[0].time)
        start += gap()
    return sorted(spaced)


def readdress(packets: Packets, new: Mapping[bytes, bytes]) -> Packets:
    """Replaces IPv4 addresses, also where an ICMP error quotes them. Transport checksums are not mended."""
    changed = []
    for packet in packets:
        ip = pcap.header(packet.frame)
        if ip and (ip.source in new or ip.target in new):
            frame = bytearray(packet.frame)
            places = [(IPV4_ADDRESSES, ip)]
            if inner := pcap.quoted(packet.frame, ip):
                places.append((ip.body + pcap.ICMP_HEADER + 12, inner))
            for at, old in places:
                frame[at : at + 8] = new.get(old.source, old.source) + new.get(old.target, old.target)
            frame[IPV4_CHECKSUM] = bytes(2)
            size = 4 * (frame[pcap.ETHERNET] & 0xF)
            frame[IPV4_CHECKSUM] = pcap.checksum(bytes(frame[pcap.ETHERNET : pcap.ETHERNET + size]))
            packet = Packet(packet.time, packet.length, bytes(frame))
        changed.append(packet)
    return changed


def scatter(packets: Packets, old: str, new: str, random: Random) -> Packets:
    """Gives every address of one IPv4 range a random place in a wider one."""
    before, after = ip_network(old), ip_network(new)
    places = random.sample(range(after.num_addresses), before.num_addresses)
    first, base = int(before.network_address), int(after.network_address)
    return readdress(
        packets, {(first + n).to_bytes(4): (base + at).to_bytes(4) for n, at in enumerate(places)}
    )


def one_side(packets: Packets, mac: str, *, sent: bool) -> Packets:
    """What a mirror shows that copies only what a host sent, or only what it received."""
    own = bytes.fromhex(mac.replace(":", ""))
    return [packet for packet in packets if (packet.frame[6:12] == own) == sent]
