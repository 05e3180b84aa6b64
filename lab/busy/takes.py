"""The lab's recordings of real tools, moved in time and address into a simulated background."""

from collections.abc import Iterator
from functools import cache, partial
from ipaddress import ip_address, ip_network
from pathlib import Path

import numpy as np

from cloudidsd.decode.addresses import Network
from cloudidsd.detect.registry import KINDS
from cloudidsd.incidents.site import parse_networks
from cloudidsd.training.manifest import LabelledCapture, read_manifest
from lab import pcap
from lab.busy.addresses import parsed
from lab.busy.attacks.raid import Attacked
from lab.busy.backgrounds import BACKGROUNDS, Scene
from lab.busy.clips import CLIP_PACKETS, Clip, mixed
from lab.busy.labels import Label
from lab.busy.packets import BODY, WORDS, Packets

_MOVES = {
    4: (ip_network("198.18.0.0/15"), ip_network("48.18.0.0/15")),
    6: (ip_network("2001:db8::/32"), ip_network("2400:db8::/32")),
}
"""The lab's range, and where its hosts go, so that none of them lands in the busy host's own network."""


def recorded(manifest: Path, seed: int, packets: float = CLIP_PACKETS) -> Iterator[Clip]:
    """Every take that shows both directions of an attack, each in the next background."""
    names = list(BACKGROUNDS)
    for number, capture in enumerate(read_manifest(manifest)):
        if capture.attacks and not capture.cells["scenario"].endswith((".sent-only", ".received-only")):
            background = names[(seed + number) % len(names)]
            yield mixed(capture.cells["file"], background, seed, packets, partial(_moved, capture))


def _moved(capture: LabelledCapture, scene: Scene, start: float) -> list[Attacked]:
    home = parse_networks([capture.cells["home"]])
    watched = {
        network.network_address: parsed(scene.hosts[network.version == 6].address)
        for network in reversed(home)
        if network.num_addresses == 1
    }

    @cache
    def move(packed: bytes) -> bytes:
        address = ip_address(packed)
        old, new = _MOVES[address.version]
        if address in old:
            address = watched.get(address) or new[int(address) - int(old.network_address)]
        return address.packed

    def move_range(network: Network) -> Network:
        old, new = _MOVES[network.version]
        if network.num_addresses == 1:
            return ip_network(move(network.network_address.packed))
        if not network.subnet_of(old):
            return network
        return ip_network((new[int(network.network_address) - int(old.network_address)], network.prefixlen))

    scene.hosts[0].home += tuple(move_range(network) for network in home if network.num_addresses > 1)
    recording = [
        (packet, header) for packet in pcap.read(capture.path) if (header := pcap.header(packet.frame))
    ]
    shift = start - min(float(attack.cells["start"]) for attack in capture.attacks)
    packets = _packets([each for each in recording if each[0].time + shift >= 0], shift, move)
    parts = []
    for attack in capture.attacks:
        attacker, victim, cells = move_range(attack.attackers[0]), move_range(attack.victims[0]), attack.cells
        is_ours = any(attacker.overlaps(network) for host in scene.hosts for network in host.home)
        expect = "high" if is_ours or KINDS[attack.kind].category == "dos" else "low"
        expect = "medium" if attack.kind == "malformed" and not is_ours else expect
        label = Label(
            kind=attack.kind, attacker=attacker, victim=victim, protocol=attack.protocol or "any",
            port=int(cells["port"]) if cells["port"].isdigit() else None,
            start=float(cells["start"]) + shift, end=float(packets.time[-1]), connections=None, packets=None,
            expect=cells["expect"] if cells["expect"] in ("escalate", "twin") else expect,
        )  # fmt: skip
        parts.append(Attacked(packets[:0] if parts else packets, label))
    return parts


def _packets(recording: list[tuple[pcap.Packet, pcap.Header]], shift: float, move) -> Packets:
    recording.sort(key=lambda each: each[0].time)
    data, facts = bytearray(), []
    for (_, length, frame), header in recording:
        for found in filter(None, (header, pcap.quoted(frame, header))):
            frame = frame.replace(found.source + found.target, move(found.source) + move(found.target))
        skip = 4 * BODY - (20 if len(header.source) == 4 else 40)
        kept = frame[pcap.ETHERNET :][: 4 * WORDS - skip]
        data += (bytes(skip) + kept).ljust(4 * WORDS, b"\0")
        facts.append((skip, len(kept), length - pcap.ETHERNET, 0))
    time = np.array([packet.time for packet, _ in recording]) + shift
    return Packets(time, np.frombuffer(data, ">u4").reshape(-1, WORDS), np.array(facts, np.int32), time[0])
